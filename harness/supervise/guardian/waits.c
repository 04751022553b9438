/* What a sleeping thread waits for. In doubt the answer is WAIT_UNKNOWN, which is no deadlock. */
#include "harness/supervise/guardian/services.h"

#include "harness/common/clock.h"
#include "harness/common/memory.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MOST_POLLED = 64 };

/* The processes of a trial. Where this is NULL, every descriptor is taken to have stayed inside. */
struct insiders {
    const struct task *tasks;
    const struct arena *arena;
};

/* The ways, as S_IRUSR and S_IWUSR, in which a task has something open. */
static mode_t open_modes(struct task task, const char *wanted)
{
    AUTO_FREE char *path = string_format("/proc/%d/task/%d/fd", task.pid, task.tid);
    DIR *folder = opendir(path);
    if (!folder)
        return 0;
    mode_t modes = 0;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        char target[64] = "";
        struct stat link;
        if (readlinkat(dirfd(folder), entry->d_name, target, sizeof target - 1) > 0 &&
            strcmp(target, wanted) == 0 &&
            fstatat(dirfd(folder), entry->d_name, &link, AT_SYMLINK_NOFOLLOW) == 0)
            modes |= link.st_mode & (S_IRUSR | S_IWUSR);
    }
    closedir(folder);
    return modes;
}

/*
 * Whether a pipe or socket is the trial's alone. The runtime tells of copies that went out. An end
 * that nobody inside has must have left in a way that it did not see.
 */
static bool insiders_keep(const struct insiders *insiders, const char *kind, uint64_t inode)
{
    if (!insiders)
        return true;
    AUTO_FREE char *name = string_format("%s:[%llu]", kind, (unsigned long long)inode);
    mode_t modes = 0;
    pid_t searched = 0;
    EACH (task, insiders->tasks) {
        if (task->pid == searched || task_state(*task) == 'Z')
            continue;
        searched = task->pid;
        if ((modes |= open_modes(*task, name)) == (S_IRUSR | S_IWUSR))
            return !arena_was_passed(insiders->arena, inode);
    }
    return false;
}

static ino_t *inner_sockets;

void waits_set_inner_sockets(ino_t *inodes)
{
    arrfree(inner_sockets);
    inner_sockets = inodes;
}

static bool is_inner_socket(ino_t inode)
{
    EACH (inner, inner_sockets)
        if (inode && *inner == inode)
            return true;
    return false;
}

/* The options are read from a copy of the descriptor, which a sandbox may refuse us. */
static bool may_have_time_limit(struct task task, int descriptor)
{
    int process = (int)syscall(SYS_pidfd_open, task.pid, 0);
    int copy = (int)syscall(SYS_pidfd_getfd, process, descriptor, 0);
    struct timeval limit;
    socklen_t size = sizeof limit;
    bool limited = false;
    for (int i = 0; i < 2 && !limited; i++)
        limited = getsockopt(copy, SOL_SOCKET, i ? SO_SNDTIMEO : SO_RCVTIMEO, &limit, &size) != 0 ||
                  limit.tv_sec || limit.tv_usec;
    close(copy);
    close(process);
    return limited;
}

/* Whether a line of the task's maps matches. Maps that cannot be read do. */
static bool any_mapping(struct task task, bool (*matches)(const char *line, uint64_t address),
                        uint64_t address)
{
    AUTO_FREE char *path = string_format("/proc/%d/task/%d/maps", task.pid, task.tid), *line = NULL;
    FILE *maps = fopen(path, "re");
    if (!maps)
        return true;
    bool found = false;
    for (size_t room = 0; !found && getline(&line, &room, maps) > 0;)
        found = matches(line, address);
    fclose(maps);
    return found;
}

/* A process outside the trial may have mapped the same file. */
static bool is_named_and_shared(const char *line, uint64_t address)
{
    char *rest;
    uint64_t start = strtoull(line, &rest, 16), end = strtoull(rest + 1, &rest, 16);
    return address >= start && address < end && rest[4] == 's' && !strstr(rest, " /dev/zero");
}

/* The kernel itself signals an eventfd when such a ring's work is done. */
static bool is_kernel_ring(const char *line, uint64_t address)
{
    (void)address;
    return strstr(line, ":[io_uring]") || strstr(line, " /[aio]");
}

static enum wait futex_wait(struct task task, const uint64_t *arguments)
{
    int operation = (int)arguments[1] & FUTEX_CMD_MASK;
    bool waits =
        operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET || operation == FUTEX_LOCK_PI;
    if (!waits || arguments[3] ||
        (!(arguments[1] & FUTEX_PRIVATE_FLAG) &&
         any_mapping(task, is_named_and_shared, arguments[0])))
        return WAIT_UNKNOWN;
    return WAIT_ENDLESS;
}

