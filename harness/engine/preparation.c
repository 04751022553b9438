/* What comes before a cell's first trial: its placement, its requirements and its build step. */
#include "harness/engine/session.h"

#include "harness/common/files.h"
#include "harness/common/memory.h"
#include "harness/common/text.h"
#include "harness/supervise/topology.h"

#include <unistd.h>

static const double PROBE_TIMEOUT = 60, BUILD_TIMEOUT = 3600;

/* True if it exits 0. Its output is the caller's to free. */
static bool run_step(struct session *session, char **command, double timeout, char **output)
{
    struct supervisor *supervisor = session->engine->supervisor;
    const struct workload *own = &session->cell->workload;
    struct workload step = {.command = command, .env = own->env, .directory = own->directory};
    struct error error;
    struct worker *worker = worker_open(supervisor, &step, false, NULL, NULL, &error);
    if (!worker) {
        *output = string_copy(error.text);
        return false;
    }
    bool ok = worker_run(supervisor, worker, timeout);
    *output = string_copy(worker->busy ? NULL : worker->capture->output);
    if (!worker->busy && worker->reply.ending == ENDED_UNLAUNCHED)
        arrput(session->result->notes, string_copy(*output));
    worker_close(worker);
    return ok;
}

static bool skip(struct session *session, const char *reason)
{
    session->result->verdict = VERDICT_SKIP;
    session->result->reason =
        string_copy(engine_interruption(session->engine) ? "interrupted" : reason);
    return false;
}

static bool holds(struct session *session, const struct requirement *requirement)
{
    if (requirement->file)
        return access(requirement->file, F_OK) == 0;
    struct error unused;
    AUTO_FREE char *found = NULL;
    if (requirement->program)
        return (found = program_locate(requirement->program, getenv("PATH"), &unused));
    return run_step(session, requirement->probe, PROBE_TIMEOUT, &found);
}

static bool build(struct session *session)
{
    const struct cell *cell = session->cell;
    AUTO_FREE char *command = text_quote_command(cell->build);
    AUTO_FREE char *variables = text_quote_command(cell->workload.env);
    AUTO_FREE char *step =
        string_format("%s\n%s\n%s", cell->workload.directory, variables, command);
    EACH (done, session->engine->builds)
        if (string_equal(*done, step))
            return true;
    AUTO_FREE char *output = NULL;
    session_set_activity(session, "building");
    if (run_step(session, cell->build, BUILD_TIMEOUT, &output)) {
        arrput(session->engine->builds, string_copy(step));
        return true;
    }
    if (engine_interruption(session->engine))
        return skip(session, NULL);
    session_fail(session, output, "the build step failed: %s", command);
    return false;
}

bool session_prepare(struct session *session)
{
    const struct cell *cell = session->cell;
    struct error reason;
    int *cpus = NULL;
    bool possible =
        topology_place(session->engine->options.topology, cell->placement, 0, &cpus, &reason);
    arrfree(cpus);
    if (!possible)
        return skip(session, reason.text);
    EACH (requirement, cell->requirements)
        if (!holds(session, requirement))
            return skip(session, requirement->reason);
    return !cell->build || build(session);
}
