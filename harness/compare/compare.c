/* The steps of a comparison, and its verdict. */
#include "harness/common/memory.h"
#include "harness/compare/comparer.h"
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

/* A version's search clock runs only between these two. */
static struct session *resume(struct comparer *comparer, enum version version)
{
    session_step_back(&comparer->sessions[version]);
    return comparer_turn(comparer, version);
}

static bool begin(struct comparer *comparer, enum version version)
{
    bool goes_on = session_begin(resume(comparer, version));
    session_step_aside(&comparer->sessions[version]);
    if (!goes_on)
        comparer->stopped = version;
    return goes_on;
}

static void hunt(struct comparer *comparer, enum version version, double seconds)
{
    struct session *session = resume(comparer, version);
    session_search(session, (struct budget){.seconds = seconds, .trials = session->cell->trials},
                   session->engine->options.keep_going);
    session_step_aside(session);
}

static void replay_on_old(struct comparer *comparer, double seconds)
{
    struct session *old = resume(comparer, OLD);
    struct plan plan;
    recipe_plan(comparer->recipe, &old->runner.program, &plan, NULL);
    session_run_plan(
        old, &plan,
        (struct budget){.seconds = seconds, .trials = old->cell->trials ?: RECIPE_TRIALS}, false);
    plan_release(&plan);
    session_step_aside(old);
}

static double fresh_hunt_seconds(const struct comparer *comparer)
{
    const struct runner *new = &comparer->sessions[NEW].runner;
    double least = fmax(LEAST_FRESH_SECONDS, LEAST_FRESH_TRIALS * new->usual_seconds / new->jobs);
    return fmax(least, FRESH_HUNT_FACTOR * comparer->results[OLD].first_failure_seconds);
}

static void hunt_afresh(struct comparer *comparer, bool whole_budget)
{
    const struct session *new = &comparer->sessions[NEW];
    if (comparer_finding(comparer, NEW) && !new->engine->options.keep_going)
        return;
    double seconds = new->cell->time;
    if (!whole_budget)
        seconds = fmin(seconds, fresh_hunt_seconds(comparer));
    long carried = new->result->failed; /* these failures came before the hunt */
    hunt(comparer, NEW, seconds);
    comparer->comparison->fresh_hunt.trials += new->result->trials - carried;
    comparer->comparison->fresh_hunt.failed += new->result->failed - carried;
}

static void run_steps(struct comparer *comparer, bool whole_budget)
{
    /* The new build's first trial comes before the long hunt, so that a typo shows at once. */
    if (!begin(comparer, NEW) || !begin(comparer, OLD))
        return;
    double budget = comparer->sessions[OLD].cell->time;
    double allowance = budget > 0 ? fmax(budget / 2, LEAST_ALLOWANCE) : UNTIMED_ALLOWANCE;
    bool brief = comparer->only_for_scale && !whole_budget;
    if (comparer->recipe)
        replay_on_old(comparer, budget);
    else
        hunt(comparer, OLD, brief ? fmin(budget, LEAST_FRESH_SECONDS) : budget);
    if (comparer_can_go_on(comparer) && comparer_finding(comparer, OLD))
        comparer_run_frozen_plans(comparer, allowance);
    if (comparer_can_go_on(comparer))
        hunt_afresh(comparer, whole_budget);
    if (comparer_can_go_on(comparer))
        comparer_measure_costs(comparer, allowance);
}

/* Takes over `doubt`. The first is the one kept. */
static void add_doubt(struct comparer *comparer, char *doubt)
{
    if (comparer->doubt)
        free(doubt);
    else
        comparer->doubt = doubt;
}

/* A build that passes because less of it was tested is not fixed. */
static void compare_coverage(struct comparer *comparer)
{
    const struct cell_result *old = &comparer->results[OLD], *new = &comparer->results[NEW];
    AUTO_FREE char *less =
        coverage_why_less(&comparer->sessions[OLD].coverage, &comparer->sessions[NEW].coverage);
    long fresh_trials = new->trials - new->failed;
    if (!comparer->failures[OLD])
        return;
    if (less)
        add_doubt(comparer,
                  string_format("the new build was not covered as well as the old: %s", less));
    if (new->failed > fresh_trials)
        add_doubt(comparer, string_copy("the new build failed most of its trials in another way, "
                                        "which may hide this bug"));
    /* Without a plan that carried over, the fresh hunt is all the evidence that there is. */
    if (!comparer->carried[NEW].trials &&
        (double)fresh_trials < FRESH_HUNT_FACTOR * (double)old->first_failure_trial)
        add_doubt(comparer, string_copy("the pauses did not carry over, and the fresh hunt was too "
                                        "short to stand alone; try a longer --time"));
}

