/* What a sleeping thread waits for. In doubt the answer is WAIT_UNKNOWN, which is no deadlock. */
#include "harness/supervise/guardian/guardian.h"

#include "harness/common/clock.h"
#include "harness/common/memory.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MOST_POLLED = 64 };

/* A process outside the trial may have mapped the same file. */
static bool is_in_named_shared_memory(struct task task, uint64_t address)
{
    AUTO_FREE char *path = string_format("/proc/%d/task/%d/maps", task.pid, task.tid);
    FILE *maps = fopen(path, "re");
    if (!maps)
        return true;
    AUTO_FREE char *line = NULL;
    bool named = false;
    for (size_t room = 0; getline(&line, &room, maps) > 0;) {
        char *rest;
        uint64_t start = strtoull(line, &rest, 16), end = strtoull(rest + 1, &rest, 16);
        if (address >= start && address < end) {
            named = rest[4] == 's' && !strstr(rest, " /dev/zero");
            break;
        }
    }
    fclose(maps);
    return named;
}

static enum wait futex_wait(struct task task, const uint64_t *arguments)
{
    int operation = (int)arguments[1] & FUTEX_CMD_MASK;
    bool waits =
        operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET || operation == FUTEX_LOCK_PI;
    if (!waits || arguments[3] ||
        (!(arguments[1] & FUTEX_PRIVATE_FLAG) && is_in_named_shared_memory(task, arguments[0])))
        return WAIT_UNKNOWN;
    return WAIT_ENDLESS;
}

/* Trials inherit no descriptor but the standard ones, so a nameless pipe has both ends inside. */
static bool is_inner_channel(struct task task, int descriptor)
{
    char path[96], target[64] = "";
    snprintf(path, sizeof path, "/proc/%d/task/%d/fd/%d", task.pid, task.tid, descriptor);
    if (readlink(path, target, sizeof target - 1) < 0)
        return false;
    if (strncmp(target, "pipe:[", 6) == 0)
        return !output_is_pipe(strtoull(target + 6, NULL, 10));
    return strcmp(target, "anon_inode:[eventfd]") == 0;
}

static bool read_memory(struct task task, uint64_t address, void *into, size_t bytes)
{
    AUTO_FREE char *path = string_format("/proc/%d/task/%d/mem", task.pid, task.tid);
    int memory = open(path, O_RDONLY | O_CLOEXEC);
    if (memory < 0)
        return false;
    bool whole = pread(memory, into, bytes, (off_t)address) == (ssize_t)bytes;
    close(memory);
    return whole;
}

static enum wait poll_wait(struct task task, uint64_t address, uint64_t count)
{
    struct pollfd polled[MOST_POLLED];
    bool inner = count <= MOST_POLLED && read_memory(task, address, polled, count * sizeof *polled);
    for (uint64_t i = 0; inner && i < count; i++)
        inner = polled[i].fd < 0 || is_inner_channel(task, polled[i].fd);
    return inner ? WAIT_PASSIVE : WAIT_UNKNOWN;
}

/* `sets` holds the addresses of the three sets of descriptors, or 0. */
static enum wait select_wait(struct task task, unsigned count, const uint64_t *sets)
{
    bool inner = count <= FD_SETSIZE;
    for (int i = 0; inner && i < 3; i++) {
        fd_set set = {0};
        inner = !sets[i] || read_memory(task, sets[i], &set, (count + 7) / 8);
        for (int descriptor = 0; inner && descriptor < (int)count; descriptor++)
            inner = !FD_ISSET(descriptor, &set) || is_inner_channel(task, descriptor);
    }
    return inner ? WAIT_PASSIVE : WAIT_UNKNOWN;
}

enum wait task_wait(struct task task)
{
    const char *text = task_read(task, "syscall");
    char *rest;
    long number = strtol(text, &rest, 10);
    if (rest == text)
        return WAIT_UNKNOWN;
    uint64_t arguments[5];
    for (size_t i = 0; i < COUNT_OF(arguments); i++)
        arguments[i] = strtoull(rest, &rest, 16);
    switch (number) {
    case SYS_futex:
        return futex_wait(task, arguments);
    case SYS_read:
    case SYS_readv:
    case SYS_write:
    case SYS_writev:
        return is_inner_channel(task, (int)arguments[0]) ? WAIT_ENDLESS : WAIT_UNKNOWN;
    case SYS_ppoll:
        return arguments[2] ? WAIT_UNKNOWN : poll_wait(task, arguments[0], arguments[1]);
#ifdef SYS_select
    case SYS_select:
#endif
    case SYS_pselect6:
        return arguments[4] ? WAIT_UNKNOWN
                            : select_wait(task, (unsigned)arguments[0], arguments + 1);
    case SYS_rt_sigtimedwait:
        return arguments[2] ? WAIT_UNKNOWN : WAIT_PASSIVE;
#ifdef SYS_poll
    case SYS_poll:
        return (int)arguments[2] >= 0 ? WAIT_UNKNOWN : poll_wait(task, arguments[0], arguments[1]);
    case SYS_pause:
#endif
    case SYS_wait4:
    case SYS_waitid:
    case SYS_rt_sigsuspend:
        return WAIT_PASSIVE;
    default:
        return WAIT_UNKNOWN;
    }
}

static bool status_names_alarm(struct task task, const char *field)
{
    const char *line = strstr(task_read(task, "status"), field);
    return !line || (strtoull(line + strlen(field), NULL, 16) >> (SIGALRM - 1) & 1);
}

bool task_expects_timer(struct task task, const struct arena *arena, bool is_top)
{
    if (*task_read(task, "../../timers"))
        return true;
    bool known = false, armed = false;
    uint64_t now = (uint64_t)(clock_seconds() * 1e9), grace = 1000000000;
    for (uint32_t i = 0, count = arena_thread_count(arena); i < count; i++) {
        const struct thread_record *thread = &arena->threads[i];
        known |= thread->pid == task.pid;
        armed |=
            thread->pid == task.pid && thread->alarm_until && thread->alarm_until > now - grace;
    }
    if (known && !armed)
        return false;
    /* A watchdog that would only kill the whole test is no way out. sigwait hides its mask. */
    return !is_top || status_names_alarm(task, "SigCgt:") || status_names_alarm(task, "SigBlk:") ||
           task_wait(task) == WAIT_PASSIVE;
}
