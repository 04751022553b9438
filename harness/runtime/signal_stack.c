/*
 * Our handlers run on a stack of their own, so that small thread stacks suffice and an overflow can
 * be reported. A stack that the program installs takes its place. Safe in signal handlers.
 */
#include "harness/runtime/runtime.h"

#include <errno.h>
#include <sys/auxv.h>

enum { STACK_BYTES = 256 << 10, STACKS = 4096, STACKS_PER_MAPPING = 8, HANDLER_BYTES = 4096 };

/* Kept for the next thread: unmapping would interrupt every CPU that runs the process. */
static _Atomic(char *) mappings[STACKS / STACKS_PER_MAPPING];
static _Atomic bool taken[STACKS];
static _Thread_local size_t own_slot;

static char *take_stack(void)
{
    for (own_slot = 0; own_slot < STACKS; own_slot++) {
        if (taken[own_slot] || atomic_exchange(&taken[own_slot], true))
            continue;
        _Atomic(char *) *mapping = &mappings[own_slot / STACKS_PER_MAPPING];
        char *none = NULL;
        if (!*mapping) {
            size_t bytes = (size_t)STACK_BYTES * STACKS_PER_MAPPING;
            char *fresh = system_map(0, bytes, PROT_READ | PROT_WRITE);
            SYSTEM(madvise, fresh, bytes, MADV_NOHUGEPAGE);
            if (!atomic_compare_exchange_strong(mapping, &none, fresh) && fresh)
                SYSTEM(munmap, fresh, bytes);
        }
        return *mapping ? *mapping + own_slot % STACKS_PER_MAPPING * STACK_BYTES : NULL;
    }
    return NULL;
}

static bool is_too_small_for_traps(const stack_t *stack)
{
    size_t frame = getauxval(AT_MINSIGSTKSZ); /* 0 before Linux 5.14 */
    /* The kernel's figure allows for matrix registers, which a thread must ask for to get. */
    return stack->ss_size < (frame && frame < 4096 ? frame : 4096) + HANDLER_BYTES;
}

void signal_stack_install(void)
{
    char *stack = take_stack();
    if (!stack) {
        log_fact(FACT_THREADS_FULL);
        return;
    }
    self.own_signal_stack = (stack_t){.ss_sp = stack, .ss_size = STACK_BYTES};
    if (!self.has_program_signal_stack)
        SYSTEM(sigaltstack, &self.own_signal_stack, NULL);
}

void signal_stack_release(void)
{
    stack_t current = {0};
    SYSTEM(sigaltstack, NULL, &current);
    if (!self.own_signal_stack.ss_sp ||
        (current.ss_sp == self.own_signal_stack.ss_sp &&
         SYSTEM(sigaltstack, &(stack_t){.ss_flags = SS_DISABLE}, NULL) != 0))
        return;
    self.own_signal_stack = (stack_t){0};
    taken[own_slot] = false;
}

WRAPPER(int, sigaltstack, const stack_t *stack, stack_t *old)
{
    bool installs = stack && !(stack->ss_flags & SS_DISABLE);
    if (installs && is_too_small_for_traps(stack))
        probes_retire(FACT_RETIRED);
    stack_t found = {0};
    long result = SYSTEM(sigaltstack, stack, &found);
    if (result != 0) {
        errno = (int)-result;
        return -1;
    }
    if (stack)
        self.has_program_signal_stack = installs;
    if (stack && !installs && self.own_signal_stack.ss_sp)
        SYSTEM(sigaltstack, &self.own_signal_stack, NULL);
    if (old)
        *old =
            found.ss_sp == self.own_signal_stack.ss_sp ? (stack_t){.ss_flags = SS_DISABLE} : found;
    return 0;
}

/* A probe that does not trap runs on the program's stack, and needs less than any signal would. */
WRAPPER(void, makecontext, ucontext_t *context, void (*body)(void), int count, ...)
{
    enum { SMALLEST_PROBED_STACK = 2048 };
    long all[16];
    TAKE_ARGUMENTS(all, count);
    if (context->uc_stack.ss_size < SMALLEST_PROBED_STACK)
        probes_retire(FACT_RETIRED);
    REAL(makecontext)
    (context, body, count, all[0], all[1], all[2], all[3], all[4], all[5], all[6], all[7], all[8],
     all[9], all[10], all[11], all[12], all[13], all[14], all[15]);
}
