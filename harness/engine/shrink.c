/* From the plan that happened to fail, to the smallest that fails every time. */
#include "harness/engine/session.h"

#include "harness/common/clock.h"
#include "harness/common/memory.h"

#include <limits.h>
#include <math.h>

static const double RELIABLE = 0.9, SURE = 0.96, TELLING = 0.3;
static const double LEAST_BUDGET = 3, MOST_BUDGET = 60, BUDGET_IN_TRIALS = 150;
static const double CHEAP_START = 0.015; /* below this, every trial may as well be fresh */
enum { SHORT_PAUSE_US = 5000, LONG_PAUSE_US = 15000, STURDY_LIMIT_US = 50000 };

struct shrinker {
    struct session *session;
    const struct outcome *original;
    uint64_t signature;
    double deadline;
    long sample; /* trials to judge a plan by */
    struct plan best;
    double rate;
    struct outcome example; /* of the best plan, if one has failed */
    bool unpaused_known;
    uint64_t unpaused; /* the signature of another failure, which needs no pause */
};

static bool has_time(const struct shrinker *shrinker)
{
    return clock_seconds() < shrinker->deadline && !runner_interrupted(&shrinker->session->runner);
}

static bool is_identical(const struct outcome *outcome, void *context)
{
    struct shrinker *shrinker = context;
    return explain_signature(&shrinker->session->runner.program, outcome) == shrinker->signature;
}

/* One broken structure crashes in many places, so under the same pauses any crash will do. */
static bool is_alike(const struct outcome *outcome, void *context)
{
    struct shrinker *shrinker = context;
    uint64_t signature = explain_signature(&shrinker->session->runner.program, outcome);
    return signature == shrinker->signature ||
           (outcome->kind == FAILURE_CRASH && shrinker->original->kind == FAILURE_CRASH &&
            !(shrinker->unpaused_known && signature == shrinker->unpaused));
}

static struct repetition repetition_of(struct shrinker *shrinker, const struct plan *plan,
                                       struct outcome *example)
{
    const struct runner *runner = &shrinker->session->runner;
    return (struct repetition){
        .plan = plan,
        .fresh = plan && runner->usual_seconds - runner->concurrent_seconds < CHEAP_START,
        .trials = shrinker->sample,
        .deadline = shrinker->deadline,
        .timeout = session_short_timeout(shrinker->session, shrinker->original),
        .example = example,
        .counts = plan && plan_length(plan) ? is_alike : is_identical,
        .context = shrinker,
    };
}

/* Takes over the plan, and keeps it if it fails at least this often. */
static bool try_plan(struct shrinker *shrinker, struct plan plan, double needed)
{
    struct outcome example = {0};
    struct tally tally = {0};
    long fired[PLAN_MAX_PAUSES] = {0}, length = arrlen(plan.pauses);
    struct repetition repetition = repetition_of(shrinker, &plan, &example);
    repetition.fired = fired;
    repetition.passes = 1 + (long)((1 - needed) * (double)shrinker->sample + 1e-9);
    if (has_time(shrinker))
        tally = session_repeat(shrinker->session, &repetition);
    /* A sample that the deadline cut short proves little. */
    double rate = (double)tally.failed / (double)shrinker->sample;
    bool kept = tally.failed && rate >= needed - 1e-9;
    /* The breakpoint of a pause that never fires can still slow a thread, but explains nothing. */
    for (int i = (int)length; kept && i--;)
        if (!fired[i])
            plan_remove(&plan, i);
    if (arrlen(plan.pauses) < length) {
        outcome_release(&example);
        return try_plan(shrinker, plan, needed);
    }
    plan_release(kept ? &shrinker->best : &plan);
    outcome_release(kept ? &shrinker->example : &example);
    if (kept) {
        shrinker->best = plan;
        shrinker->rate = rate;
        shrinker->example = example;
    }
    return kept;
}

/* No worse than the best so far, give or take the noise of a small sample. */
static bool try_smaller(struct shrinker *shrinker, struct plan plan)
{
    double before = shrinker->rate;
    bool kept = try_plan(shrinker, plan, before >= 1 ? 1 : fmax(before - 0.05, before * 0.8));
    shrinker->rate = fmax(shrinker->rate, before); /* or each step could lose a little more */
    return kept;
}

static struct plan without_pauses(const struct plan *plan)
{
    return (struct plan){.poison = plan->poison, .variables = plan->variables};
}

