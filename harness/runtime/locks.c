/* Wrappers for locks and waits: places to pause, and marks that tell the scheduler who waits. */
#include "harness/runtime/clock.h"
#include "harness/runtime/runtime.h"

#include <errno.h>
#include <linux/futex.h>

static void begin_wait(enum call call, const void *object, enum thread_state state, uint32_t ticket)
{
    self.waiting_in = call;
    self.waiting_for = (uintptr_t)object;
    if (process.active)
        scheduler_wait((uintptr_t)object, state, ticket);
}

/* Returns a ticket for begin_wait. */
static uint32_t enter(enum call call, uintptr_t caller)
{
    if (!process.active)
        return 0;
    point_before_call(call, caller);
    return scheduler_ticket();
}

static int end_wait(enum call call, uintptr_t caller, int result)
{
    scheduler_woken();
    point_after_call(call, caller);
    return result;
}

/* A plain mutex does not check who unlocks it; every other kind records a thread id. */
static bool is_owned(enum call call, const pthread_mutex_t *mutex)
{
    return call == CALL_WRITE_LOCK || (call == CALL_LOCK && (mutex->__data.__kind & 0x7f));
}

static int acquired(enum call call, const void *lock, uintptr_t caller, int result)
{
    if (process.may_serve && result == 0 && is_owned(call, lock))
        process.owned_locks++;
    if (process.active && (result == 0 || result == EOWNERDEAD))
        tracing_note_call(call, caller, (uintptr_t)lock, 0);
    return end_wait(call, caller, result);
}

/* Trying first tells us whether the thread is about to block. */
#define ACQUIRE(call, state, lock, try, busy, wait)                                                \
    uint32_t ticket = enter(call, CALLER);                                                         \
    int status = process.active ? REAL(try)(lock) : (busy);                                        \
    if (status == (busy)) {                                                                        \
        begin_wait(call, lock, state, ticket);                                                     \
        status = (wait);                                                                           \
    }                                                                                              \
    return acquired(call, lock, CALLER, status)

WRAPPER(int, pthread_mutex_lock, pthread_mutex_t *mutex)
{
    ACQUIRE(CALL_LOCK, THREAD_WAITING, mutex, pthread_mutex_trylock, EBUSY,
            REAL(pthread_mutex_lock)(mutex));
}

WRAPPER(int, pthread_mutex_timedlock, pthread_mutex_t *mutex, const struct timespec *until)
{
    ACQUIRE(CALL_LOCK, THREAD_SLEEPING, mutex, pthread_mutex_trylock, EBUSY,
            WITHIN_LIMIT(until, true, REAL(pthread_mutex_timedlock)(mutex, limit.given),
                         result == ETIMEDOUT));
}

WRAPPER(int, pthread_mutex_clocklock, pthread_mutex_t *mutex, clockid_t clock,
        const struct timespec *until)
{
    ACQUIRE(CALL_LOCK, THREAD_SLEEPING, mutex, pthread_mutex_trylock, EBUSY,
            WITHIN_LIMIT(until, true, REAL(pthread_mutex_clocklock)(mutex, clock, limit.given),
                         result == ETIMEDOUT));
}

WRAPPER(int, mtx_lock, mtx_t *mutex)
{
    ACQUIRE(CALL_LOCK, THREAD_WAITING, mutex, mtx_trylock, thrd_busy, REAL(mtx_lock)(mutex));
}

WRAPPER(int, pthread_rwlock_rdlock, pthread_rwlock_t *lock)
{
    ACQUIRE(CALL_READ_LOCK, THREAD_WAITING, lock, pthread_rwlock_tryrdlock, EBUSY,
            REAL(pthread_rwlock_rdlock)(lock));
}

WRAPPER(int, pthread_rwlock_wrlock, pthread_rwlock_t *lock)
{
    ACQUIRE(CALL_WRITE_LOCK, THREAD_WAITING, lock, pthread_rwlock_trywrlock, EBUSY,
            REAL(pthread_rwlock_wrlock)(lock));
}

#define TRY(name, type, call)                                                                      \
    WRAPPER(int, name, __typeof__(type) *lock)                                                     \
    {                                                                                              \
        point_before_call(call, CALLER);                                                           \
        return acquired(call, lock, CALLER, REAL(name)(lock));                                     \
    }

TRY(pthread_mutex_trylock, pthread_mutex_t, CALL_LOCK)
TRY(mtx_trylock, mtx_t, CALL_LOCK)
TRY(pthread_rwlock_tryrdlock, pthread_rwlock_t, CALL_READ_LOCK)
TRY(pthread_rwlock_trywrlock, pthread_rwlock_t, CALL_WRITE_LOCK)

