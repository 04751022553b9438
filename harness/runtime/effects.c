/*
 * Wrappers that only take note of what a program does outside its own memory. Before the first
 * thread, that may rule out a late fork. At any time, an alarm may end what looks like a deadlock.
 */
#include "harness/runtime/runtime.h"

/* Python and Rust key their hash tables with a draw of this size that may not block. */
enum { SHORTEST_HASH_KEY = 16, LONGEST_HASH_KEY = 24 };

void effects_note_draw(size_t bytes, unsigned flags)
{
    bool is_hash_key = flags && bytes >= SHORTEST_HASH_KEY && bytes <= LONGEST_HASH_KEY;
    if (process.arena && !process.threaded && bytes && !is_hash_key)
        log_fact(FACT_DREW_SEED);
}

WRAPPER(ssize_t, getrandom, void *into, size_t bytes, unsigned flags)
{
    effects_note_draw(bytes, flags);
    return REAL(getrandom)(into, bytes, flags);
}

WRAPPER(int, getentropy, void *into, size_t bytes)
{
    effects_note_draw(bytes, 0);
    return REAL(getentropy)(into, bytes);
}

void effects_note_reading(const char *path)
{
    static const char *const figures[] = {"/statm", "/status", "/smaps"};
    if (!path)
        return;
    if (after_prefix(path, "/dev/urandom") || after_prefix(path, "/dev/random"))
        effects_note_draw(1, 0);
    for (const char *rest = after_prefix(path, "/proc/"); rest && *rest; rest++)
        for (size_t i = 0; i < sizeof figures / sizeof *figures; i++)
            if (after_prefix(rest, figures[i]))
                heap_note_minding();
}

#define TAINTS(result, name, arguments, ...)                                                       \
    WRAPPER(result, name, __VA_ARGS__)                                                             \
    {                                                                                              \
        if (process.may_serve)                                                                     \
            process.tainted = true;                                                                \
        return REAL(name) arguments;                                                               \
    }

TAINTS(int, mkstemp, (pattern), char *pattern)
TAINTS(int, mkstemp64, (pattern), char *pattern)
TAINTS(char *, mkdtemp, (pattern), char *pattern)
TAINTS(pid_t, getpid, (), void)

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

/* A tracer would see our probes. */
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
