/*
 * The experiment. The plans and the number of trials are settled by a pilot, whose trials are then
 * thrown away: chosen from the data that they are judged on, they would flatter the fix.
 */
#include "harness/common/clock.h"
#include "harness/common/memory.h"
#include "harness/compare/comparer.h"
#include "harness/evidence/statistics.h"
#include "harness/recipe/recipe.h"

#include <math.h>

enum {
    MOST_PLANS = 8,
    PILOT_FAILURES = 8,
    FEWEST_TRIALS = 20,
    AMPLE_TRIALS = 200, /* run if they are cheap, to catch a fix that only lowers the rate */
    MOST_TRIALS = 100000,
    STRETCHED_TRIALS = 20,
    MOST_STRETCHED_ALONE = 6,
};
static const double PILOT_SHARE = 0.2, CHEAP_SECONDS = 1, STRETCHED_SECONDS = 1.5;
static const double WEAKEST_SHARE = 0.25; /* of the best plan's rate */

struct frozen {
    struct recipe recipe;
    struct plan plans[VERSIONS];
    long fired[VERSIONS][PLAN_MAX_PAUSES];
    const struct sought *sought; /* the failure that it gave the old build */
    struct tally pilot, tallies[VERSIONS];
    double pilot_seconds;
    double old_timeout; /* 0 for the usual */
};

/* Of the new build: one in the way of the old, and a few in other ways. */
struct failures {
    struct outcome same, *others;
};

/* If copies of one build get in each other's way, so will those of the other. */
static int common_jobs(const struct comparer *comparer)
{
    int old = comparer->sessions[OLD].runner.jobs, new = comparer->sessions[NEW].runner.jobs;
    return old < new ? old : new;
}

static void frozen_release(struct frozen *frozen)
{
    recipe_release(&frozen->recipe);
    plan_release(&frozen->plans[OLD]);
    plan_release(&frozen->plans[NEW]);
}

static struct frozen freeze(struct comparer *comparer, long index, double pilot_seconds)
{
    struct session *old = comparer_turn(comparer, OLD);
    const struct finding *finding = &old->result->findings[index];
    const struct plan *plan = &old->known[index].plan;
    struct frozen frozen = {.recipe = recipe_make(old->cell, plan, &old->runner.program, finding),
                            .plans[OLD] = plan_copy(plan),
                            .sought = &old->known[index].sought};
    struct sought *asked = &comparer->sessions[NEW].asked;
    asked->takes_stand_ins = true;
    EACH (identity, frozen.sought->identities)
        sought_add(asked, identity);
    recipe_plan(&frozen.recipe, &comparer->sessions[NEW].runner.program, &frozen.plans[NEW], NULL);
    /* Ten full timeouts fit in no budget. The new build is never cut short like this. */
    frozen.old_timeout = session_short_timeout(
        old,
        &(struct outcome){.kind = finding->kind, .reply.seconds = old->cell->timeout ?: INFINITY});
    double began = clock_seconds();
    frozen.pilot = estimate(&old->source, &(struct question){.plan = plan,
                                                             .sought = frozen.sought,
                                                             .fresh = true,
                                                             .trials = MOST_TRIALS,
                                                             .failures = PILOT_FAILURES,
                                                             .deadline = began + pilot_seconds,
                                                             .timeout = frozen.old_timeout});
    frozen.pilot_seconds = clock_seconds() - began;
    return frozen;
}

/* Plans that seldom work would only dilute the others, so they come last and are not counted. */
static long put_strong_plans_first(struct frozen *set)
{
    double best = 0;
    EACH (frozen, set)
        best = fmax(best, statistics_rate(frozen->pilot).value);
    long strong = 0;
    EACH (frozen, set) {
        if (statistics_rate(frozen->pilot).value >= best * WEAKEST_SHARE) {
            struct frozen moved = set[strong];
            set[strong++] = *frozen;
            *frozen = moved;
        }
    }
    return strong;
}

static long choose_trials(const struct comparer *comparer, const struct frozen *set, long count,
                          double seconds)
{
    struct tally pilot = {0};
    double spent = 0;
    for (long i = 0; i < count; i++) {
        tally_add(&pilot, set[i].pilot);
        spent += set[i].pilot_seconds;
    }
    double slower = fmax(0, comparer->sessions[NEW].runner.usual_seconds -
                                comparer->sessions[OLD].runner.usual_seconds);
    double rounds_a_second =
        1 / (VERSIONS * spent / (double)pilot.trials + slower / common_jobs(comparer));
    double affordable = fmin(fmax(seconds * rounds_a_second, FEWEST_TRIALS), MOST_TRIALS);
    double ample = fmin(fmax(CHEAP_SECONDS * rounds_a_second, FEWEST_TRIALS), AMPLE_TRIALS);
    return (long)fmax(ample, (double)statistics_trials_needed(pilot, (long)affordable));
}

