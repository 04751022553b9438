/*
 * Wrappers that only take note of what a program does outside its own memory. Before the first
 * thread, that rules out a late fork. At any time, a fixed name may collide with another trial's,
 * and an alarm may end what looks like a deadlock.
 */
#include "harness/runtime/runtime.h"

#include <netinet/in.h>

static void note_shared_name(bool is_shared)
{
    if (process.arena && is_shared)
        log_fact(FACT_SHARED_NAMES);
}

static void note_name(const char *path)
{
    if (!path || (after_prefix(path, "/dev/") && !after_prefix(path, "/dev/shm")))
        return;
    process.tainted = true;
    note_shared_name(!process.scratch || !after_prefix(path, process.scratch));
}

static void note_reading(const char *path)
{
    static const char *const figures[] = {"/statm", "/status", "/smaps"};
    for (const char *rest = path ? after_prefix(path, "/proc/") : NULL; rest && *rest; rest++)
        for (size_t i = 0; i < sizeof figures / sizeof *figures; i++)
            if (after_prefix(rest, figures[i]))
                heap_note_minding();
}

#define OPENS(result, name, arguments, ...)                                                        \
    WRAPPER(result, name, __VA_ARGS__, ...)                                                        \
    {                                                                                              \
        long more[2];                                                                              \
        TAKE_ARGUMENTS(more, flags);                                                               \
        if (flags & (O_CREAT | O_ACCMODE))                                                         \
            note_name(path);                                                                       \
        note_reading(path);                                                                        \
        return REAL(name) arguments;                                                               \
    }

#define OPENS_STREAM(name, arguments, ...)                                                         \
    WRAPPER(FILE *, name, __VA_ARGS__)                                                             \
    {                                                                                              \
        if (mode[0] != 'r' || mode[1] == '+' || (mode[1] && mode[2] == '+'))                       \
            note_name(path);                                                                       \
        note_reading(path);                                                                        \
        return REAL(name) arguments;                                                               \
    }

#define KEYED(name, arguments, ...)                                                                \
    WRAPPER(int, name, __VA_ARGS__)                                                                \
    {                                                                                              \
        process.tainted = true;                                                                    \
        note_shared_name(key != IPC_PRIVATE);                                                      \
        return REAL(name) arguments;                                                               \
    }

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

/* Each of these has a twin for large files. */
#define FILE_FUNCTIONS(twin)                                                                       \
    OPENS(int, open##twin, (path, flags, more[0]), const char *path, int flags)                    \
    OPENS(int, openat##twin, (at, path, flags, more[0]), int at, const char *path, int flags)      \
    OPENS_STREAM(fopen##twin, (path, mode), const char *path, const char *mode)                    \
    OPENS_STREAM(freopen##twin, (path, mode, old), const char *path, const char *mode, FILE *old)  \
    NAMES(creat##twin, (path, mode), const char *path, mode_t mode)                                \
    TAINTS(int, mkstemp##twin, (pattern), char *pattern)

FILE_FUNCTIONS()
FILE_FUNCTIONS(64)
OPENS(sem_t *, sem_open, (path, flags, more[0], more[1]), const char *path, int flags)
OPENS(mqd_t, mq_open, (path, flags, more[0], more[1]), const char *path, int flags)
KEYED(shmget, (key, bytes, flags), key_t key, size_t bytes, int flags)
KEYED(semget, (key, count, flags), key_t key, int count, int flags)
KEYED(msgget, (key, flags), key_t key, int flags)
NAMES(mkdir, (path, mode), const char *path, mode_t mode)
NAMES(mkdirat, (folder, path, mode), int folder, const char *path, mode_t mode)
NAMES(mkfifo, (path, mode), const char *path, mode_t mode)
NAMES(symlink, (target, path), const char *target, const char *path)
NAMES(link, (target, path), const char *target, const char *path)
NAMES(rename, (old, path), const char *old, const char *path)
NAMES(renameat, (from, old, to, path), int from, const char *old, int to, const char *path)
NAMES(shm_open, (path, flags, mode), const char *path, int flags, mode_t mode)
TAINTS(char *, mkdtemp, (pattern), char *pattern)
TAINTS(pid_t, getpid, (), void)

static bool has_free_port;

WRAPPER(int, bind, int socket, const struct sockaddr *address, socklen_t length)
{
    int result = REAL(bind)(socket, address, length);
    bool any_port = result == 0 &&
                    (address->sa_family == AF_INET || address->sa_family == AF_INET6) &&
                    ((const struct sockaddr_in *)address)->sin_port == 0;
    has_free_port |= any_port;
    note_shared_name(!any_port);
    return result;
}

/* Unless it is the test's own, a server such as a database is shared with other trials. */
WRAPPER(int, connect, int socket, const struct sockaddr *address, socklen_t length)
{
    note_shared_name(!has_free_port);
    return REAL(connect)(socket, address, length);
}

/* A file that is only read can still be locked against other trials. */
WRAPPER(int, flock, int file, int operation)
{
    note_shared_name(operation & LOCK_EX);
    return REAL(flock)(file, operation);
}

WRAPPER(int, prctl, int option, ...)
{
    long more[4];
    TAKE_ARGUMENTS(more, option);
    if (option == PR_SET_SECCOMP)
        runtime_stand_down();
    if (option == PR_SET_CHILD_SUBREAPER || option == PR_SET_PDEATHSIG) /* which a fork loses */
        process.tainted = true;
    return REAL(prctl)(option, more[0], more[1], more[2], more[3]);
}

/* A tracer would see our breakpoints. */
WRAPPER(long, ptrace, int request, ...)
{
    long more[3];
    TAKE_ARGUMENTS(more, request);
    if (process.arena)
        log_fact(FACT_TRAP_ASTRAY);
    return REAL(ptrace)(request, more[0], more[1], more[2]);
}

void effects_note_alarm(void)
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
        effects_note_alarm();                                                                      \
        return result;                                                                             \
    }

ALARM(unsigned, alarm, (seconds), unsigned seconds)
ALARM(useconds_t, ualarm, (first, interval), useconds_t first, useconds_t interval)
ALARM(int, setitimer, (which, timer, old), int which, const struct itimerval *timer,
      struct itimerval *old)
