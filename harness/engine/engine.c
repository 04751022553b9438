/* The engine's life, and that of the session for each cell. */
#include "harness/engine/session.h"

#include "harness/common/clock.h"
#include "harness/common/memory.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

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
        .sweep = engine->sweep,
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
    for (long i = 0; i < hmlen(engine->aliases); i++)
        free(engine->aliases[i].id);
    hmfree(engine->aliases);
    free(engine);
}

int engine_interruption(const struct engine *engine)
{
    return supervisor_interruption(engine->supervisor);
}

struct cell_result cell_result_begin(const struct cell *cell)
{
    return (struct cell_result){.scenario = string_copy(cell->scenario),
                                .variant = string_copy(cell->variant),
                                .test = string_copy(cell->test),
                                .placement = string_copy(placement_names[cell->placement]),
                                .threads = cell->threads,
                                .command = strings_copy(cell->workload.command),
                                .first_failure_seconds = -1,
                                .build = string_copy(cell->past.build),
                                .ledger = string_copy(cell->past.ledger),
                                .perturbed_before = cell->past.perturbed};
}

struct cell_result cell_result_interrupted(const struct cell *cell)
{
    struct cell_result result = cell_result_begin(cell);
    result.verdict = VERDICT_SKIP;
    result.reason = string_copy("the run was interrupted before this cell");
    return result;
}

bool session_open(struct session *session, struct engine *engine, const struct cell *cell,
                  struct cell_result *result)
{
    *result = cell_result_begin(cell);
    *session = (struct session){.engine = engine,
                                .cell = cell,
                                .result = result,
                                .began = clock_seconds(),
                                .deadline = INFINITY};
    session_set_activity(session, "preparing");
    if (!session_prepare(session)) {
        engine->current = NULL;
        return false;
    }
    const struct engine_options *options = &engine->options;
    runner_init(&session->runner, engine->supervisor, options->topology, cell, options->out);
    session->source = session_source(session);
    session->search = search_open(&session->runner.program, cell, options->seed);
    session->began = clock_seconds();
    session_set_activity(session, "searching");
    return true;
}

void session_rest(struct session *session)
{
    session->resting_since = clock_seconds();
    runner_close_workers(&session->runner);
    search_rest(session->search);
    program_rest(&session->runner.program);
}

void session_wake(struct session *session)
{
    session->began += clock_seconds() - session->resting_since;
    program_wake(&session->runner.program);
    search_wake(session->search);
}

void session_take_census(struct session *session)
{
    const struct cell_result *result = session->result;
    struct coverage_record *coverage = &session->coverage;
    if (result->verdict != VERDICT_PASS || verdict_is_decided(result, session->cell) ||
        coverage->obstacle || !coverage_needs_census(coverage, session->cell))
        return;
    session_set_activity(session, "counting threads");
    struct census census = runner_take_census(&session->runner);
    coverage_take_census(coverage, &census);
    session_stop(session);
}

void session_conclude(struct session *session)
{
    struct cell_result *result = session->result;
    struct runner *runner = &session->runner;
    struct coverage_record *coverage = &session->coverage;
    if (!result->seconds)
        result->seconds = session_seconds(session);
    session_stop(session);
    session_take_pending(session);
    session_conclude_races(session);
    session_take_census(session);
    runner_clear_up(runner);
    search_report(session->search, coverage);
    free(result->ledger);
    result->ledger = search_write_ledger(session->search);
    verdict_give(result, session->cell, coverage, runner_interrupted(runner));
    if (result->trials && result->verdict != VERDICT_ERROR)
        coverage_report(coverage, session->cell, result);
    EACH (note, runner->notes)
        arrput(result->notes, string_copy(*note));
}

void session_close(struct session *session)
{
    EACH (known, session->known)
        known_failure_release(known);
    arrfree(session->known);
    arrfree(session->pending);
    hmfree(session->recognised);
    hmfree(session->warned);
    races_release(&session->races);
    sought_release(&session->asked);
    free(session->asked_id);
    coverage_release(&session->coverage);
    search_close(session->search);
    runner_release(&session->runner);
    if (session->engine->current == session)
        session->engine->current = NULL;
}

void session_set_activity(struct session *session, const char *activity)
{
    session->engine->current = session;
    session->activity = activity;
    session->activity_began = session->runner.finished;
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
    free(result->reason);
    result->reason = string_copy(reason.text);
    result->output = output && *output ? string_copy(output) : NULL;
}
