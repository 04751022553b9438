/* From the plan that happened to fail, to the smallest that fails every time. */
#include "harness/engine/shrinker.h"

#include "harness/common/clock.h"
#include "harness/common/memory.h"

#include <math.h>

static const double SURE = 0.98, OVERTIME = 0.4;
static const double LEAST_BUDGET = 3, MOST_BUDGET = 40, BUDGET_IN_TRIALS = 150;
static const double SHARE_OF_EXPLAINING = 0.75; /* the rest is for tracing and measuring */
enum { QUICK_SAMPLE = 8, SHORT_PAUSE_US = 5000, LONG_PAUSE_US = 15000, STURDY_LIMIT_US = 50000 };

static bool needs_no_pause(struct shrinker *shrinker, struct circumstances *circumstances)
{
    struct plan bare = plan_without_pauses(&shrinker->best);
    struct outcome *others = NULL;
    struct question look = shrinker_question(shrinker, &bare, NULL);
    look.passes = 2;
    look.failures = 1;
    look.others = &others;
    bool failed = estimate(&shrinker->session->source, &look).failed;
    /* Another failure that needs no pause must not stand in for this one. */
    if (others && plan_length(&shrinker->best))
        shrinker->lenient.unrelated = identity_key(others->failures);
    EACH (other, others)
        outcome_release(other);
    arrfree(others);
    if (!failed || !shrinker_try(shrinker, bare, RELIABLE))
        return false;
    bare.poison = false;
    circumstances->needs_poison = shrinker->best.poison && !shrinker_try(shrinker, bare, RELIABLE);
    return true;
}

static bool try_without(struct shrinker *shrinker, long from, long count)
{
    struct plan plan = plan_copy(&shrinker->best);
    for (long i = 0; i < count && from < arrlen(plan.pauses); i++)
        plan_remove(&plan, (int)from);
    return shrinker_try_smaller(shrinker, plan);
}

static bool is_awaited(const struct plan *plan, long index)
{
    EACH (pause, plan->pauses)
        if (pause->until == index)
            return true;
    return false;
}

/* The plan with only the pauses that were the last to begin or end in the example. */
static struct plan latest_pauses(const struct shrinker *shrinker, int count)
{
    const struct outcome *example = &shrinker->example;
    struct plan plan = plan_copy(&shrinker->best);
    bool kept[PLAN_MAX_PAUSES] = {0};
    for (long i = arrlen(example->log.events); i-- && count;) {
        const struct event *event = &example->log.events[i];
        int index = event->kind == EVENT_PAUSE    ? event->pause.index
                    : event->kind == EVENT_RESUME ? event->resume.index
                                                  : -1;
        if (index >= 0 && index < arrlen(plan.pauses) && !kept[index]) {
            kept[index] = true;
            count--;
        }
    }
    for (int i = (int)arrlen(plan.pauses); i--;)
        if (!kept[i])
            plan_remove(&plan, i);
    return plan;
}

/* Most failures follow their cause closely. */
static void cut_early_pauses(struct shrinker *shrinker)
{
    for (int count = FEW_PAUSES + 1;
         !plan_is_shuffle(&shrinker->best) && count * 2 <= arrlen(shrinker->best.pauses);
         count *= 2)
        if (shrinker_try_smaller(shrinker, latest_pauses(shrinker, count)))
            return;
}

static void cut_pauses(struct shrinker *shrinker)
{
    for (long chunk = (arrlen(shrinker->best.pauses) + 2) / 3; chunk && shrinker_has_time(shrinker);
         chunk /= 2)
        for (long at = 0; at < arrlen(shrinker->best.pauses) && shrinker_has_time(shrinker);)
            if (!try_without(shrinker, at, chunk))
                at += chunk;
    /* One that only tells another when to go on need hold nobody; and may have freed others. */
    for (long at = arrlen(shrinker->best.pauses); at-- && shrinker_has_time(shrinker);) {
        if (at >= arrlen(shrinker->best.pauses) || plan_length(&shrinker->best) < 2 ||
            try_without(shrinker, at, 1) || !is_awaited(&shrinker->best, at))
            continue;
        struct plan plan = plan_copy(&shrinker->best);
        plan.pauses[at].limit_us = 0;
        plan.pauses[at].until = UNTIL_QUIET;
        shrinker_try_smaller(shrinker, plan);
    }
}

/* Cuts that are judged by a small sample are quick, but the survivor may only have been lucky. */
static bool cut_and_check(struct shrinker *shrinker, long cut_sample)
{
    double rate = shrinker->rate;
    long sample = shrinker->sample;
    struct plan whole = plan_copy(&shrinker->best);
    shrinker->sample = cut_sample;
    cut_pauses(shrinker);
    shrinker->sample = shrinker_has_time(shrinker) ? 2 * sample : sample;
    shrinker_allow(shrinker, 0.25);
    double needed = rate >= RELIABLE ? SURE : 0.75 * rate;
    bool lucky = plan_length(&shrinker->best) < plan_length(&whole) &&
                 !shrinker_try(shrinker, plan_copy(&shrinker->best), needed);
    bool undone = lucky && shrinker_try(shrinker, plan_copy(&whole), fmin(needed, RELIABLE));
    shrinker->sample = sample;
    plan_release(&whole);
    return !undone;
}

static void cut(struct shrinker *shrinker)
{
    long quick =
        shrinker->rate >= 1 && shrinker->sample > QUICK_SAMPLE ? QUICK_SAMPLE : shrinker->sample;
    if (cut_and_check(shrinker, quick))
        return;
    shrinker->sample *= 2;
    cut_pauses(shrinker);
    shrinker->sample /= 2;
}

