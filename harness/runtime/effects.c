/*
 * Wrappers that only take note of what a program does outside its own memory. Before the first
 * thread, that rules out a late fork. At any time, a fixed name may collide with another trial's,
 * and an alarm may end what looks like a deadlock.
 */
#include "harness/runtime/runtime.h"

#include <netinet/in.h>
#include <stdarg.h>

static void note_name(const char *path)
{
    if (!process.arena || !path || (after_prefix(path, "/dev/") && !after_prefix(path, "/dev/shm")))
        return;
    process.tainted = true;
    if (!process.scratch || !after_prefix(path, process.scratch))
        log_fact(FACT_SHARED_NAMES);
}

#define OPEN_BODY(forward)                                                                         \
    va_list list;                                                                                  \
    va_start(list, flags);                                                                         \
    mode_t mode = va_arg(list, mode_t);                                                            \
    va_end(list);                                                                                  \
    if (flags & (O_CREAT | O_ACCMODE))                                                             \
        note_name(path);                                                                           \
    return forward

#define OPEN(name, name_at, name_stream, name_create, name_unique)                                 \
    WRAPPER(int, name, const char *path, int flags, ...)                                           \
    {                                                                                              \
        OPEN_BODY(REAL(name)(path, flags, mode));                                                  \
    }                                                                                              \
    WRAPPER(int, name_at, int folder, const char *path, int flags, ...)                            \
    {                                                                                              \
        OPEN_BODY(REAL(name_at)(folder, path, flags, mode));                                       \
    }                                                                                              \
    WRAPPER(FILE *, name_stream, const char *path, const char *mode)                               \
    {                                                                                              \
        if (mode[0] != 'r' || mode[1] == '+' || (mode[1] && mode[2] == '+'))                       \
            note_name(path);                                                                       \
        return REAL(name_stream)(path, mode);                                                      \
    }                                                                                              \
    NAMES(name_create, (path, mode), const char *path, mode_t mode)                                \
    TAINTS(int, name_unique, (pattern), char *pattern)

#define NAMES(name, arguments, ...)                                                                \
    WRAPPER(int, name, __VA_ARGS__)                                                                \
    {                                                                                              \
        note_name(path);                                                                           \
        return REAL(name) arguments;                                                               \
    }

#define TAINTS(result, name, arguments, ...)                                                       \
    WRAPPER(result, name, __VA_ARGS__)                                                             \
    {                                                                                              \
        if (process.may_serve)                                                                     \
            process.tainted = true;                                                                \
        return REAL(name) arguments;                                                               \
    }

OPEN(open, openat, fopen, creat, mkstemp)
OPEN(open64, openat64, fopen64, creat64, mkstemp64)
NAMES(mkdir, (path, mode), const char *path, mode_t mode)
NAMES(mkdirat, (folder, path, mode), int folder, const char *path, mode_t mode)
NAMES(mkfifo, (path, mode), const char *path, mode_t mode)
NAMES(symlink, (target, path), const char *target, const char *path)
NAMES(link, (target, path), const char *target, const char *path)
NAMES(rename, (old, path), const char *old, const char *path)
NAMES(shm_open, (path, flags, mode), const char *path, int flags, mode_t mode)
TAINTS(char *, mkdtemp, (pattern), char *pattern)
TAINTS(pid_t, getpid, (), void)

WRAPPER(int, bind, int socket, const struct sockaddr *address, socklen_t length)
{
    int result = REAL(bind)(socket, address, length);
    bool any_port = result == 0 &&
                    (address->sa_family == AF_INET || address->sa_family == AF_INET6) &&
                    ((const struct sockaddr_in *)address)->sin_port == 0;
    if (process.arena && !any_port)
        log_fact(FACT_SHARED_NAMES);
    return result;
}

/* A file that is only read can still be locked against other trials. */
WRAPPER(int, flock, int file, int operation)
{
    if (process.arena && (operation & LOCK_EX))
        log_fact(FACT_SHARED_NAMES);
    return REAL(flock)(file, operation);
}

static void note_alarm(void)
{
    if (!process.arena)
        return;
    struct itimerval timer = {0};
    SYSTEM(getitimer, ITIMER_REAL, &timer);
    uint64_t left = timer.it_value.tv_sec * UINT64_C(1000000000) + timer.it_value.tv_usec * 1000;
    bool repeats = timer.it_interval.tv_sec || timer.it_interval.tv_usec;
    for (uint32_t i = 0; i < arena_thread_count(process.arena); i++)
        if (process.arena->threads[i].pid == process.pid)
            process.arena->threads[i].alarm_until = 0;
    thread_self()->alarm_until = repeats ? UINT64_MAX : left ? system_nanoseconds() + left : 0;
}

#define ALARM(type, name, arguments, ...)                                                          \
    WRAPPER(type, name, __VA_ARGS__)                                                               \
    {                                                                                              \
        type result = REAL(name) arguments;                                                        \
        note_alarm();                                                                              \
        return result;                                                                             \
    }

ALARM(unsigned, alarm, (seconds), unsigned seconds)
ALARM(useconds_t, ualarm, (first, interval), useconds_t first, useconds_t interval)
ALARM(int, setitimer, (which, timer, old), int which, const struct itimerval *timer,
      struct itimerval *old)
