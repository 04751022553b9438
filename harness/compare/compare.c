/* The steps of a comparison, and its verdict. */
#include "harness/common/memory.h"
#include "harness/compare/contest.h"
#include "harness/compare/statistics.h"

#include <math.h>

/* What is left of a bug is seldom easier to find than the bug was. */
static const double FRESH_HUNT_FACTOR = 5, LEAST_FRESH_SECONDS = 3, LEAST_FRESH_TRIALS = 200;
/* What is not a search takes at most half as long as one, within these bounds. */
static const double LEAST_ALLOWANCE = 5, UNTIMED_ALLOWANCE = 30;

static const char *const side_names[] = {[OLD] = "old", [NEW] = "new"};

static bool has_failed(const struct cell_result *cell)
{
    return arrlen(cell->findings) > 0;
}

static bool is_untested(const struct cell_result *cell)
{
    return cell->verdict == VERDICT_ERROR || cell->verdict == VERDICT_SKIP;
}

static void hunt(struct contest *contest, enum side side, double seconds)
{
    struct session *session = contest_turn(contest, side, true);
    session_search(session, seconds, session->cell->trials, session->engine->options.keep_going);
}

static double fresh_hunt_seconds(const struct contest *contest)
{
    const struct runner *new = &contest->sessions[NEW].runner;
    double least = fmax(LEAST_FRESH_SECONDS, LEAST_FRESH_TRIALS * new->usual_seconds / new->jobs);
    return fmax(least, FRESH_HUNT_FACTOR * contest->results[OLD].first_failure_seconds);
}

static void hunt_afresh(struct contest *contest, bool whole_budget)
{
    const struct session *new = &contest->sessions[NEW];
    if (has_failed(new->result) && !new->engine->options.keep_going)
        return;
    double seconds = new->cell->time;
    if (!whole_budget)
        seconds = fmin(seconds, fresh_hunt_seconds(contest));
    long carried = new->result->failed; /* these failures came before the hunt */
    hunt(contest, NEW, seconds);
    contest->comparison->fresh_hunt.trials += new->result->trials - carried;
    contest->comparison->fresh_hunt.failed += new->result->failed - carried;
}

static void run_steps(struct contest *contest, bool whole_budget)
{
    /* The new build's first trial comes before the long hunt, so that a typo shows at once. */
    if (!session_begin(contest_turn(contest, NEW, true)) ||
        !session_begin(contest_turn(contest, OLD, true)))
        return;
    double budget = contest->sessions[OLD].cell->time;
    double allowance = budget > 0 ? fmax(budget / 2, LEAST_ALLOWANCE) : UNTIMED_ALLOWANCE;
    bool brief = contest->only_for_scale && !whole_budget;
    hunt(contest, OLD, brief ? fmin(budget, LEAST_FRESH_SECONDS) : budget);
    if (contest_can_go_on(contest) && has_failed(&contest->results[OLD]))
        contest_run_frozen_plans(contest, allowance);
    if (contest_can_go_on(contest))
        hunt_afresh(contest, whole_budget);
    if (contest_can_go_on(contest))
        contest_measure_costs(contest, allowance);
}

static void note_obstacle(struct contest *contest)
{
    enum side side =
        is_untested(&contest->results[OLD]) && !is_untested(&contest->results[NEW]) ? OLD : NEW;
    struct cell_result *stopped = &contest->results[side], *other = &contest->results[!side];
    if (!is_untested(stopped))
        return;
    free(contest->doubt);
    contest->doubt = string_format("the %s build could not be tested: %s", side_names[side],
                                   stopped->reason ?: verdict_names[stopped->verdict]);
    if (!other->trials && !is_untested(other)) {
        other->verdict = VERDICT_SKIP;
        free(other->reason);
        other->reason = string_format("the %s build could not be tested", side_names[side]);
    }
}

static void run_contest(struct contest *contest, struct engine *engine,
                        const struct matchup *matchup, bool whole_budget)
{
    bool opened[SIDES];
    for (enum side side = OLD; side < SIDES; side++) {
        opened[side] = session_open(&contest->sessions[side], engine, matchup->cells[side],
                                    &contest->results[side]);
        contest->results[side].index = (int)side;
        contest->idle_since[side] = contest->sessions[side].began;
    }
    if (opened[OLD] && opened[NEW])
        run_steps(contest, whole_budget);
    for (enum side side = OLD; side < SIDES; side++)
        if (opened[side])
            session_close(contest_turn(contest, side, true));
    note_obstacle(contest);
}

/* Of several matchups, the result shows the first that ranks highest. */
enum rank { RANK_SKIPPED, RANK_QUIET, RANK_OLD_FAILED, RANK_TROUBLE, RANK_NEW_FAILED };

