/* The steps of a comparison, and its verdict. */
#include "harness/common/memory.h"
#include "harness/compare/contest.h"
#include "harness/evidence/statistics.h"
#include "harness/recipe/recipe.h"

#include <math.h>

/* What is left of a bug is seldom easier to find than the bug was. */
static const double FRESH_HUNT_FACTOR = 5, LEAST_FRESH_SECONDS = 3, LEAST_FRESH_TRIALS = 200;
/* What is not a search takes at most half as long as one, within these bounds. */
static const double LEAST_ALLOWANCE = 5, UNTIMED_ALLOWANCE = 30;

enum { RECIPE_TRIALS = 200 }; /* in which a recipe must fail the old build once */

static const char *const side_names[] = {[OLD] = "old", [NEW] = "new"};

static bool is_untested(const struct cell_result *cell)
{
    return cell->verdict == VERDICT_ERROR || cell->verdict == VERDICT_SKIP ||
           cell->verdict == VERDICT_UNTESTED;
}

/* A side's search clock runs only between these two. */
static struct session *resume(struct contest *contest, enum side side)
{
    session_step_back(&contest->sessions[side]);
    return contest_turn(contest, side);
}

static bool begin(struct contest *contest, enum side side)
{
    bool goes_on = session_begin(resume(contest, side));
    session_step_aside(&contest->sessions[side]);
    if (!goes_on)
        contest->stopped = side;
    return goes_on;
}

static void hunt(struct contest *contest, enum side side, double seconds)
{
    struct session *session = resume(contest, side);
    session_search(session, (struct budget){.seconds = seconds, .trials = session->cell->trials},
                   session->engine->options.keep_going);
    session_step_aside(session);
}

static void replay_on_old(struct contest *contest, double seconds)
{
    struct session *old = resume(contest, OLD);
    struct plan plan;
    recipe_plan(contest->recipe, &old->runner.program, &plan, NULL);
    session_run_plan(
        old, &plan,
        (struct budget){.seconds = seconds, .trials = old->cell->trials ?: RECIPE_TRIALS}, false);
    plan_release(&plan);
    session_step_aside(old);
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
    if (contest_finding(contest, NEW) && !new->engine->options.keep_going)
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
    if (!begin(contest, NEW) || !begin(contest, OLD))
        return;
    double budget = contest->sessions[OLD].cell->time;
    double allowance = budget > 0 ? fmax(budget / 2, LEAST_ALLOWANCE) : UNTIMED_ALLOWANCE;
    bool brief = contest->only_for_scale && !whole_budget;
    if (contest->recipe)
        replay_on_old(contest, budget);
    else
        hunt(contest, OLD, brief ? fmin(budget, LEAST_FRESH_SECONDS) : budget);
    if (contest_can_go_on(contest) && contest_finding(contest, OLD))
        contest_run_frozen_plans(contest, allowance);
    if (contest_can_go_on(contest))
        hunt_afresh(contest, whole_budget);
    if (contest_can_go_on(contest))
        contest_measure_costs(contest, allowance);
}

/* Takes over `doubt`. The first is the one kept. */
static void add_doubt(struct contest *contest, char *doubt)
{
    if (contest->doubt)
        free(doubt);
    else
        contest->doubt = doubt;
}

/* A build that passes because less of it was tested is not fixed. */
static void compare_coverage(struct contest *contest)
{
    const struct cell_result *old = &contest->results[OLD], *new = &contest->results[NEW];
    AUTO_FREE char *less =
        coverage_why_less(&contest->sessions[OLD].coverage, &contest->sessions[NEW].coverage);
    long fresh_trials = new->trials - new->failed;
    if (!contest->failures[OLD])
        return;
    if (less)
        add_doubt(contest,
                  string_format("the new build was not covered as well as the old: %s", less));
    if (new->failed > fresh_trials)
        add_doubt(contest, string_copy("the new build failed most of its trials in another way, "
                                       "which may hide this bug"));
    /* Without a plan that carried over, the fresh hunt is all the evidence that there is. */
    if (!contest->carried[NEW].trials &&
        (double)fresh_trials < FRESH_HUNT_FACTOR * (double)old->first_failure_trial)
        add_doubt(contest, string_copy("the pauses did not carry over, and the fresh hunt was too "
                                       "short to stand alone; try a longer --time"));
}

static void note_obstacle(struct contest *contest)
{
    enum side side = contest->stopped;
    if (side == SIDES)
        side = is_untested(&contest->results[NEW]) ? NEW : OLD;
    struct cell_result *stopped = &contest->results[side], *other = &contest->results[!side];
    if (!is_untested(stopped))
        return;
    free(contest->doubt);
    contest->doubt = string_format("the %s build could not be tested: %s", side_names[side],
                                   stopped->reason ?: verdict_names[stopped->verdict]);
    if (side == contest->stopped && other->verdict == VERDICT_UNTESTED) {
        other->verdict = VERDICT_SKIP;
        free(other->reason);
        other->reason = string_format("the %s build could not be tested", side_names[side]);
    }
}

