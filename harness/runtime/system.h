/*
 * Raw system calls, which return a negative error number. The runtime uses these because they
 * leave errno alone, are no cancellation points, and are hidden from sanitizers' interceptors.
 */
#pragma once

#include <errno.h>
#include <linux/futex.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>

long system_call(long number, long a, long b, long c, long d, long e, long f);

#define SYSTEM(name, ...) SYSTEM_PADDED(SYS_##name, ##__VA_ARGS__, 0, 0, 0, 0, 0, 0)
#define SYSTEM_PADDED(number, a, b, c, d, e, f, ...)                                               \
    system_call(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))

#define SIGNAL_BIT(number) (UINT64_C(1) << ((number)-1))
#define FAULT_SIGNALS                                                                              \
    (SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGILL) | SIGNAL_BIT(SIGFPE))
#define ALL_SIGNALS (~UINT64_C(0))
#define ALL_BUT_FAULTS (~FAULT_SIGNALS) /* a blocked fault kills without a handler */

static inline int system_pid(void)
{
    return (int)SYSTEM(getpid);
}

static inline int system_tid(void)
{
    return (int)SYSTEM(gettid);
}

static inline uint64_t system_mask(int how, uint64_t signals)
{
    uint64_t before = 0;
    SYSTEM(rt_sigprocmask, how, &signals, &before, sizeof signals);
    return before;
}

static inline uint64_t system_nanoseconds(void)
{
    struct timespec now = {0};
    SYSTEM(clock_gettime, CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

/* Private zeroed memory, at `hint` if that is free; NULL on failure. */
static inline void *system_map(uintptr_t hint, size_t bytes, int protection)
{
    long address =
        SYSTEM(mmap, hint, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return address < 0 && address > -4096 ? NULL : (void *)address;
}

/* For a large table that is touched here and there, and that a forked child finds blank. */
static inline void *system_map_unforked(size_t bytes)
{
    void *memory = system_map(0, bytes, PROT_READ | PROT_WRITE);
    if (memory) {
        SYSTEM(madvise, memory, bytes, MADV_WIPEONFORK);
        SYSTEM(madvise, memory, bytes, MADV_NOHUGEPAGE);
    }
    return memory;
}

/* Requeueing nobody reads the word, and cannot fault. */
static inline bool system_can_read(uintptr_t address)
{
    uintptr_t word = address & ~(uintptr_t)3;
    return SYSTEM(futex, word, FUTEX_CMP_REQUEUE_PRIVATE, 0, 0, word, 0) != -EFAULT;
}

static inline void system_sleep_forever(void)
{
    for (;;)
        SYSTEM(ppoll, 0);
}
