#include "harness/supervise/chore.h"

#include "harness/common/clock.h"
#include "harness/common/files.h"
#include "harness/common/memory.h"
#include "harness/common/text.h"

#include <math.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const double PROBE_TIMEOUT = 60, KEEPER_POLL_SECONDS = 0.005, KEEPER_LIFE = 366 * 86400.0;

/* Shell lines that take a file as $0 and the chore's command as their arguments. */
#define SAVING_LINE "exec \"$@\" >\"$0\""
#define KEEPING_LINE "\"$@\" || exit; : >\"$0\"; exec sleep infinity"

/* The command runs under `line` if that is set. */
static struct worker *start(struct supervisor *supervisor, struct workload workload,
                            const char *line, const char *file, double timeout, struct error *error)
{
    char **wrapped = line ? command_for_shell(line) : NULL;
    if (line) {
        arrput(wrapped, string_copy(file));
        EACH (word, workload.command)
            arrput(wrapped, string_copy(*word));
        workload.command = wrapped;
    }
    struct worker *worker = worker_open(supervisor, &workload, false, NULL, NULL, error);
    strings_free(wrapped);
    if (worker)
        worker_start(worker, &(struct request){.timeout = timeout});
    return worker;
}

static struct chore_end unlaunched(const struct error *error)
{
    return (struct chore_end){
        .ending = ENDED_UNLAUNCHED, .how = {"could not start"}, .output = string_copy(error->text)};
}

/* Ends the chore if it still runs, which takes `why` to explain, and closes the worker. */
static struct chore_end finish(struct supervisor *supervisor, struct worker *worker,
                               const struct chore *chore, const char *why)
{
    worker_cancel(worker, false);
    while (worker->busy)
        supervisor_wait(supervisor, INFINITY);
    const struct reply *reply = &worker->reply;
    struct chore_end end = {.ok = reply->ending == ENDED_EXITED && reply->code == 0,
                            .ending = reply->ending,
                            .output = string_copy(worker->capture->output)};
    if (reply->ending == ENDED_EXITED)
        fail(&end.how, "exited with status %d", reply->code);
    else if (reply->ending == ENDED_SIGNALLED)
        fail(&end.how, "died of SIG%s", sigabbrev_np(reply->code) ?: "RT");
    else if (reply->ending == ENDED_DEADLOCKED)
        fail(&end.how, "deadlocked");
    else if (reply->ending == ENDED_UNLAUNCHED)
        fail(&end.how, "could not start");
    else if (reply->ending == ENDED_CANCELLED && why)
        fail(&end.how, "%s", why);
    else
        fail(&end.how, "did not end within %g s", chore->timeout);
    worker_close(worker);
    return end;
}

static bool has_saved_too_much(const struct chore *chore)
{
    struct stat status;
    return chore->save_to && stat(chore->save_to, &status) == 0 &&
           status.st_size > CHORE_MAX_SAVED_BYTES;
}

struct chore_end chore_run(struct supervisor *supervisor, const struct chore *chore)
{
    struct error error;
    struct worker *worker = start(supervisor, chore->workload, chore->save_to ? SAVING_LINE : NULL,
                                  chore->save_to, chore->timeout, &error);
    if (!worker)
        return unlaunched(&error);
    while (worker->busy) {
        if (!chore->must_finish && supervisor_interruption(supervisor))
            return finish(supervisor, worker, chore, "was interrupted");
        if (has_saved_too_much(chore)) {
            fail(&error, "printed more than the limit of %d MB", CHORE_MAX_SAVED_BYTES >> 20);
            return finish(supervisor, worker, chore, error.text);
        }
        supervisor_wait(supervisor, INFINITY);
    }
    return finish(supervisor, worker, chore, NULL);
}

/*
 * A guardian kills what is left when its command ends. So the command does not end: it creates a
 * file to say that the chore succeeded, and sleeps.
 */
struct chore_end chore_run_and_keep(struct supervisor *supervisor, const struct chore *chore,
                                    struct worker **keeper)
{
    struct error error;
    AUTO_FREE char *folder = supervisor_make_scratch(&error);
    *keeper = NULL;
    if (!folder)
        return unlaunched(&error);
    AUTO_FREE char *sign = path_join(folder, "succeeded");
    struct worker *worker =
        start(supervisor, chore->workload, KEEPING_LINE, sign, KEEPER_LIFE, &error);
    double deadline = clock_seconds() + chore->timeout;
    while (worker && worker->busy && !*keeper && clock_seconds() < deadline &&
           !supervisor_interruption(supervisor)) {
        supervisor_wait(supervisor, clock_seconds() + KEEPER_POLL_SECONDS);
        *keeper = access(sign, F_OK) == 0 ? worker : NULL;
    }
    folder_remove(folder);
    if (*keeper)
        return (struct chore_end){.ok = true};
    const char *why = supervisor_interruption(supervisor) ? "was interrupted" : NULL;
    return worker ? finish(supervisor, worker, chore, why) : unlaunched(&error);
}

static struct chore_end run_for_cell(struct supervisor *supervisor, const struct cell *cell,
                                     char **command, double timeout)
{
    struct workload workload = {
        .command = command, .env = cell->workload.env, .directory = cell->workload.directory};
    return chore_run(supervisor, &(struct chore){.workload = workload, .timeout = timeout});
}

static bool holds(struct supervisor *supervisor, const struct cell *cell,
                  const struct requirement *requirement, char ***notes)
{
    if (requirement->file)
        return access(requirement->file, F_OK) == 0;
    if (requirement->program) {
        struct error unused;
        AUTO_FREE char *found = program_locate(requirement->program, getenv("PATH"), &unused);
        return found;
    }
    struct chore_end end = run_for_cell(supervisor, cell, requirement->probe, PROBE_TIMEOUT);
    if (end.ending == ENDED_UNLAUNCHED)
        arrput(*notes, string_copy(end.output));
    free(end.output);
    return end.ok;
}

const char *chore_find_lack(struct supervisor *supervisor, const struct cell *cell, char ***notes)
{
    EACH (requirement, cell->requirements)
        if (!holds(supervisor, cell, requirement, notes))
            return requirement->reason;
    return NULL;
}

bool chore_build(struct supervisor *supervisor, const struct cell *cell, char ***done,
                 char **output, struct error *error)
{
    AUTO_FREE char *key = cell_build_key(cell);
    if (!key)
        return true;
    EACH (earlier, *done)
        if (string_equal(*earlier, key))
            return true;
    struct chore_end end = run_for_cell(supervisor, cell, cell->build, CHORE_BUILD_TIMEOUT);
    if (!end.ok) {
        AUTO_FREE char *command = text_quote_command(cell->build);
        *output = end.output;
        return fail(error, "the build step failed: %s", command);
    }
    free(end.output);
    arrput(*done, string_copy(key));
    return true;
}