/* The inode of a nameless Unix socket's peer; 0 for any other socket. */
static uint32_t peer_if_nameless(uint32_t inode)
{
    struct {
        struct nlmsghdr header;
        struct unix_diag_req body;
    } question = {{sizeof question, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST, 0, 0},
                  {.sdiag_family = AF_UNIX,
                   .udiag_ino = inode,
                   .udiag_show = UDIAG_SHOW_NAME | UDIAG_SHOW_PEER,
                   .udiag_cookie = {~0u, ~0u}}};
    struct {
        struct nlmsghdr header;
        struct unix_diag_msg body;
        struct nlattr first; /* a name would come before the peer */
        uint32_t peer;
    } answer = {0};
    int kernel = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    if (kernel < 0)
        return 0;
    if (send(kernel, &question, sizeof question, 0) > 0)
        recv(kernel, &answer, sizeof answer, MSG_DONTWAIT);
    close(kernel);
    return answer.header.nlmsg_type == SOCK_DIAG_BY_FAMILY &&
                   answer.first.nla_type == UNIX_DIAG_PEER
               ? answer.peer
               : 0;
}

/* GNU make 4.4 names the pipe of its job server after its pid, and tells only its own jobs. */
static bool is_inner_job_server(const char *path)
{
    const char *name = basename(path), *stem = "GMfifo";
    if (strncmp(name, stem, strlen(stem)) != 0)
        return false;
    long maker = strtol(name + strlen(stem), NULL, 10);
    bool inner = false;
    struct task *tasks = tree_list(0);
    EACH (task, tasks)
        inner |= task->pid == maker;
    arrfree(tasks);
    return inner;
}

/*
 * Trials inherit no descriptor but the standard ones, so a nameless pipe or pair of sockets was
 * made inside. A socket counts only if `polled`: a read or write may have a time limit.
 */
