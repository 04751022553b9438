#include "harness/supervise/abilities.h"

#include "harness/common/files.h"
#include "harness/common/memory.h"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static bool can_read(pid_t pid, const char *name, const char *wanted)
{
    AUTO_FREE char *path = string_format("/proc/%d/task/%d/%s", (int)pid, (int)pid, name);
    struct error ignored;
    size_t length;
    AUTO_FREE char *text = file_read(path, 1 << 20, &length, &ignored);
    return text && strstr(text, wanted);
}

static bool can_open_perf_event(void)
{
    struct perf_event_attr event = {
        .type = PERF_TYPE_SOFTWARE, .size = sizeof event, .disabled = 1, .exclude_kernel = 1};
    long descriptor = syscall(SYS_perf_event_open, &event, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
    return descriptor >= 0 && close((int)descriptor) == 0;
}

struct abilities abilities_probe(void)
{
    struct abilities found = {.perf = can_open_perf_event()};
    int lifeline[2];
    if (pipe2(lifeline, O_CLOEXEC) != 0)
        return found;
    pid_t child = fork();
    if (child == 0) { /* waits until we are gone */
        close(lifeline[1]);
        _exit(read(lifeline[0], &(char){0}, 1) != 0);
    }
    if (child > 0) {
        found.proc_syscall = can_read(child, "syscall", "");
        found.proc_children = can_read(child, "children", "");
        found.proc_signals = can_read(child, "status", "SigBlk:");
        found.ptrace = ptrace(PTRACE_SEIZE, child, NULL, NULL) == 0;
        kill(child, SIGKILL);
        waitpid(child, NULL, 0);
    }
    close(lifeline[0]);
    close(lifeline[1]);
    return found;
}