/* How often a condition variable, or one with a like address, has been signalled. */
static _Atomic uint32_t *signals_of(const void *condition)
{
    static _Atomic uint32_t counts[256];
    return &counts[hash_mix((uintptr_t)condition, 0) % (sizeof counts / sizeof *counts)];
}

static void before_release(enum call call, const void *object, uintptr_t caller)
{
    if (process.active) {
        point_before_call(call, caller);
        if (call == CALL_SIGNAL && (process.orders & ORDER_CLOCK_STANDS))
            ++*signals_of(object);
        tracing_note_call(call, caller, (uintptr_t)object, 0);
    }
}

/* The object may be gone by now, so only its address is used. */
static int after_release(enum call call, const void *object, uintptr_t caller, int result)
{
    if (process.active) {
        scheduler_wake((uintptr_t)object);
        point_after_call(call, caller);
    }
    return result;
}

#define RELEASE(name, type, call, owned)                                                           \
    WRAPPER(int, name, __typeof__(type) *object)                                                   \
    {                                                                                              \
        if (process.may_serve && (owned))                                                          \
            process.owned_locks--;                                                                 \
        before_release(call, object, CALLER);                                                      \
        return after_release(call, object, CALLER, REAL(name)(object));                            \
    }

RELEASE(pthread_mutex_unlock, pthread_mutex_t, CALL_UNLOCK, is_owned(CALL_LOCK, object))
RELEASE(mtx_unlock, mtx_t, CALL_UNLOCK, is_owned(CALL_LOCK, (void *)object))
RELEASE(pthread_rwlock_unlock, pthread_rwlock_t, CALL_UNLOCK, object->__data.__cur_writer)
RELEASE(pthread_cond_signal, pthread_cond_t, CALL_SIGNAL, false)
RELEASE(pthread_cond_broadcast, pthread_cond_t, CALL_SIGNAL, false)
RELEASE(cnd_signal, cnd_t, CALL_SIGNAL, false)
RELEASE(cnd_broadcast, cnd_t, CALL_SIGNAL, false)
RELEASE(sem_post, sem_t, CALL_SEMAPHORE_POST, false)

static void before_condition(const void *condition, const void *mutex, enum thread_state state,
                             uintptr_t caller)
{
    before_release(CALL_WAIT, condition, caller);
    scheduler_wake((uintptr_t)mutex);
    begin_wait(CALL_WAIT, condition, state, process.active ? scheduler_ticket() : 0);
}

WRAPPER(int, pthread_cond_wait, pthread_cond_t *condition, pthread_mutex_t *mutex)
{
    before_condition(condition, mutex, THREAD_WAITING, CALLER);
    return end_wait(CALL_WAIT, CALLER, REAL(pthread_cond_wait)(condition, mutex));
}

/* A wait that is put off could miss a signal between two attempts, so it looks at their count. */
#define WAIT_FOR_SIGNAL(wait)                                                                      \
    before_condition(condition, mutex, THREAD_SLEEPING, CALLER);                                   \
    uint32_t signals = process.orders & ORDER_CLOCK_STANDS ? *signals_of(condition) : 0;           \
    int attempts = 0;                                                                              \
    return end_wait(CALL_WAIT, CALLER,                                                             \
                    WITHIN_LIMIT(until, true,                                                      \
                                 attempts++ && signals != *signals_of(condition) ? 0 : (wait),     \
                                 result == ETIMEDOUT))

WRAPPER(int, pthread_cond_timedwait, pthread_cond_t *condition, pthread_mutex_t *mutex,
        const struct timespec *until)
{
    WAIT_FOR_SIGNAL(REAL(pthread_cond_timedwait)(condition, mutex, limit.given));
}

WRAPPER(int, pthread_cond_clockwait, pthread_cond_t *condition, pthread_mutex_t *mutex,
        clockid_t clock, const struct timespec *until)
{
    WAIT_FOR_SIGNAL(REAL(pthread_cond_clockwait)(condition, mutex, clock, limit.given));
}

WRAPPER(int, cnd_wait, cnd_t *condition, mtx_t *mutex)
{
    before_condition(condition, mutex, THREAD_WAITING, CALLER);
    return end_wait(CALL_WAIT, CALLER, REAL(cnd_wait)(condition, mutex));
}

/* For a wait whose blocking we cannot foresee: leaves the thread marked as running. */
static void begin_unmarked_wait(enum call call, const void *object)
{
    self.waiting_in = call;
    self.waiting_for = (uintptr_t)object;
}