static enum wait descriptor_wait(struct task task, int descriptor, bool polled,
                                 const struct insiders *insiders)
{
    char path[96], target[PATH_MAX] = "";
    snprintf(path, sizeof path, "/proc/%d/task/%d/fd/%d", task.pid, task.tid, descriptor);
    struct stat status;
    if (readlink(path, target, sizeof target - 1) < 0 || stat(path, &status) != 0)
        return WAIT_UNKNOWN;
    bool inner = false;
    if (strncmp(target, "pipe:[", 6) == 0) {
        inner = !output_is_pipe(status.st_ino) && insiders_keep(insiders, "pipe", status.st_ino);
    } else if (S_ISFIFO(status.st_mode)) {
        inner = is_inner_job_server(target);
    } else if (S_ISSOCK(status.st_mode) && is_inner_socket(status.st_ino)) {
        inner = polled || !may_have_time_limit(task, descriptor);
    } else if (polled && strncmp(target, "socket:[", 8) == 0) {
        uint32_t peer = peer_if_nameless((uint32_t)status.st_ino);
        inner = peer && peer_if_nameless(peer) && insiders_keep(insiders, "socket", peer);
    } else if (strcmp(target, "anon_inode:[eventfd]") == 0) {
        /* All have one inode, so none counts once any has been passed. */
        inner = !any_mapping(task, is_kernel_ring, 0) &&
                !(insiders && arena_was_passed(insiders->arena, status.st_ino));
    } else if (strcmp(target, "anon_inode:[signalfd]") == 0) {
        return WAIT_SIGNAL;
    }
    return inner ? WAIT_ENDLESS : WAIT_UNKNOWN;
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

/* Waiting for no descriptor at all is a way to wait for a signal. */
static enum wait wait_for_descriptors(struct task task, int *descriptors,
                                      const struct insiders *insiders)
{
    enum wait wait = descriptors ? WAIT_ENDLESS : WAIT_PASSIVE;
    for (long i = 0; i < arrlen(descriptors) && wait != WAIT_UNKNOWN; i++) {
        enum wait one = descriptor_wait(task, descriptors[i], true, insiders);
        wait = one == WAIT_ENDLESS ? wait : one;
    }
    arrfree(descriptors);
    return wait;
}

/* False if they cannot be read, or are too many. */
static bool list_polled(struct task task, uint64_t address, uint64_t count, int **descriptors)
{
    struct pollfd polled[MOST_POLLED];
    if (count > MOST_POLLED || !read_memory(task, address, polled, count * sizeof *polled))
        return false;
    for (uint64_t i = 0; i < count; i++)
        if (polled[i].fd >= 0)
            arrput(*descriptors, polled[i].fd);
    return true;
}

static enum wait poll_wait(struct task task, uint64_t address, uint64_t count,
                           const struct insiders *insiders)
{
    int *descriptors = NULL;
    return list_polled(task, address, count, &descriptors)
               ? wait_for_descriptors(task, descriptors, insiders)
               : WAIT_UNKNOWN;
}

/* `sets` holds the addresses of the three sets of descriptors, or 0. */
static enum wait select_wait(struct task task, unsigned count, const uint64_t *sets,
                             const struct insiders *insiders)
{
    fd_set set[3] = {0};
    for (int i = 0; i < 3; i++)
        if (count > FD_SETSIZE ||
            (sets[i] && !read_memory(task, sets[i], &set[i], (count + 7) / 8)))
            return WAIT_UNKNOWN;
    int *descriptors = NULL;
    for (int i = 0; i < (int)count; i++)
        if (FD_ISSET(i, &set[0]) || FD_ISSET(i, &set[1]) || FD_ISSET(i, &set[2]))
            arrput(descriptors, i);
    return wait_for_descriptors(task, descriptors, insiders);
}

static bool list_in_poller(struct task task, int poller, int **descriptors)
{
    AUTO_FREE char *name = string_format("fdinfo/%d", poller);
    const char *entry = task_read(task, name);
    if (!*entry)
        return false;
    while ((entry = strstr(entry + 1, "\ntfd:"))) {
        if (arrlen(*descriptors) == MOST_POLLED) {
            arrfree(*descriptors);
            return false;
        }
        arrput(*descriptors, (int)strtol(entry + 5, NULL, 10));
    }
    return true;
}

static enum wait poller_wait(struct task task, int poller, const struct insiders *insiders)
{
    int *descriptors = NULL;
    return list_in_poller(task, poller, &descriptors)
               ? wait_for_descriptors(task, descriptors, insiders)
               : WAIT_UNKNOWN;
}

enum { CALL_ARGUMENTS = 5 };

/* The number of the system call that the task sleeps in, or -1. */
static long read_call(struct task task, uint64_t arguments[CALL_ARGUMENTS])
{
    const char *text = task_read(task, "syscall");
    char *rest;
    long number = strtol(text, &rest, 10);
    if (rest == text)
        return -1;
    for (int i = 0; i < CALL_ARGUMENTS; i++)
        arguments[i] = strtoull(rest, &rest, 16);
    return number;
}

int *task_polled_for(struct task task, int shortest_ms, int longest_ms)
{
    uint64_t arguments[CALL_ARGUMENTS];
    int *descriptors = NULL;
    switch (read_call(task, arguments)) {
#ifdef SYS_poll
    case SYS_poll:
        if ((int)arguments[2] >= shortest_ms && (int)arguments[2] <= longest_ms)
            list_polled(task, arguments[0], arguments[1], &descriptors);
        break;
    case SYS_epoll_wait:
#endif
    case SYS_epoll_pwait:
        if ((int)arguments[3] >= shortest_ms && (int)arguments[3] <= longest_ms)
            list_in_poller(task, (int)arguments[0], &descriptors);
        break;
    default:
        break;
    }
    return descriptors;
}

static enum wait find_wait(struct task task, const struct insiders *insiders)
{
    uint64_t arguments[CALL_ARGUMENTS];
    switch (read_call(task, arguments)) {
    case SYS_futex:
        return futex_wait(task, arguments);
    case SYS_read:
    case SYS_readv:
    case SYS_write:
    case SYS_writev:
    case SYS_accept:
    case SYS_accept4:
    case SYS_recvfrom:
    case SYS_recvmsg:
        return descriptor_wait(task, (int)arguments[0], false, insiders);
    case SYS_ppoll:
        return arguments[2] ? WAIT_UNKNOWN : poll_wait(task, arguments[0], arguments[1], insiders);
#ifdef SYS_select
    case SYS_select:
#endif
    case SYS_pselect6:
        return arguments[4] ? WAIT_UNKNOWN
                            : select_wait(task, (unsigned)arguments[0], arguments + 1, insiders);
#ifdef SYS_epoll_wait
    case SYS_epoll_wait:
#endif
    case SYS_epoll_pwait:
        return (int)arguments[3] >= 0 ? WAIT_UNKNOWN
                                      : poller_wait(task, (int)arguments[0], insiders);
    case SYS_rt_sigtimedwait:
        return arguments[2] ? WAIT_UNKNOWN : WAIT_SIGNAL;
#ifdef SYS_poll
    case SYS_poll:
        return (int)arguments[2] >= 0 ? WAIT_UNKNOWN
                                      : poll_wait(task, arguments[0], arguments[1], insiders);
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

enum wait task_wait(struct task task)
{
    return find_wait(task, NULL);
}

bool tasks_wait_for_outsider(const struct task *tasks, const struct arena *arena)
{
    EACH (task, tasks)
        if (task_state(*task) != 'Z' &&
            find_wait(*task, &(struct insiders){tasks, arena}) == WAIT_UNKNOWN)
            return true;
    return false;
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
           task_wait(task) == WAIT_SIGNAL;
}