/* The builds take turns in small batches, so that a change in the machine's load hits both. */
static void interleave(struct comparer *comparer, struct frozen *set, long count, long trials,
                       double deadline, struct failures *failures)
{
    int jobs = common_jobs(comparer);
    long batch = lround(fmax(1, fmin(2 * jobs, (double)trials / (double)(VERSIONS * count))));
    for (long round = 0, done = 0; done < trials; round++, done += batch) {
        if (!comparer_can_go_on(comparer) || (round >= count && clock_seconds() > deadline))
            return;
        struct frozen *frozen = &set[round % count];
        for (int turn = 0; turn < VERSIONS; turn++) {
            enum version version = comparer_order(round / count, turn);
            struct question question = {
                .plan = &frozen->plans[version],
                .sought = version == OLD ? frozen->sought : &comparer->sessions[NEW].asked,
                .fresh = true,
                .jobs = jobs,
                .trials = batch < trials - done ? batch : trials - done,
                .timeout = version == OLD ? frozen->old_timeout : 0,
                .example = version == NEW ? &failures->same : NULL,
                .others = version == NEW ? &failures->others : NULL,
                .fired = frozen->fired[version],
            };
            tally_add(&frozen->tallies[version],
                      estimate(&comparer_turn(comparer, version)->source, &question));
        }
    }
}

/* Returns whether all of them carried over. */
static bool list_lost_pauses(const struct frozen *frozen, struct comparison *comparison)
{
    bool whole = true;
    for (int i = 0; i < arrlen(frozen->plans[NEW].pauses); i++) {
        bool lacking = frozen->plans[NEW].pauses[i].site == NO_SITE;
        if (!lacking && (frozen->fired[NEW][i] || !frozen->fired[OLD][i]))
            continue;
        struct frame frame = recipe_describe_pause(&frozen->recipe, i);
        AUTO_FREE char *place = frame_describe(&frame);
        AUTO_FREE char *lost =
            string_format("a pause in %s, which the new build %s",
                          frame_is_known(&frame) ? place : "the life of a thread",
                          lacking ? "lacks" : "never reached");
        frame_release(&frame);
        strings_add_once(&comparison->not_carried_over, lost);
        whole = false;
    }
    return whole;
}

/* Trials under pauses that never took hold are no sample of the same experiment. */
static void add_up(struct comparer *comparer, const struct frozen *frozen)
{
    tally_add(&comparer->comparison->old_tally, frozen->tallies[OLD]);
    tally_add(&comparer->comparison->new_tally, frozen->tallies[NEW]);
    if (comparer_can_go_on(comparer) && list_lost_pauses(frozen, comparer->comparison))
        for (enum version version = OLD; version < VERSIONS; version++)
            tally_add(&comparer->carried[version], frozen->tallies[version]);
}

/* Stretches the pause at `only`, or all of them if that is negative. */
static struct plan stretched(const struct plan *plan, long only, double seconds)
{
    struct plan copy = plan_copy(plan);
    EACH (pause, copy.pauses) {
        if (pause->limit_us && (only < 0 || pause == &copy.pauses[only])) {
            pause->limit_us = (uint32_t)(seconds * 1e6);
            pause->patient = true;
        }
    }
    return copy;
}

/*
 * A shrunk plan pauses no longer than it must, so an added sleep defeats it. Pauses that outwait
 * sleepers do not. Each is also stretched alone, as the first could use up the whole pause budget.
 */
static void outwait_sleeps(struct comparer *comparer, const struct plan *plan, double seconds,
                           struct failures *failures)
{
    struct outcome *example = &failures->same;
    struct session *new = comparer_turn(comparer, NEW);
    int length = plan_length(plan);
    long alone = length > 1 && length <= MOST_STRETCHED_ALONE ? arrlen(plan->pauses) : 0;
    for (long only = -1; only < alone && !example->kind && comparer_can_go_on(comparer); only++) {
        if (only >= 0 && !plan->pauses[only].limit_us)
            continue;
        struct plan longer = stretched(plan, only, runner_pause_budget(&new->runner));
        double share = seconds / (alone ? length + 1 : 1);
        estimate(&new->source, &(struct question){.plan = &longer,
                                                  .sought = &new->asked,
                                                  .others = &failures->others,
                                                  .fresh = true,
                                                  .jobs = common_jobs(comparer),
                                                  .trials = STRETCHED_TRIALS,
                                                  .failures = 1,
                                                  .deadline = clock_seconds() + share,
                                                  .example = example});
        plan_release(&longer);
        comparer->outwaited = example->kind;
    }
}

void comparer_run_frozen_plans(struct comparer *comparer, double seconds)
{
    double deadline = clock_seconds() + seconds;
    long *chosen = NULL;
    for (long i = 0; i < arrlen(comparer->results[OLD].findings) && arrlen(chosen) < MOST_PLANS;
         i++)
        if (!comparer->recipe || session_finding_is_asked(&comparer->sessions[OLD], i))
            arrput(chosen, i);
    double plans = (double)arrlen(chosen);
    struct frozen *set = NULL;
    comparer_set_activity(comparer, "piloting");
    for (long i = 0; i < arrlen(chosen) && comparer_can_go_on(comparer); i++)
        arrput(set, freeze(comparer, chosen[i], seconds * PILOT_SHARE / plans));
    arrfree(chosen);

    struct failures failures = {0};
    long strong = put_strong_plans_first(set);
    comparer->comparison->plans += (int)strong;
    comparer_set_activity(comparer, "comparing");
    if (strong && comparer_can_go_on(comparer))
        interleave(comparer, set, strong, choose_trials(comparer, set, strong, seconds / 2),
                   deadline, &failures);
    EACH (frozen, set) {
        outwait_sleeps(comparer, &frozen->plans[NEW], STRETCHED_SECONDS / plans, &failures);
        add_up(comparer, frozen);
        frozen_release(frozen);
    }
    arrfree(set);
    comparer_take_failure(comparer, &failures.same);
    EACH (other, failures.others)
        comparer_take_failure(comparer, other);
    arrfree(failures.others);
}
