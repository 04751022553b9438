#include "harness/engine/session.h"

#include "harness/common/clock.h"
#include "harness/common/memory.h"

#include <math.h>

static bool wants_more(const struct repetition *repetition, struct tally tally, long started)
{
    return started < repetition->trials &&
           (!repetition->failures || tally.failed < repetition->failures) &&
           (!repetition->passes || tally.trials - tally.failed < repetition->passes) &&
           (!repetition->futile || tally.failed || tally.trials < repetition->futile) &&
           (!started || !repetition->deadline || clock_seconds() < repetition->deadline);
}

static struct trial next_trial(struct session *session, const struct repetition *repetition,
                               long started)
{
    struct trial trial = !repetition->plan || (repetition->mixed && started % 2)
                             ? search_next(session->search)
                             : (struct trial){.plan = plan_copy(repetition->plan)};
    trial.fresh |= repetition->fresh;
    trial.timeout = repetition->timeout;
    return trial;
}

struct tally session_repeat(struct session *session, const struct repetition *repetition)
{
    struct runner *runner = &session->runner;
    struct tally tally = {0};
    struct outcome outcome;
    for (long started = 0;;) {
        int jobs = repetition->jobs ?: runner->facts & FACT_SHARED_NAMES ? 1 : runner->jobs;
        jobs = jobs < runner->jobs ? jobs : runner->jobs;
        while (runner_busy(runner) < jobs && wants_more(repetition, tally, started) &&
               !runner_interrupted(runner))
            runner_start(runner, next_trial(session, repetition, started++));
        if (!runner_next(runner, INFINITY, &outcome))
            return tally;
        search_learn(session->search, &outcome);
        if (outcome.trouble)
            session_fail(session, outcome.output, "%s", outcome.trouble);
        bool failed = outcome.kind &&
                      (!repetition->counts || repetition->counts(&outcome, repetition->context));
        tally.trials += !outcome.spoiled && !outcome.trouble;
        tally.failed += failed;
        for (int i = 0; repetition->fired && i < arrlen(outcome.trial.plan.pauses); i++)
            repetition->fired[i] += log_fired(&outcome.log, i);
        if (failed && repetition->example && !repetition->example->kind)
            *repetition->example = outcome;
        else
            outcome_release(&outcome);
    }
}

double session_short_timeout(const struct session *session, const struct outcome *outcome)
{
    double brief = 0.2 + 10 * session->runner.usual_seconds;
    bool usable = outcome->kind == FAILURE_TIMEOUT && session->runner.usual_seconds > 0;
    return usable && brief < outcome->reply.seconds / 2 ? brief : 0;
}
