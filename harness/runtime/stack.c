/* Each thread unwinds its own stack, so stacks need no ptrace. Runs in signal handlers. */
#include "harness/runtime/runtime.h"

#include <unwind.h>

struct walk {
    volatile uint64_t *frames;
    size_t room;
    bool in_handler; /* still among the frames of our own signal handler */
};

static _Unwind_Reason_Code add_frame(struct _Unwind_Context *frame, void *argument)
{
    struct walk *walk = argument;
    int interrupted = 0;
    uintptr_t pc = _Unwind_GetIPInfo(frame, &interrupted);
    if (walk->in_handler && !interrupted)
        return _URC_NO_REASON;
    walk->in_handler = false;
    uint64_t count = walk->frames[0] + 1;
    if (!pc || count >= walk->room)
        return _URC_END_OF_STACK;
    /* Counted as it grows: a corrupt stack may kill us at the next step. */
    walk->frames[count] = interrupted ? pc : pc - 1;
    walk->frames[0] = count;
    return _URC_NO_REASON;
}

void stack_capture(uint64_t *frames, size_t room, const ucontext_t *interrupted)
{
    OWN_WORK;
    bool was_busy = self.busy;
    self.busy = true;
    frames[0] = 0;
    _Unwind_Backtrace(add_frame, &(struct walk){frames, room, interrupted != NULL});
    self.busy = was_busy;
}
