/* The search loop. */
#include "harness/engine/session.h"

#include "harness/common/memory.h"

static struct trial next_trial(struct session *session)
{
    if (session->replayed)
        return (struct trial){.plan = plan_copy(session->replayed), .fresh = true};
    return search_next(session->search, runner_pace(&session->runner));
}

static bool is_decided(const struct session *session)
{
    if (!session->wants_only_asked)
        return verdict_is_decided(session->result, session->cell);
    for (long i = 0; i < arrlen(session->known); i++)
        if (session_finding_is_asked(session, i))
            return true;
    return false;
}

void session_search(struct session *session, struct budget budget, bool keep_going)
{
    struct runner *runner = &session->runner;
    struct cell_result *result = session->result;
    session->keep_going = keep_going;
    session_set_activity(session, session->replayed ? "replaying" : "searching");
    while (result->verdict != VERDICT_ERROR && !runner_interrupted(runner) &&
           (keep_going || !is_decided(session))) {
        while (runner_busy(runner) < (search_wants_one_trial(session->search) ? 1 : runner->jobs) &&
               budget_allows_trial(session, budget))
            runner_start(runner, next_trial(session));
        if (!runner_busy(runner))
            break;
        struct outcome outcome;
        if (session_await(session, budget, &outcome))
            session_count(session, &outcome);
        session_take_pending(session);
        session_warn_of_races_if_due(session);
    }
    result->seconds = session_seconds(session);
    session->keep_going = false;
    if (!runner_interrupted(runner))
        session_settle(session, false);
    if (session->sharing) /* a sweep may have no time left when the cell is concluded */
        session_warn_of_races(session);
}

void engine_hunt(struct engine *engine, const struct cell *cell, struct cell_result *result)
{
    struct session session;
    if (!session_open(&session, engine, cell, result))
        return;
    if (session_begin(&session)) {
        session_run_stored_recipes(&session);
        session_search(&session, budget_of(cell), engine->options.keep_going);
    }
    session_conclude(&session);
    session_close(&session);
}
