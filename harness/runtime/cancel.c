/*
 * Asynchronous cancellation unwinds from wherever its signal strikes, and the copy of an
 * instruction has no unwind entry. So a thread that allows it runs each copy as a single step, with
 * that signal blocked. Safe in signal handlers.
 */
#include "harness/runtime/runtime.h"

#define CANCEL_BIT SIGNAL_BIT(__SIGRTMIN) /* libc keeps the first real-time signal for this */

WRAPPER(int, pthread_setcanceltype, int type, int *old)
{
    if (type == PTHREAD_CANCEL_ASYNCHRONOUS)
        self.cancels_anywhere = true;
    int result = REAL(pthread_setcanceltype)(type, old);
    if (type == PTHREAD_CANCEL_DEFERRED)
        self.cancels_anywhere = false;
    return result;
}

void cancel_begin_step(ucontext_t *context)
{
    uint64_t *mask = (uint64_t *)&context->uc_sigmask;
    if (self.cancels_anywhere && !(*mask & CANCEL_BIT)) {
        *mask |= CANCEL_BIT;
        machine_set_stepping(context, true);
    }
}

bool cancel_end_step(ucontext_t *context)
{
    uint64_t *mask = (uint64_t *)&context->uc_sigmask;
    if (!self.cancels_anywhere || !(*mask & CANCEL_BIT) || !machine_is_stepping(context))
        return false;
    *mask &= ~CANCEL_BIT;
    machine_set_stepping(context, false);
    return true;
}

bool cancel_hold_off(void)
{
    return self.cancels_anywhere && !(system_mask(SIG_BLOCK, CANCEL_BIT) & CANCEL_BIT);
}

void cancel_allow(void)
{
    system_mask(SIG_UNBLOCK, CANCEL_BIT);
}