static enum rank rank_of(const struct contest *contest)
{
    const struct cell_result *old = &contest->results[OLD], *new = &contest->results[NEW];
    if (has_failed(new))
        return RANK_NEW_FAILED;
    if (old->verdict == VERDICT_SKIP && new->verdict == VERDICT_SKIP)
        return RANK_SKIPPED;
    if (contest->doubt)
        return RANK_TROUBLE;
    return has_failed(old) ? RANK_OLD_FAILED : RANK_QUIET;
}

static char *say_how_it_fails(const struct contest *contest)
{
    const struct finding *finding = contest->results[NEW].findings;
    const char *how = "the new build fails too";
    if (contest->outwaited)
        how = "the new build fails once the same pauses last longer";
    else if (contest->comparison->new_tally.failed)
        how = "the plans that break the old build also break the new one";
    return string_format("%s; %s: %s", how, failure_kind_names[finding->kind], finding->summary);
}

static void judge(const struct contest *shown, bool old_failed, bool interrupted,
                  struct comparison *comparison)
{
    const struct cell_result *cells = shown->results;
    comparison->old_rate = statistics_rate(comparison->old_tally);
    comparison->new_rate = statistics_rate(comparison->new_tally);
    comparison->p_value = statistics_fisher(comparison->old_tally, comparison->new_tally);
    comparison->verdict = COMPARISON_INCONCLUSIVE;
    char **reason = &comparison->reason;
    if (old_failed && has_failed(&cells[NEW])) {
        comparison->verdict = COMPARISON_STILL_FAILS;
        *reason = say_how_it_fails(shown);
    } else if (interrupted) {
        *reason = string_copy("the comparison was interrupted");
    } else if (shown->doubt) {
        *reason = string_copy(shown->doubt);
    } else if (!old_failed) {
        *reason = string_copy(has_failed(&cells[NEW])
                                  ? "only the new build failed; the old one goes first"
                                  : "the old build never failed, so there is no fix to prove; "
                                    "try a longer --time, or --focus");
    } else if (comparison->fresh_hunt.failed ||
               !statistics_show_a_fix(comparison->old_tally, comparison->new_tally)) {
        *reason = string_copy("the old build failed too seldom under its plans to tell the two "
                              "apart; try a longer --time");
    } else {
        comparison->verdict = COMPARISON_FIXED;
        *reason = string_copy("the plans that break the old build never broke the new one, and "
                              "nor did a fresh hunt");
    }
}

static char *label_of(const struct matchup *matchup, const struct matchup *matchups)
{
    const struct cell *cell = matchup->cells[NEW];
    char *label = NULL;
    if (cell->threads)
        string_append(&label, "%d thread%s", cell->threads, cell->threads == 1 ? "" : "s");
    EACH (other, matchups) {
        if (other->cells[NEW]->placement != cell->placement) {
            string_append(&label, "%s%s", label ? ", " : "", placement_names[cell->placement]);
            break;
        }
    }
    return label;
}

/* One thread beside more is there to show scaling, and seldom has a race to find. */
static bool is_only_for_scale(const struct matchup *matchup, const struct matchup *matchups)
{
    EACH (other, matchups)
        if (matchup->cells[OLD]->threads == 1 && other->cells[OLD]->threads > 1)
            return true;
    return false;
}

/* A matchup that is not shown leaves a note on each cell that is. */
static void fold_into(struct contest *shown, struct contest *other)
{
    for (enum side side = OLD; side < SIDES; side++) {
        struct cell_result *cell = &other->results[side];
        char *note = string_format("with %s: ", other->label ?: "other settings");
        if (is_untested(cell))
            string_append(&note, "%s", cell->reason ?: verdict_names[cell->verdict]);
        else
            string_append(&note, "%ld of %ld trials failed", cell->failed, cell->trials);
        arrput(shown->results[side].notes, note);
        cell_result_release(cell);
    }
}

void compare_builds(struct engine *engine, const struct matchup *matchups, bool whole_budget,
                    struct result *result)
{
    result->comparison = allocate(sizeof *result->comparison);
    struct contest *contests = allocate(arrlenu(matchups) * sizeof *contests);
    struct contest *shown = contests, *end = contests;
    bool old_failed = false;
    EACH (matchup, matchups) {
        struct contest *contest = end++;
        contest->comparison = result->comparison;
        contest->label = label_of(matchup, matchups);
        contest->only_for_scale = is_only_for_scale(matchup, matchups);
        run_contest(contest, engine, matchup, whole_budget);
        old_failed |= has_failed(&contest->results[OLD]);
        if (rank_of(contest) > rank_of(shown))
            shown = contest;
        if (engine_interruption(engine))
            break;
    }
    judge(shown, old_failed, engine_interruption(engine), result->comparison);
    for (struct contest *contest = contests; contest < end; contest++) {
        if (contest != shown)
            fold_into(shown, contest);
        free(contest->label);
        free(contest->doubt);
    }
    arrput(result->cells, shown->results[OLD]);
    arrput(result->cells, shown->results[NEW]);
    free(contests);
}
