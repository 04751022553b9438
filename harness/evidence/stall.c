#include "harness/evidence/stall.h"

#include "harness/evidence/statistics.h"

/*
 * Four failures in four trials, against none in four, is the smallest sample with a p below 0.05.
 * Four halvings of the usual 200 ms between max_stall and the pause budget leave 12 ms.
 */
enum { DECIDING_TRIALS = 4, RECHECKS = 2, MOST_TRIALS = 16, HALVINGS = 4 };
static const double SIGNIFICANCE = 0.05;

bool stall_is_suspect(const struct outcome *outcome, double max_stall)
{
    const struct identity *failure = outcome->failures;
    return outcome->stall > max_stall && !failure->memory_error &&
           (failure->kind == FAILURE_EXIT || failure->kind == FAILURE_CRASH);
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

/* Asks until there are enough failures or trials, or the deadline comes. The first few trials
 * always run. */
static struct tally ask(const struct trial_source *source, struct question question, long trials)
{
    double deadline = question.deadline;
    question.deadline = 0;
    question.trials = trials < DECIDING_TRIALS ? trials : DECIDING_TRIALS;
    struct tally tally = estimate(source, &question);
    question.deadline = deadline;
    question.trials = trials - question.trials;
    question.failures -= tally.failed;
    if (question.failures > 0 && source->now(source->context) < deadline)
        tally_add(&tally, estimate(source, &question));
    return tally;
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
