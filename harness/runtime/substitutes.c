/*
 * Stand-ins for wrapped functions that an old glibc lacks. A program that looks for one with dlsym
 * or a weak reference finds our wrapper, and so must be able to call it. They may set errno.
 */
#include "harness/runtime/runtime.h"

#if BUILT_FOR_OLD_GLIBC

enum { NANOSECONDS = 1000000000, CONDITION_IS_MONOTONIC = 2 };

static int with_errno(long result)
{
    if (result < 0)
        errno = (int)-result;
    return result < 0 ? -1 : (int)result;
}

/* The clocks are read in an order that makes it late rather than early. A bad time stays bad. */
static struct timespec on_clock(clockid_t wanted, clockid_t given, struct timespec time)
{
    struct timespec from = {0}, to = {0};
    if (wanted == given || time.tv_nsec < 0 || time.tv_nsec >= NANOSECONDS ||
        time.tv_sec > INT64_MAX / 2)
        return time;
    SYSTEM(clock_gettime, given, &from);
    SYSTEM(clock_gettime, wanted, &to);
    long nanoseconds = time.tv_nsec + to.tv_nsec - from.tv_nsec + NANOSECONDS;
    return (struct timespec){time.tv_sec + to.tv_sec - from.tv_sec - 1 + nanoseconds / NANOSECONDS,
                             nanoseconds % NANOSECONDS};
}

static int own_pthread_mutex_clocklock(pthread_mutex_t *mutex, clockid_t clock,
                                       const struct timespec *limit)
{
    struct timespec time = on_clock(CLOCK_REALTIME, clock, *limit);
    return real.pthread_mutex_timedlock(mutex, &time);
}

static int own_pthread_cond_clockwait(pthread_cond_t *condition, pthread_mutex_t *mutex,
                                      clockid_t clock, const struct timespec *limit)
{
    bool monotonic = condition->__data.__wrefs & CONDITION_IS_MONOTONIC;
    struct timespec time = on_clock(monotonic ? CLOCK_MONOTONIC : CLOCK_REALTIME, clock, *limit);
    return real.pthread_cond_timedwait(condition, mutex, &time);
}

static int own_sem_clockwait(sem_t *semaphore, clockid_t clock, const struct timespec *limit)
{
    struct timespec time = on_clock(CLOCK_REALTIME, clock, *limit);
    return real.sem_timedwait(semaphore, &time);
}

static int own_tgkill(pid_t pid, pid_t tid, int number)
{
    return with_errno(SYSTEM(tgkill, pid, tid, number));
}

static int own_execveat(int at, const char *path, char *const argv[], char *const envp[], int flags)
{
    return with_errno(SYSTEM(execveat, at, path, argv, envp, flags));
}

static int own_epoll_pwait2(int poller, struct epoll_event *events, int room,
                            const struct timespec *limit, const sigset_t *mask)
{
    return with_errno(SYSTEM(epoll_pwait2, poller, events, room, limit, mask, sizeof(uint64_t)));
}

#define SUBSTITUTE(name) real.name = real.name ?: own_##name

#if !__GLIBC_PREREQ(2, 33)
static struct mallinfo2 own_mallinfo2(void)
{
    return mallinfo_widen(((struct mallinfo(*)(void))real_find("mallinfo"))());
}

#define STATUS_CALLS(twin)                                                                         \
    static int own_fstatat##twin(int at, const char *path, struct stat##twin *into, int flags)     \
    {                                                                                              \
        return with_errno(SYSTEM(newfstatat, at, path, into, flags));                              \
    }                                                                                              \
    static int own_stat##twin(const char *path, struct stat##twin *into)                           \
    {                                                                                              \
        return own_fstatat##twin(AT_FDCWD, path, into, 0);                                         \
    }                                                                                              \
    static int own_lstat##twin(const char *path, struct stat##twin *into)                          \
    {                                                                                              \
        return own_fstatat##twin(AT_FDCWD, path, into, AT_SYMLINK_NOFOLLOW);                       \
    }

STATUS_CALLS()
STATUS_CALLS(64)
#endif

void substitutes_fill_in(void)
{
    SUBSTITUTE(pthread_mutex_clocklock);
    SUBSTITUTE(pthread_cond_clockwait);
    SUBSTITUTE(sem_clockwait);
    SUBSTITUTE(tgkill);
    SUBSTITUTE(execveat);
    SUBSTITUTE(epoll_pwait2);
#if !__GLIBC_PREREQ(2, 33)
    SUBSTITUTE(mallinfo2);
    SUBSTITUTE(fstatat);
    SUBSTITUTE(fstatat64);
    SUBSTITUTE(stat);
    SUBSTITUTE(stat64);
    SUBSTITUTE(lstat);
    SUBSTITUTE(lstat64);
#endif
}

#endif
