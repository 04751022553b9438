#include "harness/supervise/slurm.h"

#include "harness/common/memory.h"
#include "harness/common/names.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* Without the variables that would hide our job from squeue and scancel, or make sbatch block. */
static char **client_environment(void)
{
    char **kept = NULL;
    for (char **entry = environ; *entry; entry++)
        if (strncmp(*entry, "SQUEUE_", 7) != 0 && strncmp(*entry, "SCANCEL_", 8) != 0 &&
            strncmp(*entry, "SBATCH_WAIT=", 12) != 0)
            arrput(kept, *entry);
    arrput(kept, NULL);
    return kept;
}

/* In a session of its own: were Ctrl-C to end sbatch, a job could start whose id we never learn. */
static int spawn_client(pid_t *pid, const char *const *words, int output)
{
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_t actions;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
    char **environment = client_environment();
    int problem =
        posix_spawnp(pid, words[0], &actions, &attributes, (char *const *)words, environment);
    arrfree(environment);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return problem;
}

/* All that a client printed, for the caller to free. If it failed, that is in the error instead. */
static char *run_client(const char *const *words, struct error *error)
{
    int ends[2], status = 0;
    if (pipe2(ends, O_CLOEXEC) != 0) {
        fail(error, "cannot run %s: %s", words[0], strerror(errno));
        return NULL;
    }
    pid_t pid;
    int problem = spawn_client(&pid, words, ends[1]);
    close(ends[1]);
    char *bytes = NULL, chunk[4096];
    for (ssize_t got; (got = TEMP_FAILURE_RETRY(read(ends[0], chunk, sizeof chunk))) > 0;)
        memcpy(arraddnptr(bytes, got), chunk, got);
    close(ends[0]);
    while (arrlen(bytes) && arrlast(bytes) == '\n')
        (void)arrpop(bytes);
    arrput(bytes, 0);
    if (problem)
        fail(error, "cannot run Slurm's %s: %s", words[0], strerror(problem));
    else if (TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) == pid && status)
        fail(error, "%s failed: %s", words[0], bytes);
    char *output = problem || status ? NULL : string_copy(bytes);
    arrfree(bytes);
    return output;
}

/* sbatch prints ID or ID;CLUSTER, perhaps among warnings and a site's own messages. */
static bool find_job(struct slurm_array *array, const char *output)
{
    AUTO_FREE char *lines = string_copy(output);
    for (char *rest = lines, *line; (line = strsep(&rest, "\n"));) {
        const char *id = strsep(&line, ";");
        if (*id && !id[strspn(id, "0123456789")]) {
            array->id = string_copy(id);
            array->cluster = line ? string_format("--clusters=%s", line) : NULL;
            return true;
        }
    }
    return false;
}

bool slurm_submit(struct slurm_array *array, const char *script, const char *folder, int count,
                  char *const *options, struct error *error)
{
    *array = (struct slurm_array){0};
    if (strchr(folder, '\\')) /* it switches off the patterns in a log's name */
        return fail(error, "Slurm cannot write logs to %s, which has a backslash; change --out",
                    folder);
    AUTO_FREE char *logs = string_copy("--output=");
    for (const char *at = folder; *at; at++)
        string_append(&logs, "%c%s", *at, *at == '%' ? "%" : "");
    string_append(&logs, "/%%a.log");
    AUTO_FREE char *range = string_format("--array=1-%d", count);
    const char *ours[] = {"sbatch", "--parsable", range, logs};
    const char **words = NULL;
    memcpy(arraddnptr(words, COUNT_OF(ours)), ours, sizeof ours);
    EACH (option, options)
        arrput(words, *option);
    arrput(words, script);
    arrput(words, NULL);
    AUTO_FREE char *output = run_client(words, error);
    arrfree(words);
    for (int i = 0; i < count; i++)
        arrput(array->tasks, (struct slurm_task){0});
    return output && (find_job(array, output) || fail(error, "sbatch started no job: %s", output));
}

static void note_task(struct slurm_array *array, char *line)
{
    static const char *const final_states[] = {
        "BOOT_FAIL", "CANCELLED", "COMPLETED",     "DEADLINE", "FAILED", "NODE_FAIL",
        "PREEMPTED", "REVOKED",   "OUT_OF_MEMORY", "TIMEOUT",  NULL};
    long number = strtol(strsep(&line, " "), NULL, 10);
    const char *state = strsep(&line, " ");
    if (number < 1 || number > arrlen(array->tasks) || !state)
        return;
    struct slurm_task *task = &array->tasks[number - 1];
    free(task->state);
    task->state = string_copy(state);
    task->running = !strcmp(state, "RUNNING");
    task->ended = names_find(final_states, state) >= 0;
    if (line && *line) {
        free(task->node);
        task->node = string_copy(line);
    }
}

bool slurm_refresh(struct slurm_array *array, struct error *error)
{
    struct error problem = {0};
    AUTO_FREE char *output =
        run_client((const char *[]){"squeue", "--noheader", "--all", "--array", "--states=all",
                                    "--format=%K %T %N", "--jobs", array->id, array->cluster, NULL},
                   &problem);
    /* Some minutes after its end, the controller forgets a task, and at last the whole job. */
    if (!output && !strstr(problem.text, "Invalid job id"))
        return fail(error, "%s", problem.text);
    EACH (task, array->tasks) {
        task->running = false;
        task->ended = true;
    }
    for (char *rest = output, *line; (line = strsep(&rest, "\n"));)
        note_task(array, line);
    array->running = array->ended = 0;
    EACH (task, array->tasks) {
        array->running += task->running;
        array->ended += task->ended;
    }
    return true;
}

void slurm_interrupt(const struct slurm_array *array)
{
    struct error ignored; /* slurm_cancel follows for whatever is left */
    free(run_client((const char *[]){"scancel", "--state=PENDING", array->id, array->cluster, NULL},
                    &ignored));
    free(run_client((const char *[]){"scancel", "--state=RUNNING", "--batch", "--signal=TERM",
                                     array->id, array->cluster, NULL},
                    &ignored));
}

bool slurm_cancel(const struct slurm_array *array, struct error *error)
{
    AUTO_FREE char *output =
        run_client((const char *[]){"scancel", array->id, array->cluster, NULL}, error);
    return output;
}

void slurm_release(struct slurm_array *array)
{
    EACH (task, array->tasks) {
        free(task->state);
        free(task->node);
    }
    arrfree(array->tasks);
    free(array->id);
    free(array->cluster);
}
