/* What comes before a cell's first trial: its placement, requirements, build step and fixtures. */
#include "harness/engine/session.h"

#include "harness/common/memory.h"
#include "harness/supervise/chore.h"
#include "harness/supervise/topology.h"

static bool skip(struct session *session, const char *reason)
{
    session->result->verdict = VERDICT_SKIP;
    session->result->reason =
        string_copy(engine_interruption(session->engine) ? "interrupted" : reason);
    return false;
}

static bool build_and_set_up(struct session *session)
{
    struct engine *engine = session->engine;
    const struct cell *cell = session->cell;
    struct error error;
    AUTO_FREE char *output = NULL;
    if (cell->build || cell->setups)
        session_set_activity(session, cell->build ? "building" : "setting up");
    if (chore_build(engine->supervisor, cell, &engine->builds, &output, &error) &&
        fixtures_set_up(&engine->fixtures, engine->supervisor, cell, &output, &error))
        return true;
    if (engine_interruption(engine))
        return skip(session, NULL);
    session_fail(session, output, "%s", error.text);
    return false;
}

bool session_prepare(struct session *session)
{
    const struct cell *cell = session->cell;
    if (cell->skip_reason)
        return skip(session, cell->skip_reason);
    if (cell->error_reason) {
        session_fail(session, cell->error_output, "%s", cell->error_reason);
        return false;
    }
    struct error reason;
    int *cpus = NULL;
    bool possible =
        topology_place(session->engine->options.topology, cell->placement, 0, &cpus, &reason);
    arrfree(cpus);
    if (!possible)
        return skip(session, reason.text);
    const char *lack = chore_find_lack(session->engine->supervisor, cell, &session->result->notes);
    return lack ? skip(session, lack) : build_and_set_up(session);
}

void engine_clean_up(struct engine *engine, char ***problems)
{
    fixtures_clean_up(&engine->fixtures, engine->supervisor, problems);
}
