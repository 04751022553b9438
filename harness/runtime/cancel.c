/*
 * Asynchronous cancellation unwinds from wherever its signal strikes, and a stub has no unwind
 * entry. So libc's handler for that signal gets a wrapper, which first hides the probe.
 */
#include "harness/runtime/runtime.h"

#define CANCEL_SIGNAL __SIGRTMIN /* libc keeps the first real-time signal for this */
#define CANCEL_BIT SIGNAL_BIT(CANCEL_SIGNAL)

/* As the kernel takes it, since libc's sigaction refuses that signal. */
static struct kernel_action {
    void (*handler)(int, siginfo_t *, void *);
    uint64_t rest[3];
} libc_action;
static _Atomic bool any_cancels_anywhere;

WRAPPER(int, pthread_setcanceltype, int type, int *old)
{
    if (type == PTHREAD_CANCEL_ASYNCHRONOUS) {
        self.cancels_anywhere = true;
        any_cancels_anywhere = true;
    }
    int result = REAL(pthread_setcanceltype)(type, old);
    if (type == PTHREAD_CANCEL_DEFERRED)
        self.cancels_anywhere = false;
    return result;
}

/* Runs in a signal handler. */
static void on_cancel(int number, siginfo_t *info, void *context)
{
    struct hidden_probe hidden;
    probes_hide(context, &hidden);
    bool was_own = own_work_set(false);
    libc_action.handler(number, info, context);
    own_work_set(was_own);
    probes_go_on(context, &hidden);
}

static void *await_cancellation(void *unused)
{
    for (;;)
        pause();
    return unused;
}

/* libc installs its handler when it first cancels a thread, so it is given one of ours. */
static void wrap_handler(void)
{
    uint64_t mask = system_mask(SIG_BLOCK, ALL_BUT_FAULTS & ~SIGNAL_BIT(SIGTRAP) & ~CANCEL_BIT);
    int state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
    pthread_t thread;
    if (REAL(pthread_create)(&thread, NULL, await_cancellation, NULL) == 0) {
        REAL(pthread_cancel)(thread);
        REAL(pthread_join)(thread, NULL);
        SYSTEM(rt_sigaction, CANCEL_SIGNAL, NULL, &libc_action, sizeof mask);
        struct kernel_action wrapped = libc_action;
        wrapped.handler = on_cancel;
        if (libc_action.handler)
            SYSTEM(rt_sigaction, CANCEL_SIGNAL, &wrapped, NULL, sizeof mask);
    }
    system_mask(SIG_SETMASK, mask);
    pthread_setcancelstate(state, NULL);
}

WRAPPER(int, pthread_cancel, pthread_t thread)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (process.probed && any_cancels_anywhere)
        pthread_once(&once, wrap_handler);
    return REAL(pthread_cancel)(thread);
}

bool cancel_hold_off(void)
{
    return self.cancels_anywhere && !(system_mask(SIG_BLOCK, CANCEL_BIT) & CANCEL_BIT);
}

void cancel_allow(void)
{
    system_mask(SIG_UNBLOCK, CANCEL_BIT);
}
