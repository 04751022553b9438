/* The way of every trial through a session: started, identified, learnt from and counted. */
#include "harness/engine/session.h"

#include "harness/common/clock.h"
#include "harness/common/memory.h"

#include <math.h>

/* Spoiled trials use up no budget of trials, so something else must end a run of them. */
enum { MOST_SPOILED = 200 };

bool session_next(struct session *session, double deadline, struct outcome *outcome)
{
    struct runner *runner = &session->runner;
    if (!runner_next(runner, deadline, outcome))
        return false;
    explain_identify(&runner->program, outcome);
    coverage_note(&session->coverage, outcome);
    search_learn(session->search, outcome, runner_pace(runner));
    if (outcome->trouble && !runner_interrupted(runner))
        session_fail(session, outcome->output, "%s", outcome->trouble);
    return true;
}

bool session_run(struct session *session, struct trial trial, struct outcome *outcome)
{
    if (runner_interrupted(&session->runner)) {
        plan_release(&trial.plan);
        return false;
    }
    runner_start(&session->runner, trial);
    return session_next(session, INFINITY, outcome);
}

static int source_width(void *context)
{
    const struct runner *runner = &((struct session *)context)->runner;
    return runner_interrupted(runner) ? 0 : runner->jobs;
}

static struct trial source_propose(void *context)
{
    struct session *session = context;
    return search_next(session->search, runner_pace(&session->runner));
}

static void source_trace(void *context, struct trial *trial)
{
    search_trace(((struct session *)context)->search, trial);
}

static void source_start(void *context, struct trial trial)
{
    runner_start(&((struct session *)context)->runner, trial);
}

static bool source_next(void *context, struct outcome *outcome)
{
    return session_next(context, INFINITY, outcome);
}

static double source_now(void *context)
{
    (void)context;
    return clock_seconds();
}

struct trial_source session_source(struct session *session)
{
    return (struct trial_source){session,      source_width, source_propose, source_trace,
                                 source_start, source_next,  source_now};
}

static void count(struct session *session, const struct outcome *outcome)
{
    struct cell_result *result = session->result;
    coverage_count(&session->coverage, outcome);
    session_note_collisions(session, outcome);
    result->trials++;
    result->perturbed += outcome->perturbed;
    result->failed += outcome->kind != FAILURE_NONE;
    if (outcome->kind && !result->first_failure_trial) {
        result->first_failure_trial = result->trials;
        result->first_failure_seconds =
            fmax(0, session_seconds(session) - (clock_seconds() - outcome->reply.ended_at));
    }
    for (int i = 0; session->replayed && i < arrlen(outcome->trial.plan.pauses); i++)
        session->fired[i] += log_fired(&outcome->log, i);
}

bool session_count(struct session *session, struct outcome *outcome)
{
    session->spoiled_in_a_row = outcome->spoiled ? session->spoiled_in_a_row + 1 : 0;
    if (session->spoiled_in_a_row == MOST_SPOILED)
        session_fail(session, NULL,
                     "every trial dies at one of jostle's probes, or in its runtime");
    if (!outcome->spoiled && !outcome->trouble)
        count(session, outcome);
    if (outcome->kind)
        arrput(session->pending, *outcome);
    else
        outcome_release(outcome);
    return session->result->verdict != VERDICT_ERROR;
}

void session_settle(struct session *session, bool goes_on)
{
    /* A trial that is killed could leave a shared file half written. */
    if (!goes_on && !session->runner.names.fixed)
        runner_stop(&session->runner, false);
    for (struct outcome outcome; session_next(session, INFINITY, &outcome);) {
        if (goes_on)
            session_count(session, &outcome);
        else
            outcome_release(&outcome);
    }
}

void session_stop(struct session *session)
{
    struct runner *runner = &session->runner;
    bool is_overdue =
        !session->result->findings && (!runner->finished || runner_is_overdue(runner));
    runner_stop(runner, is_overdue);
    struct outcome longest = {0};
    for (struct outcome outcome; session_next(session, INFINITY, &outcome);) {
        bool cancelled = outcome.reply.ending == ENDED_CANCELLED && !outcome.trial.census;
        if (cancelled && outcome.reply.seconds > longest.reply.seconds) {
            outcome_release(&longest);
            longest = outcome;
        } else if (cancelled || runner_interrupted(runner)) { /* which may have killed it */
            outcome_release(&outcome);
        } else {
            session_count(session, &outcome);
        }
    }
    if (is_overdue && longest.spoiled)
        session_warn_unfinished(session, &longest);
    outcome_release(&longest);
}

double session_short_timeout(const struct session *session, const struct outcome *outcome)
{
    double brief = 0.2 + 10 * session->runner.usual_seconds;
    bool usable = outcome->kind == FAILURE_TIMEOUT && session->runner.usual_seconds > 0;
    return usable && brief < outcome->reply.seconds / 2 ? brief : 0;
}