static bool needs_no_pause(struct shrinker *shrinker, struct circumstances *circumstances)
{
    struct plan bare = without_pauses(&shrinker->best);
    struct outcome other = {0};
    struct repetition look = repetition_of(shrinker, &bare, &other);
    look.counts = NULL;
    look.passes = 2;
    look.failures = 1;
    if (session_repeat(shrinker->session, &look).failed && !is_identical(&other, shrinker) &&
        plan_length(&shrinker->best)) {
        shrinker->unpaused_known = true;
        shrinker->unpaused = explain_signature(&shrinker->session->runner.program, &other);
    }
    bool failed = other.kind && !shrinker->unpaused_known;
    outcome_release(&other);
    if (!failed || !try_plan(shrinker, bare, RELIABLE))
        return false;
    bare.poison = false;
    circumstances->needs_poison = shrinker->best.poison && !try_plan(shrinker, bare, RELIABLE);
    return true;
}

/* The turns of a shuffle, as pauses for single visits, in the order in which they ended. */
static struct pause *turns_of(const struct outcome *outcome)
{
    const struct log *log = &outcome->log;
    const struct plan *plan = &outcome->trial.plan;
    AUTO_FREE struct pause *held = allocate(arrlenu(log->threads) * sizeof *held);
    struct pause *turns = NULL;
    int running = -1;
    EACH (event, log->events) {
        struct pause *own = &held[event->thread];
        if (event->kind == EVENT_PAUSE && event->site >= 0 && event->site < arrlen(plan->pauses) &&
            event->size) {
            *own = plan->pauses[event->site];
            own->who = WHO_THREAD;
            own->thread = log->threads[event->thread].name;
            own->visit = event->size;
            own->until = UNTIL_QUIET;
        } else if (event->kind == EVENT_RESUME && own->visit) {
            if (event->thread != running) /* otherwise it was no turn for anybody else */
                arrput(turns, *own);
            running = event->thread;
            own->visit = 0;
        }
    }
    for (long i = 0; i < arrlen(log->threads); i++)
        if (held[i].visit)
            arrput(turns, held[i]);
    return turns;
}

static bool try_turns(struct shrinker *shrinker, const struct outcome *outcome)
{
    static const long windows[] = {-3, -6, -16, PLAN_MAX_PAUSES, -PLAN_MAX_PAUSES};
    struct pause *turns = turns_of(outcome);
    struct plan like = without_pauses(&outcome->trial.plan);
    like.variables = outcome->reply.variables;
    long count = arrlen(turns), tried = 0;
    bool kept = false;
    for (size_t i = 0; i < COUNT_OF(windows) && !kept && tried < count; i++) {
        tried = labs(windows[i]) < count ? labs(windows[i]) : count;
        struct plan plan = like;
        for (long at = 0; at < tried; at++)
            arrput(plan.pauses, turns[windows[i] < 0 ? count - tried + at : at]);
        kept = try_plan(shrinker, plan, RELIABLE);
    }
    arrfree(turns);
    return kept;
}

static bool is_good(const struct shrinker *shrinker)
{
    return shrinker->rate >= 1 && !plan_is_shuffle(&shrinker->best);
}

static void consider(struct shrinker *shrinker, const struct outcome *outcome)
{
    bool shuffle = plan_is_shuffle(&outcome->trial.plan);
    if (shuffle && try_turns(shrinker, outcome))
        return;
    struct plan plan = plan_copy(&outcome->trial.plan);
    plan.variables = outcome->reply.variables;
    /* A list of pauses tells more than a shuffle, and survives a rebuild. */
    bool plainer = !shuffle && plan_is_shuffle(&shrinker->best);
    try_plan(shrinker, plan, plainer ? fmin(shrinker->rate, RELIABLE) : shrinker->rate + 0.01);
}

/* A failure that came by luck, or from a long shuffle, can usually be found again by aiming. */
static void find_again(struct shrinker *shrinker, double deadline)
{
    struct session *session = shrinker->session;
    while (!is_good(shrinker) && clock_seconds() < deadline && has_time(shrinker) &&
           session->cell->perturb != PERTURB_NONE &&
           (session->runner.facts & (FACT_THREADS | FACT_FORKS))) {
        struct outcome found = {0};
        struct repetition search = repetition_of(shrinker, NULL, &found);
        search.trials = LONG_MAX;
        search.failures = 1;
        search.deadline = deadline;
        search_prefer(session->search, &shrinker->best);
        if (session_repeat(session, &search).failed)
            consider(shrinker, &found);
        outcome_release(&found);
    }
    search_prefer(session->search, NULL);
}

static bool try_without(struct shrinker *shrinker, long from, long count)
{
    struct plan plan = plan_copy(&shrinker->best);
    for (long i = 0; i < count && from < arrlen(plan.pauses); i++)
        plan_remove(&plan, (int)from);
    return try_smaller(shrinker, plan);
}

static bool is_awaited(const struct plan *plan, long index)
{
    EACH (pause, plan->pauses)
        if (pause->until == index)
            return true;
    return false;
}

