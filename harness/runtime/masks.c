/*
 * With its signal blocked, a trap kills the process, and a fault does so before its stack is
 * logged. So those signals are kept out of every mask, while each thread remembers what the program
 * asked for. Safe in signal handlers.
 */
#include "harness/runtime/runtime.h"

enum { TIMER_CALLBACKS = 256 };

/* Returns the signals that it left out of `copy`. */
static uint64_t copy_mask(const sigset_t *set, sigset_t *copy)
{
    uint64_t given = *(const uint64_t *)set, left_out = given & signals_to_hear();
    *(uint64_t *)copy = given & ~left_out;
    return left_out;
}

void masks_adopt_thread(void)
{
    uint64_t blocked = system_mask(SIG_BLOCK, 0) & signals_to_hear();
    if (!blocked)
        return;
    self.hidden |= blocked & ~self.put_off;
    system_mask(SIG_UNBLOCK, blocked);
}

/* A child of vfork runs in its parent's memory, but has a mask of its own. */
static uint64_t *hidden_signals(void)
{
    static _Thread_local int borrower;
    static _Thread_local uint64_t borrower_hidden;
    int pid = system_pid();
    if (pid == process.pid)
        return &self.hidden;
    if (pid != borrower)
        borrower_hidden = self.hidden;
    borrower = pid;
    return &borrower_hidden;
}

/*
 * sigsetmask, setcontext and raw system calls change a mask out of our sight. If every signal that
 * was blocked together with the hidden ones is free again, so are they.
 */
uint64_t masks_hidden(uint64_t real_mask)
{
    uint64_t *hidden = hidden_signals();
    if (self.beside_hidden && !(self.beside_hidden & real_mask))
        *hidden = 0;
    return *hidden;
}

static uint64_t hidden_now(void)
{
    return *hidden_signals() ? masks_hidden(system_mask(SIG_BLOCK, 0)) : 0;
}

uint64_t masks_make_real(void)
{
    uint64_t hidden = process.arena ? hidden_now() : 0;
    if (hidden) {
        probes_spare_libc();
        system_mask(SIG_BLOCK, hidden);
    }
    return hidden;
}

static int change_mask(__typeof__(sigprocmask) *forward, int how, const sigset_t *set,
                       sigset_t *old)
{
    if (!process.arena)
        return forward(how, set, old);
    sigset_t copy = {0};
    uint64_t before = hidden_now(), *hidden = hidden_signals();
    /* Before the call, since unblocking delivers a pending signal at once. */
    if (set && how == SIG_UNBLOCK) {
        *hidden &= ~*(const uint64_t *)set;
    } else if (set) {
        *hidden = (how == SIG_BLOCK ? before : 0) | copy_mask(set, &copy);
        set = &copy;
    }
    if (set && hidden == &self.hidden && how == SIG_UNBLOCK)
        self.beside_hidden &= ~*(const uint64_t *)set;
    else if (set && hidden == &self.hidden && (how != SIG_BLOCK || *hidden != before))
        self.beside_hidden = *(const uint64_t *)set;
    int result = forward(how, set, old);
    if (result != 0)
        *hidden = before;
    else if (old)
        *(uint64_t *)old |= before;
    return result;
}

WRAPPER(int, sigprocmask, int how, const sigset_t *set, sigset_t *old)
{
    return change_mask(REAL(sigprocmask), how, set, old);
}

WRAPPER(int, pthread_sigmask, int how, const sigset_t *set, sigset_t *old)
{
    return change_mask(REAL(pthread_sigmask), how, set, old);
}

/* These wait under a mask of their own, which the handlers that interrupt them inherit. */
#define MASKED_WAIT(name, arguments, ...)                                                          \
    WRAPPER(int, name, __VA_ARGS__)                                                                \
    {                                                                                              \
        sigset_t copy = {0};                                                                       \
        uint64_t before = self.hidden;                                                             \
        if (set && process.arena) {                                                                \
            self.hidden = copy_mask(set, &copy);                                                   \
            set = &copy;                                                                           \
        }                                                                                          \
        int result = REAL(name) arguments;                                                         \
        self.hidden = before;                                                                      \
        return result;                                                                             \
    }

MASKED_WAIT(sigsuspend, (set), const sigset_t *set)
MASKED_WAIT(ppoll, (polled, count, limit, set), struct pollfd *polled, nfds_t count,
            const struct timespec *limit, const sigset_t *set)
MASKED_WAIT(pselect, (count, reads, writes, errors, limit, set), int count, fd_set *reads,
            fd_set *writes, fd_set *errors, const struct timespec *limit, const sigset_t *set)
MASKED_WAIT(epoll_pwait, (poller, events, room, limit, set), int poller, struct epoll_event *events,
            int room, int limit, const sigset_t *set)
MASKED_WAIT(epoll_pwait2, (poller, events, room, limit, set), int poller,
            struct epoll_event *events, int room, const struct timespec *limit, const sigset_t *set)

/* A jump out of a handler brings back a mask from before it. */
#define JUMP(name)                                                                                 \
    WRAPPER(void, name, sigjmp_buf target, int value)                                              \
    {                                                                                              \
        if (target->__mask_was_saved) {                                                            \
            self.hidden &= ~self.hidden_by_handlers;                                               \
            self.hidden_by_handlers = 0;                                                           \
        }                                                                                          \
        REAL(name)(target, value);                                                                 \
    }

JUMP(siglongjmp)
JUMP(longjmp)
JUMP(__longjmp_chk)

static struct timer_callback {
    void (*function)(union sigval);
    union sigval value;
} timer_callbacks[TIMER_CALLBACKS];

static void run_timer_callback(union sigval value)
{
    const struct timer_callback *callback = value.sival_ptr;
    masks_adopt_thread();
    callback->function(callback->value);
}

/* libc runs these callbacks on threads of its own, with every signal blocked. */
WRAPPER(int, timer_create, clockid_t clock, struct sigevent *event, timer_t *timer)
{
    static _Atomic size_t used;
    if (!process.arena || !event || event->sigev_notify != SIGEV_THREAD)
        return REAL(timer_create)(clock, event, timer);
    struct sigevent redirected = *event;
    size_t slot = used++;
    if (slot < TIMER_CALLBACKS) {
        timer_callbacks[slot] =
            (struct timer_callback){event->sigev_notify_function, event->sigev_value};
        redirected.sigev_notify_function = run_timer_callback;
        redirected.sigev_value.sival_ptr = &timer_callbacks[slot];
    }
    /* Those threads also call malloc, which must be free of probes. */
    if (slot >= TIMER_CALLBACKS || heap_is_foreign())
        probes_retire(FACT_RETIRED);
    return REAL(timer_create)(clock, &redirected, timer);
}
