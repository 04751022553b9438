/*
 * A breakpoint hit with SIGTRAP blocked kills the process, so that signal is kept out of every
 * mask, while each thread remembers what the program asked for. Safe in signal handlers.
 */
#include "harness/runtime/runtime.h"

enum { TIMER_CALLBACKS = 256 };

static const sigset_t *without_trap(const sigset_t *set, sigset_t *copy)
{
    if (!set || !process.arena)
        return set;
    *(uint64_t *)copy = *(const uint64_t *)set & ~SIGNAL_BIT(SIGTRAP);
    return copy;
}

void masks_adopt_thread(void)
{
    if ((system_mask(SIG_BLOCK, 0) & SIGNAL_BIT(SIGTRAP)) == 0)
        return;
    self.trap_blocked |= !self.trap_put_off;
    system_mask(SIG_UNBLOCK, SIGNAL_BIT(SIGTRAP));
}

/* A child of vfork runs in its parent's memory, but has a mask of its own. */
static bool *trap_blocked(void)
{
    static _Thread_local int borrower;
    static _Thread_local bool borrower_blocked;
    int pid = system_pid();
    if (pid == process.pid)
        return &self.trap_blocked;
    if (pid != borrower)
        borrower_blocked = self.trap_blocked;
    borrower = pid;
    return &borrower_blocked;
}

bool masks_make_real(void)
{
    if (!process.arena || !*trap_blocked())
        return false;
    breakpoints_spare_libc();
    system_mask(SIG_BLOCK, SIGNAL_BIT(SIGTRAP));
    return true;
}

static int change_mask(__typeof__(sigprocmask) *forward, int how, const sigset_t *set,
                       sigset_t *old)
{
    if (!process.arena)
        return forward(how, set, old);
    sigset_t copy = {0};
    bool *blocked = trap_blocked(), was_blocked = *blocked;
    bool named = set && (*(const uint64_t *)set & SIGNAL_BIT(SIGTRAP));
    /* Before the call, since unblocking delivers a pending signal at once. */
    if (set && (named || how == SIG_SETMASK))
        *blocked = named && how != SIG_UNBLOCK;
    int result = forward(how, how == SIG_UNBLOCK ? set : without_trap(set, &copy), old);
    if (result != 0)
        *blocked = was_blocked;
    else if (old && was_blocked)
        *(uint64_t *)old |= SIGNAL_BIT(SIGTRAP);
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
        bool was_blocked = self.trap_blocked;                                                      \
        if (set)                                                                                   \
            self.trap_blocked = *(const uint64_t *)set & SIGNAL_BIT(SIGTRAP);                      \
        set = without_trap(set, &copy);                                                            \
        int result = REAL(name) arguments;                                                         \
        self.trap_blocked = was_blocked;                                                           \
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
        if (target->__mask_was_saved && self.trap_blocked_by_handler)                              \
            self.trap_blocked = self.trap_blocked_by_handler = false;                              \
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
    /* Those threads also call malloc, which must be free of breakpoints. */
    if (slot >= TIMER_CALLBACKS || heap_is_foreign())
        breakpoints_retire();
    return REAL(timer_create)(clock, &redirected, timer);
}