/* A cause is told as a torn copy or a missing fence only if no ordinary pause will do. */
static void try_without_halfway(struct shrinker *shrinker)
{
    for (long i = 0; i < arrlen(shrinker->best.pauses); i++) {
        if (!shrinker->best.pauses[i].halfway)
            continue;
        struct plan plan = plan_copy(&shrinker->best);
        plan.pauses[i].halfway = false;
        shrinker_try_smaller(shrinker, plan);
    }
}

static void simplify(struct shrinker *shrinker)
{
    shrinker->latest = fmin(shrinker->latest, shrinker->deadline + OVERTIME * shrinker->budget);
    cut_early_pauses(shrinker);
    if (plan_length(&shrinker->best) > MANY_PAUSES && reproduce_more_simply(shrinker, 0.15))
        cut_early_pauses(shrinker);
    cut(shrinker);
    /* A list of pauses tells more than a shuffle, and the sites that are left say where to aim. */
    bool plain = plan_length(&shrinker->best) <= FEW_PAUSES && !plan_is_shuffle(&shrinker->best);
    if (!plain && reproduce_more_simply(shrinker, 0.2)) {
        cut_early_pauses(shrinker);
        cut(shrinker);
    }
}

/*
 * A lone pause needs the other threads to come after it. They may do so nearly every time here, and
 * yet not on another machine, or under tracing.
 */
static void hold_back_the_others(struct shrinker *shrinker)
{
    struct program *program = &shrinker->session->runner.program;
    const struct pause *only = shrinker->best.pauses;
    if (arrlen(only) != 1 || only->who != WHO_THREAD || only->site == NO_SITE ||
        program->sites[only->site].module == NO_MODULE)
        return;
    struct plan plan = plan_copy(&shrinker->best);
    struct site start = {.kind = SITE_THREAD_START, .module = NO_MODULE};
    struct pause others = {.site = program_site(program, start),
                           .who = WHO_ALL_BUT,
                           .thread = only->thread,
                           .visit = 1,
                           .until = 0,
                           .limit_us = only->limit_us};
    arrput(plan.pauses, others);
    shrinker_allow(shrinker, 0.1);
    shrinker_try_smaller(shrinker, plan);
}

static void settle_limits(struct shrinker *shrinker, struct circumstances *circumstances)
{
    const struct outcome *example = &shrinker->example;
    bool may_be_long =
        example->kind != FAILURE_TIMEOUT && example->log.concurrent_since &&
        example->reply.ended_at - example->log.concurrent_since > LONG_PAUSE_US * 1e-6;
    if (may_be_long &&
        !shrinker_try_smaller(shrinker, plan_with_limits(&shrinker->best, 0, SHORT_PAUSE_US))) {
        /* Failing less often is not the same as not failing. */
        struct plan brief = plan_with_limits(&shrinker->best, 0, SHORT_PAUSE_US);
        struct question look = shrinker_question(shrinker, &brief, NULL);
        look.failures = 1;
        circumstances->needs_long_pause =
            shrinker_has_time(shrinker) && !estimate(&shrinker->session->source, &look).failed;
        plan_release(&brief);
    }
    /* A pause that ends on an event can afford to wait for it on a slower machine. */
    bool spins = example->log.facts & FACT_LIMIT_REACHED;
    shrinker_try_smaller(
        shrinker,
        plan_with_limits(&shrinker->best, spins ? SPINNING_LIMIT_US : STURDY_LIMIT_US, UINT32_MAX));
}

struct shrunk session_shrink(struct session *session, const struct outcome *outcome)
{
    const struct runner *runner = &session->runner;
    double trial_seconds = outcome->kind == FAILURE_TIMEOUT ? 0.5 : outcome->reply.seconds;
    double budget =
        fmin(fmax(LEAST_BUDGET, BUDGET_IN_TRIALS * (runner->usual_seconds ? runner->usual_seconds
                                                                          : trial_seconds)),
             MOST_BUDGET);
    double allowed = SHARE_OF_EXPLAINING * (session->explaining_ends - clock_seconds());
    budget = fmin(budget, allowed / (1 + OVERTIME));
    struct shrinker shrinker = {
        .session = session,
        .original = outcome,
        .lenient.takes_stand_ins = true,
        .began = clock_seconds(),
        .budget = budget,
        .deadline = clock_seconds() + budget,
        .latest = clock_seconds() + allowed,
        .sample = (long)fmin(fmax(budget / 15 * runner->jobs / (trial_seconds + 1e-3), 4), 30),
        .best = plan_copy(&outcome->trial.plan),
    };
    shrinker.best.variables = outcome->reply.variables;
    sought_add(&shrinker.exact, outcome->failures);
    sought_add(&shrinker.lenient, outcome->failures);
    struct circumstances circumstances = {0};
    session_set_activity(session, "shrinking");
    circumstances.needs_no_pause = needs_no_pause(&shrinker, &circumstances);
    if (!circumstances.needs_no_pause) {
        reproduce(&shrinker);
        if (shrinker.rate > 0 && plan_length(&shrinker.best)) {
            simplify(&shrinker);
            try_without_halfway(&shrinker);
            hold_back_the_others(&shrinker);
            settle_limits(&shrinker, &circumstances);
        }
    }
    circumstances.pauses_unproven = shrinker.rate < TELLING;
    outcome_release(&shrinker.example);
    sought_release(&shrinker.exact);
    sought_release(&shrinker.lenient);
    return (struct shrunk){shrinker.best, circumstances, shrinker.lenient.unrelated};
}
