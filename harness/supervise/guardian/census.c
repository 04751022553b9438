/*
 * Counting the threads and children of programs that the runtime cannot enter. A test that lasts a
 * millisecond cannot be sampled through /proc, so one trial runs under ptrace. The tracer is a
 * child of the guardian; all but census_launch runs there, after fork.
 */
#include "harness/supervise/guardian/guardian.h"

#include "harness/common/files.h"
#include "harness/common/memory.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_MAPS_BYTES = 64 << 20 };

static void name_if_unreached(pid_t task, char *name, size_t room)
{
    struct error unused;
    size_t length;
    AUTO_FREE char *maps_path = string_format("/proc/%d/maps", task);
    AUTO_FREE char *maps = *name ? NULL : file_read(maps_path, MOST_MAPS_BYTES, &length, &unused);
    if (*name || (maps && strstr(maps, ARENA_FILE)))
        return;
    const char *command = task_read((struct task){task, task}, "comm");
    snprintf(name, room, "%.*s", (int)strcspn(command, "\n") ?: 1, *command ? command : "?");
}

static bool is_thread_of_its_starter(pid_t starter)
{
    unsigned long started = 0;
    ptrace(PTRACE_GETEVENTMSG, starter, NULL, &started);
    AUTO_FREE char *path = string_format("/proc/%d/task/%lu", starter, started);
    return access(path, F_OK) == 0;
}

static void count_start(pid_t starter, struct census *census)
{
    census->threads++;
    if (is_thread_of_its_starter(starter)) {
        name_if_unreached(starter, census->threaded, sizeof census->threaded);
    } else {
        census->processes++;
        name_if_unreached(starter, census->forking, sizeof census->forking);
    }
}

static void follow(pid_t starter, struct census *census)
{
    int status;
    for (pid_t task; (task = waitpid(-1, &status, __WALL)) > 0;) {
        if (!WIFSTOPPED(status) && task == starter)
            return;
        int event = status >> 16;
        bool starts = event == PTRACE_EVENT_CLONE || event == PTRACE_EVENT_FORK ||
                      event == PTRACE_EVENT_VFORK;
        if (starts && task != starter)
            count_start(task, census);
        if (event == PTRACE_EVENT_STOP && WSTOPSIG(status) != SIGTRAP)
            ptrace(PTRACE_LISTEN, task, NULL, NULL); /* stopped by a signal, and to stay so */
        else if (WIFSTOPPED(status))
            ptrace(PTRACE_CONT, task, NULL, event ? 0 : WSTOPSIG(status));
    }
}

/* A second child is traced from before it starts the workload, and waits for that to end. */
static void trace(struct process_start start, struct census *census)
{
    int gate[2];
    pid_t starter = pipe(gate) == 0 ? fork() : -1;
    if (starter == 0) {
        struct error unused;
        char go;
        close(gate[1]);
        if (read(gate[0], &go, 1) == 1 && close(gate[0]) == 0)
            waitpid(launch_process(start, &unused), NULL, 0);
        _exit(0);
    }
    long options = PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK;
    if (starter < 0 || ptrace(PTRACE_SEIZE, starter, NULL, options) != 0 ||
        write(gate[1], "", 1) != 1)
        return;
    follow(starter, census);
    census->complete = true;
}

pid_t census_launch(struct process_start start, struct census *census, struct error *error)
{
    if (!start.index)
        *census = (struct census){0};
    census->threads++;
    census->processes++;
    pid_t tracer = fork();
    if (tracer == 0) {
        trace(start, census);
        _exit(0);
    }
    return tracer > 0 ? tracer : fail(error, "cannot fork a tracer: %s", strerror(errno));
}
