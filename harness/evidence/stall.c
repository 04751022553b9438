#include "harness/evidence/stall.h"

#include "harness/evidence/statistics.h"

/*
 * Four failures in four trials, against none in four, is the smallest sample with a p below 0.05.
 * Four halvings of the usual 200 ms between max_stall and the pause budget leave 12 ms.
 */
enum { DECIDING_TRIALS = 4, RECHECKS = 2, MOST_TRIALS = 16, HALVINGS = 4 };
static const double SIGNIFICANCE = 0.05;

/* No slowness excuses a memory error, a sanitizer's report or a deadlock. */
static bool is_giving_up(const struct identity *failure)
{
    return !failure->memory_error &&
           (failure->kind == FAILURE_EXIT || failure->kind == FAILURE_CRASH);
}

bool stall_is_suspect(const struct outcome *outcome, double max_stall)
{
    return outcome->stall > max_stall && is_giving_up(outcome->failures);
}

bool stall_suspects_tracing(const struct outcome *outcome, double max_stall)
{
    /* A failed run ends early, so it may have been slowed by as much as its whole length. */
    double slowed = outcome_concurrent_seconds(outcome) - outcome->held;
    /* The timeout allows for pauses, but can only guess at what tracing costs. */
    return (outcome->trial.orders & ORDER_TRACE) && slowed > max_stall &&
           (is_giving_up(outcome->failures) || outcome->failures->kind == FAILURE_TIMEOUT);
}

static double shortest_failing_stall(const struct trial_source *source, struct question question,
                                     double borne, double unbearable)
{
    question.failures = 1;
    question.trials = RECHECKS;
    for (int i = 0; i < HALVINGS && source->now(source->context) < question.deadline; i++) {
        question.stands_after = (borne + unbearable) / 2;
        *(estimate(source, &question).failed ? &unbearable : &borne) = question.stands_after;
    }
    return unbearable;
}

static struct tally ask(const struct trial_source *source, struct question question, long trials)
{
    question.trials = trials;
    question.least = DECIDING_TRIALS;
    return estimate(source, &question);
}

static struct stall_verdict judge(const struct trial_source *source, const struct stall_case *doubt,
                                  const struct sought *sought, const struct plan *unpoisoned)
{
    const struct outcome *seen = doubt->outcome;
    struct stall_verdict verdict = {.unbearable = seen->stall};
    struct question running = {.plan = unpoisoned,
                               .sought = sought,
                               .fresh = true,
                               .failures = DECIDING_TRIALS,
                               .deadline = doubt->deadline};
    struct question standing = running;
    standing.plan = &seen->trial.plan;
    standing.failures = 1;
    standing.stands_after = doubt->max_stall;
    struct tally still = ask(source, standing, doubt->known ? RECHECKS : DECIDING_TRIALS);
    if (still.failed || doubt->known) {
        verdict.to_blame = !still.failed;
        return verdict;
    }
    verdict.replay = ask(source, running, MOST_TRIALS);
    if (!verdict.replay.failed && seen->trial.plan.poison) {
        /* What fails only on junk in new or freed blocks is a memory error, however it ends. */
        struct question poisoned = standing;
        poisoned.stands_after = 0;
        if (ask(source, poisoned, DECIDING_TRIALS).failed)
            return verdict;
    }
    /* A plan that seldom fails needs as many more trials to show that it no longer does. */
    if (verdict.replay.trials > still.trials)
        tally_add(&still, ask(source, standing, verdict.replay.trials - still.trials));
    bool shown = statistics_fisher(verdict.replay, still) < SIGNIFICANCE;
    verdict.to_blame = !still.failed && (shown || (seen->log.facts & FACT_TIME_RAN_OUT));
    if (verdict.to_blame && shown)
        verdict.unbearable = shortest_failing_stall(source, running, doubt->max_stall, seen->stall);
    return verdict;
}

struct stall_verdict stall_judge(const struct trial_source *source, const struct stall_case *doubt)
{
    struct sought sought = {0};
    sought_add(&sought, doubt->outcome->failures);
    struct plan unpoisoned = doubt->outcome->trial.plan; /* it borrows the pauses */
    unpoisoned.poison = false;
    struct stall_verdict verdict = judge(source, doubt, &sought, &unpoisoned);
    sought_release(&sought);
    return verdict;
}

bool stall_blames_tracing(const struct trial_source *source, const struct outcome *outcome)
{
    struct sought sought = {0};
    sought_add(&sought, outcome->failures);
    struct question paused = {.plan = &outcome->trial.plan, .sought = &sought, .failures = 1};
    /* One at a time, or they would slow each other down too. */
    struct question traced = {
        .plan = &(struct plan){0}, .sought = &sought, .traced = true, .jobs = 1, .passes = 1};
    struct tally without = ask(source, paused, DECIDING_TRIALS);
    struct tally with = without.failed ? (struct tally){0} : ask(source, traced, DECIDING_TRIALS);
    sought_release(&sought);
    return with.failed == with.trials && statistics_fisher(with, without) < SIGNIFICANCE;
}
