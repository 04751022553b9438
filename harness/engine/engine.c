/* The engine's life, and that of the session for each cell. */
#include "harness/engine/session.h"

#include "harness/common/clock.h"
#include "harness/common/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Spoiled trials use up no budget of trials, so something else must end a run of them. */
enum { MOST_SPOILED = 200 };

static void report_progress(void *context)
{
    const struct engine *engine = context;
    const struct session *session = engine->current;
    if (!session || !engine->options.on_progress)
        return;
    struct progress progress = {
        .cell = session->cell,
        .activity = session->activity,
        .trials = session->result->trials,
        .failed = session->result->failed,
        .activity_trials = session->runner.finished - session->activity_began,
        .seconds = clock_seconds() - session->began,
    };
    engine->options.on_progress(&progress, engine->options.context);
}

struct engine *engine_open(const struct engine_options *options, struct error *error)
{
    struct engine *engine = allocate(sizeof *engine);
    engine->options = *options;
    engine->supervisor = supervisor_open(report_progress, engine, error);
    if (engine->supervisor)
        return engine;
    free(engine);
    return NULL;
}

void engine_close(struct engine *engine)
{
    supervisor_close(engine->supervisor);
    strings_free(engine->builds);
    free(engine);
}

int engine_interruption(const struct engine *engine)
{
    return supervisor_interruption(engine->supervisor);
}

bool session_open(struct session *session, struct engine *engine, const struct cell *cell,
                  struct cell_result *result)
{
    *result = (struct cell_result){.scenario = string_copy(cell->scenario),
                                   .variant = string_copy(cell->variant),
                                   .placement = string_copy(placement_names[cell->placement]),
                                   .threads = cell->threads,
                                   .command = strings_copy(cell->workload.command),
                                   .first_failure_seconds = -1};
    *session = (struct session){
        .engine = engine, .cell = cell, .result = result, .began = clock_seconds()};
    session_set_activity(session, "preparing");
    if (!session_prepare(session)) {
        engine->current = NULL;
        return false;
    }
    const struct engine_options *options = &engine->options;
    runner_init(&session->runner, engine->supervisor, options->topology, cell, options->jobs);
    session->search = search_open(&session->runner, options->seed);
    session->began = clock_seconds();
    session_set_activity(session, "searching");
    return true;
}

static void note_what_was_not_done(struct session *session)
{
    struct runner *runner = &session->runner;
    bool perturbing = session->cell->perturb != PERTURB_NONE;
    bool placing = session->cell->placement != PLACEMENT_FREE;
    if (!(runner->facts & FACT_LOADED) && (perturbing || placing))
        runner_note(runner, "only repeated, neither perturbed nor pinned: jostle's runtime did "
                            "not load, as with a static, setuid or 32-bit program");
    else if ((runner->facts & FACT_OUT_OF_REACH) && (perturbing || placing))
        runner_note(runner, "a program that it starts is neither perturbed nor pinned: it runs "
                            "as another user, or without LD_PRELOAD and " ARENA_VARIABLE);
    else if (!(runner->facts & FACT_THREADS) && perturbing)
        runner_note(runner, "no threads were started, unless in a static program");
    if ((runner->facts & FACT_CONFINED) && perturbing)
        runner_note(runner, "a process was not paused once it had confined itself with seccomp");
    if (runner->facts & FACT_CANNOT_PATCH)
        runner_note(runner, "paused only at calls: this system does not let code be patched");
    if (runner->facts & FACT_WAITS_HIDDEN)
        runner_note(runner, "a deadlock shows only as a timeout: reading what threads wait for "
                            "is denied, as ptrace is");
    if (session->filtered) {
        AUTO_FREE char *note = string_format(
            "failed trials that `failure` or `ignore` left out: %ld", session->filtered);
        runner_note(runner, note);
    }
    if (search_missed_focus(session->search))
        runner_note(runner, "the focus matches none of the code that ran");
}

static void give_verdict(struct session *session)
{
    struct cell_result *result = session->result;
    const struct expectation *expect = &session->cell->expect;
    bool unexpected = false, met = false;
    EACH (finding, result->findings) {
        met |= expectation_is_met(expect, finding);
        unexpected |= !expectation_is_met(expect, finding) && !expectation_is_open(expect, finding);
    }
    if (unexpected || (result->findings && !met)) {
        /* A failure that was seen stands, whatever went wrong afterwards. */
        result->verdict = VERDICT_FAIL;
        if (expect->fails && !result->reason)
            result->reason = string_copy("it failed, but not in the way expected");
    } else if (result->verdict == VERDICT_ERROR) {
        return;
    } else if (result->findings) {
        result->verdict = VERDICT_REPRODUCED;
    } else if (runner_interrupted(&session->runner) && (expect->fails || !result->trials)) {
        result->verdict = VERDICT_SKIP;
        result->reason = string_copy("interrupted");
    } else {
        result->verdict = expect->fails ? VERDICT_MISSED : VERDICT_PASS;
    }
}

void session_close(struct session *session)
{
    struct cell_result *result = session->result;
    if (!result->seconds)
        result->seconds = session_seconds(session);
    if (result->trials && result->verdict != VERDICT_ERROR)
        note_what_was_not_done(session);
    give_verdict(session);
    EACH (note, session->runner.notes)
        arrput(result->notes, string_copy(*note));
    EACH (known, session->known) {
        arrfree(known->cause_keys);
        plan_release(&known->plan);
    }
    EACH (outcome, session->pending)
        outcome_release(outcome);
    arrfree(session->known);
    arrfree(session->pending);
    hmfree(session->recognised);
    search_close(session->search);
    runner_release(&session->runner);
    session->engine->current = NULL;
}

void session_set_activity(struct session *session, const char *activity)
{
    session->engine->current = session;
    session->activity = activity;
    session->activity_began = session->runner.finished;
}

double session_seconds(const struct session *session)
{
    return clock_seconds() - session->began - session->seconds_aside;
}

void session_fail(struct session *session, const char *output, const char *format, ...)
{
    struct cell_result *result = session->result;
    if (result->verdict == VERDICT_ERROR)
        return;
    struct error reason;
    va_list values;
    va_start(values, format);
    vsnprintf(reason.text, sizeof reason.text, format, values);
    va_end(values);
    result->verdict = VERDICT_ERROR;
    result->reason = string_copy(reason.text);
    result->output = output && *output ? string_copy(output) : NULL;
}

bool session_count(struct session *session, const struct outcome *outcome)
{
    struct cell_result *result = session->result;
    if (outcome->trouble) {
        session_fail(session, outcome->output, "%s", outcome->trouble);
        return false;
    }
    session->spoiled_in_a_row = outcome->spoiled ? session->spoiled_in_a_row + 1 : 0;
    if (session->spoiled_in_a_row == MOST_SPOILED)
        session_fail(session, NULL, "every trial dies at one of jostle's breakpoints");
    if (outcome->spoiled)
        return session->spoiled_in_a_row < MOST_SPOILED;
    result->trials++;
    session->filtered += outcome->filtered;
    result->perturbed += outcome->perturbed;
    result->failed += outcome->kind != FAILURE_NONE;
    if (outcome->kind && !result->first_failure_trial) {
        result->first_failure_trial = result->trials;
        result->first_failure_seconds = session_seconds(session);
    }
    return true;
}