static void before_semaphore(sem_t *semaphore, enum thread_state state, uintptr_t caller)
{
    uint32_t ticket = enter(CALL_SEMAPHORE_WAIT, caller);
    tracing_note_call(CALL_SEMAPHORE_WAIT, caller, (uintptr_t)semaphore, 0);
    /* glibc keeps the count in the first word. */
    if (process.active && *(volatile uint32_t *)semaphore == 0)
        begin_wait(CALL_SEMAPHORE_WAIT, semaphore, state, ticket);
    else
        begin_unmarked_wait(CALL_SEMAPHORE_WAIT, semaphore);
}

WRAPPER(int, sem_wait, sem_t *semaphore)
{
    before_semaphore(semaphore, THREAD_WAITING, CALLER);
    return end_wait(CALL_SEMAPHORE_WAIT, CALLER, REAL(sem_wait)(semaphore));
}

WRAPPER(int, sem_timedwait, sem_t *semaphore, const struct timespec *until)
{
    before_semaphore(semaphore, THREAD_SLEEPING, CALLER);
    return end_wait(CALL_SEMAPHORE_WAIT, CALLER,
                    WITHIN_LIMIT(until, true, REAL(sem_timedwait)(semaphore, limit.given),
                                 result && errno == ETIMEDOUT));
}

WRAPPER(int, sem_clockwait, sem_t *semaphore, clockid_t clock, const struct timespec *until)
{
    before_semaphore(semaphore, THREAD_SLEEPING, CALLER);
    return end_wait(CALL_SEMAPHORE_WAIT, CALLER,
                    WITHIN_LIMIT(until, true, REAL(sem_clockwait)(semaphore, clock, limit.given),
                                 result && errno == ETIMEDOUT));
}

WRAPPER(int, pthread_barrier_wait, pthread_barrier_t *barrier)
{
    before_release(CALL_BARRIER, barrier, CALLER);
    begin_unmarked_wait(CALL_BARRIER, barrier);
    if (process.active)
        tracing_synchronise();
    return end_wait(CALL_BARRIER, CALLER, REAL(pthread_barrier_wait)(barrier));
}

static long futex(const long *arguments, uintptr_t caller)
{
    const void *word = (const void *)arguments[0];
    int operation = (int)arguments[1] & FUTEX_CMD_MASK;
    bool waits = operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET;
    enum call call = waits ? CALL_FUTEX_WAIT : CALL_FUTEX_WAKE;
    before_release(call, word, caller);
    if (waits) {
        uint32_t ticket = process.active ? scheduler_ticket() : 0;
        /* Requeueing nobody compares the word as a wait would, and cannot fault. */
        if (process.active &&
            SYSTEM(futex, word, FUTEX_CMP_REQUEUE_PRIVATE, 0, 0, word, arguments[2]) == 0)
            begin_wait(call, word, arguments[3] ? THREAD_SLEEPING : THREAD_WAITING, ticket);
        else
            begin_unmarked_wait(call, word);
    }
    /* For other operations the fourth argument may be a number; a relative limit is never read. */
    long status =
        WITHIN_LIMIT((const struct timespec *)arguments[3], operation == FUTEX_WAIT_BITSET,
                     REAL(syscall)(SYS_futex, arguments[0], arguments[1], arguments[2], limit.given,
                                   arguments[4], arguments[5]),
                     waits && result && errno == ETIMEDOUT);
    if (waits)
        end_wait(call, caller, 0);
    else
        after_release(call, word, caller, 0);
    return status;
}

/* What the wrappers of libc's functions would have noted. */
static void before_system_call(long number, const long *arguments)
{
    if (number == SYS_tgkill)
        deaths_note_sending((int)arguments[2], (pid_t)arguments[0], arguments[1] != system_tid());
    if (number == SYS_kill || number == SYS_pidfd_send_signal)
        deaths_note_sending((int)arguments[1], number == SYS_kill ? (pid_t)arguments[0] : 0, false);
    if (number == SYS_membarrier)
        overtaking_note_barrier();
    if (number == SYS_getpid)
        process.tainted = true;
    if (number == SYS_getrandom)
        effects_note_draw((size_t)arguments[1], (unsigned)arguments[2]);
    if (number == SYS_seccomp)
        runtime_stand_down();
    /* Behind our back, the program may block or take over the signal that probes need. */
    if ((number == SYS_rt_sigprocmask && arguments[1]) || number == SYS_rt_sigaction ||
        number == SYS_clone)
        probes_retire(FACT_RETIRED);
}

/* Rust's locks and C++'s atomic waits come this way. */
WRAPPER(long, syscall, long number, ...)
{
    long arguments[6];
    TAKE_ARGUMENTS(arguments, number);
    if (number == SYS_futex)
        return futex(arguments, CALLER);
    before_system_call(number, arguments);
    long result = REAL(syscall)(number, arguments[0], arguments[1], arguments[2], arguments[3],
                                arguments[4], arguments[5]);
    if (number == SYS_setitimer)
        effects_note_alarm();
    return result;
}
