/* Without a decoder there are no probes, so none of this is reached but for what does nothing. */
#include "harness/runtime/stubs.h"

#ifndef __x86_64__

#include <stddef.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"

const int32_t stubs_distances[] = {0};

void stubs_write_head(uint8_t *head)
{
}

uint8_t *stubs_write(const struct stub *stub, const uint8_t *head)
{
    return NULL;
}

void stubs_patch(volatile uint8_t *code, int32_t distance)
{
}

bool stubs_is_patch(const uint8_t *code, int32_t distance)
{
    return false;
}

bool stubs_read_trap(const ucontext_t *context, uint32_t *ticket, struct arguments *arguments)
{
    return false;
}

void stubs_set_third_argument(ucontext_t *context, uintptr_t value)
{
}

void stubs_skip_load(ucontext_t *context, const struct instruction *load, uint64_t value)
{
}

void stubs_leave_probe(ucontext_t *context)
{
}

void stubs_leave(ucontext_t *context, const struct stub *stub)
{
}

void stubs_save(const ucontext_t *context, uint64_t words[MACHINE_CONTEXT_WORDS])
{
}

void stubs_restore(ucontext_t *context, const uint64_t words[MACHINE_CONTEXT_WORDS])
{
}

#endif