static void cut_pauses(struct shrinker *shrinker)
{
    for (long chunk = (arrlen(shrinker->best.pauses) + 3) / 4; chunk && has_time(shrinker);
         chunk /= 2)
        for (long at = 0; at < arrlen(shrinker->best.pauses) && has_time(shrinker);)
            if (!try_without(shrinker, at, chunk))
                at += chunk;
    /* One that only tells another when to go on need hold nobody; and may have freed others. */
    for (long at = arrlen(shrinker->best.pauses); at-- && has_time(shrinker);) {
        if (at >= arrlen(shrinker->best.pauses) || plan_length(&shrinker->best) < 2 ||
            try_without(shrinker, at, 1) || !is_awaited(&shrinker->best, at))
            continue;
        struct plan plan = plan_copy(&shrinker->best);
        plan.pauses[at].limit_us = 0;
        plan.pauses[at].until = UNTIL_QUIET;
        try_smaller(shrinker, plan);
    }
}

static struct plan with_limits(const struct plan *plan, uint32_t least, uint32_t most)
{
    struct plan changed = plan_copy(plan);
    EACH (pause, changed.pauses)
        if (pause->limit_us)
            pause->limit_us = (uint32_t)fmin(fmax(pause->limit_us, least), most);
    return changed;
}

/* Each cut was judged by a small sample, so the survivor may only have been lucky. */
static void cut_and_check(struct shrinker *shrinker)
{
    double rate = shrinker->rate;
    long sample = shrinker->sample;
    struct plan whole = plan_copy(&shrinker->best);
    cut_pauses(shrinker);
    shrinker->sample *= 2;
    bool lucky = plan_length(&shrinker->best) < plan_length(&whole) && rate >= RELIABLE &&
                 !try_plan(shrinker, plan_copy(&shrinker->best), SURE) && has_time(shrinker);
    if (lucky && try_plan(shrinker, plan_copy(&whole), SURE))
        cut_pauses(shrinker);
    shrinker->sample = sample;
    plan_release(&whole);
}

static void settle_limits(struct shrinker *shrinker, struct circumstances *circumstances)
{
    const struct outcome *example = &shrinker->example;
    bool may_be_long =
        example->kind != FAILURE_TIMEOUT && example->log.concurrent_since &&
        example->reply.ended_at - example->log.concurrent_since > LONG_PAUSE_US * 1e-6;
    if (may_be_long && !try_smaller(shrinker, with_limits(&shrinker->best, 0, SHORT_PAUSE_US))) {
        /* Failing less often is not the same as not failing. */
        struct plan brief = with_limits(&shrinker->best, 0, SHORT_PAUSE_US);
        struct repetition look = repetition_of(shrinker, &brief, NULL);
        look.failures = 1;
        circumstances->needs_long_pause =
            has_time(shrinker) && !session_repeat(shrinker->session, &look).failed;
        plan_release(&brief);
    }
    /* A pause that ends on an event can afford to wait for it on a slower machine. */
    if (!(example->log.facts & FACT_LIMIT_REACHED))
        try_smaller(shrinker, with_limits(&shrinker->best, STURDY_LIMIT_US, UINT32_MAX));
}

struct shrunk session_shrink(struct session *session, const struct outcome *outcome)
{
    const struct runner *runner = &session->runner;
    double trial_seconds = outcome->kind == FAILURE_TIMEOUT ? 0.5 : outcome->reply.seconds;
    double budget =
        fmin(fmax(LEAST_BUDGET, BUDGET_IN_TRIALS * (runner->usual_seconds ? runner->usual_seconds
                                                                          : trial_seconds)),
             MOST_BUDGET);
    struct shrinker shrinker = {
        .session = session,
        .original = outcome,
        .signature = explain_signature(&session->runner.program, outcome),
        .deadline = clock_seconds() + budget,
        .sample = (long)fmin(fmax(budget / 15 * runner->jobs / (trial_seconds + 1e-3), 4), 30),
        .best = plan_copy(&outcome->trial.plan),
    };
    shrinker.best.variables = outcome->reply.variables;
    struct circumstances circumstances = {0};
    session_set_activity(session, "shrinking");
    circumstances.needs_no_pause = needs_no_pause(&shrinker, &circumstances);
    if (!circumstances.needs_no_pause) {
        consider(&shrinker, outcome);
        find_again(&shrinker, shrinker.deadline - budget * (shrinker.rate < RELIABLE ? 0.4 : 0.7));
        if (shrinker.rate > 0 && plan_length(&shrinker.best)) {
            cut_and_check(&shrinker);
            settle_limits(&shrinker, &circumstances);
        }
    }
    circumstances.pauses_unproven = shrinker.rate < TELLING;
    outcome_release(&shrinker.example);
    return (struct shrunk){shrinker.best, circumstances};
}