static void run_contest(struct contest *contest, struct engine *engine,
                        const struct matchup *matchup, bool whole_budget)
{
    bool opened[SIDES];
    contest->stopped = SIDES;
    for (enum side side = OLD; side < SIDES; side++) {
        struct session *session = &contest->sessions[side];
        opened[side] = session_open(session, engine, matchup->cells[side], &contest->results[side]);
        contest->results[side].index = (int)side;
        if (!opened[side])
            contest->stopped = side;
        session_ask_about(session, opened[side] ? contest->recipe : NULL);
        session->wants_only_asked = contest->recipe;
        session_step_aside(session);
    }
    if (opened[OLD] && opened[NEW])
        run_steps(contest, whole_budget);
    for (enum side side = OLD; side < SIDES; side++) {
        if (opened[side])
            session_conclude(contest_turn(contest, side));
        contest->failures[side] = contest_finding(contest, side);
    }
    compare_coverage(contest);
    for (enum side side = OLD; side < SIDES; side++)
        if (opened[side])
            session_close(&contest->sessions[side]);
    note_obstacle(contest);
}

/* Of several matchups, the result shows the first that ranks highest. */
enum rank { RANK_SKIPPED, RANK_QUIET, RANK_OLD_FAILED, RANK_TROUBLE, RANK_NEW_FAILED };

static enum rank rank_of(const struct contest *contest)
{
    const struct cell_result *old = &contest->results[OLD], *new = &contest->results[NEW];
    if (contest->failures[NEW])
        return RANK_NEW_FAILED;
    if (old->verdict == VERDICT_SKIP && new->verdict == VERDICT_SKIP)
        return RANK_SKIPPED;
    if (contest->doubt)
        return RANK_TROUBLE;
    return contest->failures[OLD] ? RANK_OLD_FAILED : RANK_QUIET;
}

static char *say_how_it_fails(const struct contest *contest)
{
    const struct finding *finding = contest->failures[NEW];
    const char *how = "the new build fails too";
    if (contest->outwaited)
        how = "the new build fails once the same pauses last longer";
    else if (contest->comparison->new_tally.failed)
        how = "the plans that break the old build also break the new one";
    return string_format("%s; %s: %s", how, failure_kind_names[finding->kind], finding->summary);
}

static void judge(const struct contest *shown, bool old_failed, const struct tally *carried,
                  bool interrupted, struct comparison *comparison)
{
    bool new_failed = shown->failures[NEW];
    comparison->old_rate = statistics_rate(comparison->old_tally);
    comparison->new_rate = statistics_rate(comparison->new_tally);
    comparison->p_value = carried[NEW].trials ? statistics_fisher(carried[OLD], carried[NEW]) : -1;
    comparison->verdict = COMPARISON_INCONCLUSIVE;
    char **reason = &comparison->reason;
    if (old_failed && new_failed) {
        comparison->verdict = COMPARISON_STILL_FAILS;
        *reason = say_how_it_fails(shown);
    } else if (interrupted) {
        *reason = string_copy("the comparison was interrupted");
    } else if (shown->doubt) {
        *reason = string_copy(shown->doubt);
    } else if (!old_failed) {
        *reason = string_copy(
            new_failed ? "only the new build failed; the old one goes first"
            : shown->recipe
                ? "the recipe never gave the old build its failure, so there is no fix to prove"
                : "the old build never failed, so there is no fix to prove; "
                  "try a longer --time, or --focus");
    } else if (carried[NEW].trials
                   ? !statistics_show_a_fix(carried[OLD], carried[NEW])
                   : !statistics_show_a_fix(comparison->old_tally, comparison->new_tally)) {
        *reason = string_copy("the old build failed too seldom under its plans to tell the two "
                              "apart; try a longer --time");
    } else {
        comparison->verdict = COMPARISON_FIXED;
        *reason = string_copy(carried[NEW].trials
                                  ? "the plans that break the old build never broke the new one, "
                                    "and nor did a fresh hunt"
                                  : "the old build's pauses did not carry over, and a fresh hunt "
                                    "that covered the new build as well never broke it");
        if (shown->results[NEW].findings)
            string_append(reason, " in that way; it does fail in another");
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
                    const struct recipe *recipe, struct result *result)
{
    result->comparison = allocate(sizeof *result->comparison);
    struct contest *contests = allocate(arrlenu(matchups) * sizeof *contests);
    struct contest *shown = contests, *end = contests;
    bool old_failed = false;
    struct tally carried[SIDES] = {0};
    EACH (matchup, matchups) {
        struct contest *contest = end++;
        contest->comparison = result->comparison;
        contest->recipe = recipe;
        contest->label = label_of(matchup, matchups);
        contest->only_for_scale = is_only_for_scale(matchup, matchups);
        run_contest(contest, engine, matchup, whole_budget);
        old_failed |= contest->failures[OLD] != NULL;
        for (enum side side = OLD; side < SIDES; side++)
            tally_add(&carried[side], contest->carried[side]);
        if (rank_of(contest) > rank_of(shown))
            shown = contest;
        if (engine_interruption(engine))
            break;
    }
    judge(shown, old_failed, carried, engine_interruption(engine), result->comparison);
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
