/* The search loop, and the first trials, which tell a flaky command from a broken one. */
#include "harness/engine/session.h"

#include "harness/common/clock.h"
#include "harness/common/memory.h"

#include <math.h>

enum { BROKEN_AFTER = 20 };

static bool only_exited(const struct outcome *outcome)
{
    return outcome->kind == FAILURE_EXIT ||
           (outcome->filtered && outcome->reply.ending == ENDED_EXITED);
}

static bool is_the_failure_named(struct session *session, const struct outcome *outcome)
{
    const struct cell *cell = session->cell;
    struct expectation expect = cell->expect;
    if (outcome->filtered)
        return false;
    if (cell->failure || session->exit_is_named)
        return true;
    if (!expect.kind && !expect.exit_status && !expect.output)
        return false;
    expect.function = expect.diagnosis = NULL;
    struct finding finding = {0};
    explain_symptom(&session->runner.program, outcome, &finding);
    bool met = expectation_is_met(&expect, &finding);
    finding_release(&finding);
    return met;
}

static bool has_budget(const struct session *session, double seconds, long trials)
{
    return (!seconds || session_seconds(session) < seconds) &&
           (!trials || session->result->trials + runner_busy(&session->runner) < trials);
}

static void take_pending(struct session *session)
{
    while (arrlen(session->pending)) {
        struct outcome outcome = session->pending[0];
        arrdel(session->pending, 0);
        session_take_failure(session, &outcome);
        outcome_release(&outcome);
    }
}

/* False if the trial could not test. A failure is left pending. */
static bool take(struct session *session, struct outcome *outcome)
{
    bool tested = session_count(session, outcome);
    search_learn(session->search, outcome);
    for (int i = 0; session->replayed && i < arrlen(outcome->trial.plan.pauses); i++)
        session->fired[i] += log_fired(&outcome->log, i);
    if (outcome->kind)
        arrput(session->pending, *outcome);
    else
        outcome_release(outcome);
    return tested;
}

/* The search must hear of each trial that it proposed, or it would wait for a survey for ever. */
static void abandon(struct session *session)
{
    runner_cancel(&session->runner);
    for (struct outcome outcome; runner_next(&session->runner, INFINITY, &outcome);) {
        search_learn(session->search, &outcome);
        outcome_release(&outcome);
    }
}

void session_settle(struct session *session)
{
    struct outcome outcome;
    while (session->keep_going && runner_next(&session->runner, INFINITY, &outcome))
        take(session, &outcome);
    abandon(session);
}

bool session_begin(struct session *session)
{
    const struct cell *cell = session->cell;
    struct cell_result *result = session->result;
    struct trial plain = {.fresh = true, .orders = ORDER_MODULES};
    struct outcome outcome;
    while (runner_run(&session->runner, plain, &outcome)) {
        bool suspect = only_exited(&outcome) && !is_the_failure_named(session, &outcome);
        AUTO_FREE char *output = suspect ? string_copy(outcome.output) : NULL;
        int status = outcome.code;
        if (!take(session, &outcome) || !suspect)
            break;
        if (result->trials >= BROKEN_AFTER || !has_budget(session, cell->time, cell->trials)) {
            session_fail(session, output,
                         "not flaky but broken: it exited with status %d in every undisturbed "
                         "trial (%ld of %ld)",
                         status, result->trials, result->trials);
            result->first_failure_seconds = -1;
            result->first_failure_trial = 0;
            return false;
        }
    }
    take_pending(session);
    return result->verdict != VERDICT_ERROR && !runner_interrupted(&session->runner);
}

static struct trial next_trial(struct session *session)
{
    if (session->replayed)
        return (struct trial){.plan = plan_copy(session->replayed), .fresh = true};
    return search_next(session->search);
}

static bool is_decided(const struct session *session)
{
    EACH (finding, session->result->findings)
        if (!expectation_is_open(&session->cell->expect, finding))
            return true;
    return false;
}

void session_search(struct session *session, double seconds, long trials, bool keep_going)
{
    struct runner *runner = &session->runner;
    struct cell_result *result = session->result;
    session->keep_going = keep_going;
    session_set_activity(session, session->replayed ? "replaying" : "searching");
    /* Trials under way when the budget ends are waited for: one of them may be a hang. */
    while (result->verdict != VERDICT_ERROR && !runner_interrupted(runner) &&
           (keep_going || !is_decided(session))) {
        while (runner_busy(runner) < search_width(session->search) &&
               has_budget(session, seconds, trials))
            runner_start(runner, next_trial(session));
        if (!runner_busy(runner))
            break;
        bool narrowed = runner_busy(runner) < runner->jobs && has_budget(session, seconds, trials);
        struct outcome outcome;
        if (runner_next(runner, narrowed ? clock_seconds() + 5e-3 : INFINITY, &outcome))
            take(session, &outcome);
        take_pending(session);
    }
    result->seconds = session_seconds(session);
    if (!runner_interrupted(runner))
        abandon(session);
}

void engine_hunt(struct engine *engine, const struct cell *cell, struct cell_result *result)
{
    struct session session;
    if (!session_open(&session, engine, cell, result))
        return;
    if (session_begin(&session)) {
        session_run_stored_recipes(&session);
        session_search(&session, cell->time, cell->trials, engine->options.keep_going);
    }
    session_close(&session);
}