static void note_obstacle(struct comparer *comparer)
{
    enum version version = comparer->stopped;
    if (version == VERSIONS)
        version = is_untested(&comparer->results[NEW]) ? NEW : OLD;
    struct cell_result *stopped = &comparer->results[version],
                       *other = &comparer->results[!version];
    if (!is_untested(stopped))
        return;
    free(comparer->doubt);
    comparer->doubt = string_format("the %s build could not be tested: %s", side_names[version],
                                    stopped->reason ?: verdict_names[stopped->verdict]);
    if (version == comparer->stopped && other->verdict == VERDICT_UNTESTED) {
        other->verdict = VERDICT_SKIP;
        free(other->reason);
        other->reason = string_format("the %s build could not be tested", side_names[version]);
    }
}

static void run_comparer(struct comparer *comparer, struct engine *engine,
                         const struct matchup *matchup, bool whole_budget)
{
    bool opened[VERSIONS];
    comparer->stopped = VERSIONS;
    for (enum version version = OLD; version < VERSIONS; version++) {
        struct session *session = &comparer->sessions[version];
        opened[version] =
            session_open(session, engine, matchup->cells[version], &comparer->results[version]);
        comparer->results[version].index = (int)version;
        if (!opened[version])
            comparer->stopped = version;
        session_ask_about(session, opened[version] ? comparer->recipe : NULL);
        session->wants_only_asked = comparer->recipe;
        session_step_aside(session);
    }
    if (opened[OLD] && opened[NEW])
        run_steps(comparer, whole_budget);
    for (enum version version = OLD; version < VERSIONS; version++) {
        if (opened[version])
            session_conclude(comparer_turn(comparer, version));
        comparer->failures[version] = comparer_finding(comparer, version);
    }
    compare_coverage(comparer);
    for (enum version version = OLD; version < VERSIONS; version++)
        if (opened[version])
            session_close(&comparer->sessions[version]);
    note_obstacle(comparer);
}

/* Of several matchups, the result shows the first that ranks highest. */
enum rank { RANK_SKIPPED, RANK_QUIET, RANK_OLD_FAILED, RANK_TROUBLE, RANK_NEW_FAILED };

static enum rank rank_of(const struct comparer *comparer)
{
    const struct cell_result *old = &comparer->results[OLD], *new = &comparer->results[NEW];
    if (comparer->failures[NEW])
        return RANK_NEW_FAILED;
    if (old->verdict == VERDICT_SKIP && new->verdict == VERDICT_SKIP)
        return RANK_SKIPPED;
    if (comparer->doubt)
        return RANK_TROUBLE;
    return comparer->failures[OLD] ? RANK_OLD_FAILED : RANK_QUIET;
}

static char *say_how_it_fails(const struct comparer *comparer)
{
    const struct finding *finding = comparer->failures[NEW];
    const char *how = "the new build fails too";
    if (comparer->outwaited)
        how = "the new build fails once the same pauses last longer";
    else if (comparer->comparison->new_tally.failed)
        how = "the plans that break the old build also break the new one";
    return string_format("%s; %s: %s", how, failure_kind_names[finding->kind], finding->summary);
}

static void judge(const struct comparer *shown, bool old_failed, const struct tally *carried,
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
static void fold_into(struct comparer *shown, struct comparer *other)
{
    for (enum version version = OLD; version < VERSIONS; version++) {
        struct cell_result *cell = &other->results[version];
        char *note = string_format("with %s: ", other->label ?: "other settings");
        if (is_untested(cell))
            string_append(&note, "%s", cell->reason ?: verdict_names[cell->verdict]);
        else
            string_append(&note, "%ld of %ld trials failed", cell->failed, cell->trials);
        arrput(shown->results[version].notes, note);
        cell_result_release(cell);
    }
}

void compare_builds(struct engine *engine, const struct matchup *matchups, bool whole_budget,
                    const struct recipe *recipe, struct result *result)
{
    result->comparison = allocate(sizeof *result->comparison);
    struct comparer *comparers = allocate(arrlenu(matchups) * sizeof *comparers);
    struct comparer *shown = comparers, *end = comparers;
    bool old_failed = false;
    struct tally carried[VERSIONS] = {0};
    EACH (matchup, matchups) {
        struct comparer *comparer = end++;
        comparer->comparison = result->comparison;
        comparer->recipe = recipe;
        comparer->label = label_of(matchup, matchups);
        comparer->only_for_scale = is_only_for_scale(matchup, matchups);
        run_comparer(comparer, engine, matchup, whole_budget);
        old_failed |= comparer->failures[OLD] != NULL;
        for (enum version version = OLD; version < VERSIONS; version++)
            tally_add(&carried[version], comparer->carried[version]);
        if (rank_of(comparer) > rank_of(shown))
            shown = comparer;
        if (engine_interruption(engine))
            break;
    }
    judge(shown, old_failed, carried, engine_interruption(engine), result->comparison);
    for (struct comparer *comparer = comparers; comparer < end; comparer++) {
        if (comparer != shown)
            fold_into(shown, comparer);
        free(comparer->label);
        free(comparer->doubt);
    }
    arrput(result->cells, shown->results[OLD]);
    arrput(result->cells, shown->results[NEW]);
    free(comparers);
}
