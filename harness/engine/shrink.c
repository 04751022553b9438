/* From the plan that happened to fail, to the smallest that fails every time. */
#include "harness/engine/session.h"

#include "harness/common/clock.h"
#include "harness/common/memory.h"

#include <limits.h>
#include <math.h>

static const double RELIABLE = 0.9, SURE = 0.96, TELLING = 0.3;
static const double LEAST_BUDGET = 3, MOST_BUDGET = 60, BUDGET_IN_TRIALS = 150;
static const double CHEAP_START = 0.015; /* below this, every trial may as well be fresh */
enum { FEW_PAUSES = 3, QUICK_SAMPLE = 8, PERSISTENT_TRIALS = 3000, PERSISTENT_BUDGETS = 5 };
enum { SHORT_PAUSE_US = 5000, LONG_PAUSE_US = 15000, STURDY_LIMIT_US = 50000 };
enum { SPINNING_LIMIT_US = 12000 }; /* outlasts a few of the kernel's time slices */

struct shrinker {
    struct session *session;
    const struct outcome *original;
    uint64_t signature;
    double began, budget, deadline;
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

/* For a failure that nothing has brought back yet, one provoked in the same code is a start. */
static bool is_found_again(const struct outcome *outcome, void *context)
{
    struct shrinker *shrinker = context;
    return is_identical(outcome, shrinker) ||
           ((shrinker->rate < RELIABLE || plan_length(&shrinker->best) > FEW_PAUSES) &&
            is_alike(outcome, shrinker) && search_paused_near(shrinker->session->search, outcome));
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
        .counts = !plan               ? is_found_again
                  : plan_length(plan) ? is_alike
                                      : is_identical,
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

static struct plan with_limits(const struct plan *plan, uint32_t least, uint32_t most)
{
    struct plan changed = plan_copy(plan);
    EACH (pause, changed.pauses)
        if (pause->limit_us)
            pause->limit_us = (uint32_t)fmin(fmax(pause->limit_us, least), most);
    return changed;
}

/* A list of pauses tells more than a shuffle, and survives a rebuild. */
static bool try_rival(struct shrinker *shrinker, struct plan plan)
{
    bool plainer = !plan_is_shuffle(&plan) && plan_is_shuffle(&shrinker->best);
    return try_plan(shrinker, plan,
                    plainer ? fmin(shrinker->rate, RELIABLE) : shrinker->rate + 0.01);
}

/* What the threads did before their first pauses was left to chance; now each in turn leads. */
static void try_in_turn(struct shrinker *shrinker, const struct plan *plan)
{
    const struct program *program = &shrinker->session->runner.program;
    if (!plan_length(plan) || plan->pauses[0].site == NO_SITE ||
        program->sites[plan->pauses[0].site].kind == SITE_THREAD_START)
        return;
    for (long i = 0; i < 2 && i < arrlen(plan->pauses) && !is_good(shrinker); i++)
        if (plan->pauses[i].thread.text[0])
            try_rival(shrinker, search_start_in_turn(shrinker->session->search, plan,
                                                     &plan->pauses[i].thread));
}

static void consider(struct shrinker *shrinker, const struct outcome *outcome)
{
    bool shuffle = plan_is_shuffle(&outcome->trial.plan);
    if (shuffle && try_turns(shrinker, outcome))
        return;
    struct plan plan = plan_copy(&outcome->trial.plan);
    plan.variables = outcome->reply.variables;
    try_rival(shrinker, plan_copy(&plan));
    /* The thread that a pause waits for may have been kept off the CPU for all of its limit. */
    if (!shuffle && !is_good(shrinker) && (outcome->log.facts & FACT_LIMIT_REACHED))
        try_rival(shrinker, with_limits(&plan, SPINNING_LIMIT_US, UINT32_MAX));
    if (!shuffle)
        try_in_turn(shrinker, &plan);
    plan_release(&plan);
}

/* Searches near the best plan until the deadline, for one failure. The caller releases it. */
static struct outcome search_again(struct shrinker *shrinker, double deadline)
{
    struct session *session = shrinker->session;
    struct outcome found = {0};
    struct repetition search = repetition_of(shrinker, NULL, &found);
    search.trials = LONG_MAX;
    search.failures = 1;
    search.deadline = deadline;
    search_prefer(session->search, &shrinker->best, shrinker->original);
    session_repeat(session, &search);
    search_prefer(session->search, NULL, NULL);
    return found;
}

/* The worse the best plan, the longer a better one is looked for. */
static double end_of_search(const struct shrinker *shrinker, long trials)
{
    double budgets = shrinker->rate >= RELIABLE ? 0.3 : 0.6;
    if (shrinker->rate < TELLING && trials < PERSISTENT_TRIALS)
        budgets = PERSISTENT_BUDGETS;
    return shrinker->began + fmin(budgets * shrinker->budget, 0.6 * MOST_BUDGET);
}

/* A failure that came by luck, or from a long shuffle, can usually be found again by aiming. */
static void find_again(struct shrinker *shrinker)
{
    const struct runner *runner = &shrinker->session->runner;
    long before = runner->finished;
    while (!is_good(shrinker) && runner_can_perturb(runner) && !runner_interrupted(runner)) {
        double end = end_of_search(shrinker, runner->finished - before), now = clock_seconds();
        if (now >= end)
            break;
        struct outcome found = search_again(shrinker, fmin(end, now + 0.2 * shrinker->budget));
        /* What is found late must still be measured and cut. */
        if (found.kind) {
            shrinker->deadline = fmax(shrinker->deadline, clock_seconds() + 0.5 * shrinker->budget);
            consider(shrinker, &found);
        }
        outcome_release(&found);
    }
}

/* Turns that name each of many threads cannot be cut, but one aimed plan may do for all of them. */
static bool find_shorter(struct shrinker *shrinker)
{
    bool replaced = false;
    double end = fmin(clock_seconds() + 0.3 * shrinker->budget, shrinker->deadline);
    while (!replaced && clock_seconds() < end && has_time(shrinker) &&
           runner_can_perturb(&shrinker->session->runner)) {
        struct outcome found = search_again(shrinker, end);
        struct plan *plan = &found.trial.plan;
        plan->variables = found.reply.variables;
        replaced = found.kind && !plan_is_shuffle(plan) &&
                   plan_length(plan) < plan_length(&shrinker->best) + FEW_PAUSES &&
                   try_smaller(shrinker, plan_copy(plan));
        outcome_release(&found);
    }
    return replaced;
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

/* Cuts that are judged by a small sample are quick, but the survivor may only have been lucky. */
static bool cut_and_check(struct shrinker *shrinker, long cut_sample)
{
    double rate = shrinker->rate;
    long sample = shrinker->sample;
    struct plan whole = plan_copy(&shrinker->best);
    shrinker->sample = cut_sample;
    cut_pauses(shrinker);
    shrinker->sample = 2 * sample;
    bool lucky = plan_length(&shrinker->best) < plan_length(&whole) && rate >= RELIABLE &&
                 !try_plan(shrinker, plan_copy(&shrinker->best), SURE) && has_time(shrinker);
    bool undone = lucky && try_plan(shrinker, plan_copy(&whole), SURE);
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
    bool spins = example->log.facts & FACT_LIMIT_REACHED;
    try_smaller(shrinker, with_limits(&shrinker->best, spins ? SPINNING_LIMIT_US : STURDY_LIMIT_US,
                                      UINT32_MAX));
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
        .began = clock_seconds(),
        .budget = budget,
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
        find_again(&shrinker);
        if (shrinker.rate > 0 && plan_length(&shrinker.best)) {
            cut(&shrinker);
            if (plan_length(&shrinker.best) > FEW_PAUSES && find_shorter(&shrinker))
                cut(&shrinker);
            settle_limits(&shrinker, &circumstances);
        }
    }
    circumstances.pauses_unproven = shrinker.rate < TELLING;
    outcome_release(&shrinker.example);
    return (struct shrunk){shrinker.best, circumstances};
}
