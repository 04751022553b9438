/* Finding a plan that brings a failure back every time, however long that plan is. */
#include "harness/engine/shrinker.h"

#include "harness/common/clock.h"
#include "harness/common/memory.h"

#include <limits.h>
#include <math.h>

enum { PERSISTENT_TRIALS = 3000, PERSISTENT_BUDGETS = 5, MOST_SEARCH_SECONDS = 24 };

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
        if (event->kind == EVENT_PAUSE && event->pause.index >= 0 &&
            event->pause.index < arrlen(plan->pauses) && event->pause.visit) {
            *own = plan->pauses[event->pause.index];
            own->who = WHO_THREAD;
            own->thread = log->threads[event->thread].name;
            own->visit = event->pause.visit;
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
    struct plan like = plan_without_pauses(&outcome->trial.plan);
    like.variables = outcome->reply.variables;
    long count = arrlen(turns), tried = 0;
    bool kept = false;
    for (size_t i = 0; i < COUNT_OF(windows) && !kept && tried < count; i++) {
        tried = labs(windows[i]) < count ? labs(windows[i]) : count;
        struct plan plan = like;
        for (long at = 0; at < tried; at++)
            arrput(plan.pauses, turns[windows[i] < 0 ? count - tried + at : at]);
        kept = shrinker_try(shrinker, plan, RELIABLE);
    }
    arrfree(turns);
    return kept;
}

static bool is_good(const struct shrinker *shrinker)
{
    return shrinker->rate >= (plan_is_shuffle(&shrinker->best) ? RELIABLE : 1);
}

/* A list of pauses tells more than a shuffle, and survives a rebuild. */
static bool try_rival(struct shrinker *shrinker, struct plan plan)
{
    bool plainer = !plan_is_shuffle(&plan) && plan_is_shuffle(&shrinker->best);
    return shrinker_try(shrinker, plan,
                        plainer ? fmin(shrinker->rate, RELIABLE) : shrinker->rate + 0.01);
}

/* What the threads did before their first pauses was left to chance; now each in turn leads. */
static void try_in_turn(struct shrinker *shrinker, const struct plan *plan)
{
    if (!plan_length(plan) || pause_is_at_start(&shrinker->session->runner.program, plan->pauses))
        return;
    for (long i = 0; i < 2 && i < arrlen(plan->pauses) && !is_good(shrinker); i++)
        if (plan->pauses[i].thread.text[0])
            try_rival(shrinker, search_start_in_turn(shrinker->session->search, plan,
                                                     &plan->pauses[i].thread));
}

/* In a pool, it is chance which threads get the work. */
static void try_nameless(struct shrinker *shrinker, const struct plan *plan)
{
    if (is_good(shrinker) || !plan_length(plan))
        return;
    struct plan nameless = plan_copy(plan);
    while (arrlen(nameless.pauses) > 1 &&
           pause_is_at_start(&shrinker->session->runner.program, nameless.pauses))
        plan_remove(&nameless, 0);
    plan_forget_names(&nameless, 0);
    try_rival(shrinker, nameless);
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
        try_rival(shrinker, plan_with_limits(&plan, SPINNING_LIMIT_US, UINT32_MAX));
    if (!shuffle) {
        try_in_turn(shrinker, &plan);
        try_nameless(shrinker, &plan);
    }
    plan_release(&plan);
}

/* For a failure that nothing brings back reliably, one provoked in the same code is a start. */
static bool is_a_start(const struct outcome *outcome, void *context)
{
    struct shrinker *shrinker = context;
    return shrinker->rate < RELIABLE && shrinker_is_in_same_case(outcome, shrinker) &&
           search_is_near(shrinker->session->search, outcome);
}

/* Searches near the best plan until the deadline, for one failure. The caller releases it. */
static struct outcome search_again(struct shrinker *shrinker, double deadline)
{
    struct session *session = shrinker->session;
    struct outcome found = {0};
    struct question search = shrinker_question(shrinker, NULL, &found);
    search.trials = LONG_MAX;
    search.failures = 1;
    search.takes_stand_in = is_a_start;
    search.deadline = deadline;
    search_prefer(session->search, &shrinker->best, shrinker->original);
    estimate(&session->source, &search);
    search_prefer(session->search, NULL, NULL);
    return found;
}

/* The worse the best plan, the longer a better one is looked for. */
static double end_of_search(const struct shrinker *shrinker, long trials)
{
    double budgets = shrinker->rate >= RELIABLE ? 0.3 : 0.6;
    if (shrinker->rate < TELLING && trials < PERSISTENT_TRIALS)
        budgets = PERSISTENT_BUDGETS;
    return fmin(shrinker->began + fmin(budgets * shrinker->budget, MOST_SEARCH_SECONDS),
                shrinker->latest - 0.5 * shrinker->budget);
}

/* A failure that came by luck, or from a long shuffle, can usually be found again by aiming. */
void reproduce(struct shrinker *shrinker)
{
    const struct runner *runner = &shrinker->session->runner;
    consider(shrinker, shrinker->original);
    long before = runner->finished;
    while (!is_good(shrinker) && runner_can_perturb(runner) && !runner_interrupted(runner)) {
        double end = end_of_search(shrinker, runner->finished - before), now = clock_seconds();
        if (now >= end)
            break;
        struct outcome found = search_again(shrinker, fmin(end, now + 0.2 * shrinker->budget));
        /* What is found late must still be measured and cut. */
        if (found.kind) {
            shrinker_allow(shrinker, 0.5);
            consider(shrinker, &found);
        }
        outcome_release(&found);
    }
}

/* Turns that name each of many threads cannot be cut, but one aimed plan may do for all of them. */
bool reproduce_more_simply(struct shrinker *shrinker, double budgets)
{
    shrinker_allow(shrinker, budgets);
    bool shuffle = plan_is_shuffle(&shrinker->best), replaced = false;
    /* A long list explains so little that a short one may fail somewhat less often. */
    double needed = plan_length(&shrinker->best) > MANY_PAUSES ? 0.85 : shuffle ? 0.95 : 1;
    double end = clock_seconds() + budgets * shrinker->budget;
    while (!replaced && clock_seconds() < end && shrinker_has_time(shrinker) &&
           runner_can_perturb(&shrinker->session->runner)) {
        struct outcome found = search_again(shrinker, end);
        struct plan *plan = &found.trial.plan;
        plan->variables = found.reply.variables;
        if (found.kind)
            shrinker_allow(shrinker, budgets / 2);
        int length = plan_length(plan) / (found.trial.aim_count ?: 1);
        replaced = found.kind && !plan_is_shuffle(plan) &&
                   (shuffle || length < plan_length(&shrinker->best) + FEW_PAUSES) &&
                   shrinker_try(shrinker, plan_copy(plan), fmin(shrinker->rate, needed));
        outcome_release(&found);
    }
    if (replaced)
        shrinker_allow(shrinker, budgets);
    return replaced;
}
