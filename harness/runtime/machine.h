/* All that the runtime knows about the processor. Everything here is safe in a signal handler. */
#pragma once

#include "harness/runtime/instruction.h"

#include <ucontext.h>

enum { BREAKPOINT = 0xcc, COPY_BYTES = 32, MACHINE_REGISTERS = 16 };

uintptr_t machine_pc(const ucontext_t *context);
void machine_set_pc(ucontext_t *context, uintptr_t pc);
uintptr_t machine_stack_pointer(const ucontext_t *context);
void machine_registers(const ucontext_t *context, uint64_t registers[MACHINE_REGISTERS]);

/* A thread that is stepping gets SIGTRAP after each instruction. */
bool machine_is_stepping(const ucontext_t *context);
void machine_set_stepping(ucontext_t *context, bool stepping);

/* Whether the instruction before `pc` may be one that traps. */
bool machine_follows_trap(uintptr_t pc);

/* After a call to an address with no code, returns from it so that the stack can be unwound. */
void machine_abandon_call(ucontext_t *context);

/* Makes an empty function jump to `target`, if there is room. No other thread may be running. */
bool machine_redirect(uintptr_t function, void (*target)(void));

/* What the instruction at `pc` is about to touch, or the first arguments of its call. */
uintptr_t machine_address(const ucontext_t *context, const struct instruction *instruction,
                          uintptr_t pc);
uintptr_t machine_argument(const ucontext_t *context, int index);

/*
 * A breakpoint stays in place while threads run a copy of its instruction, so no visit is missed
 * and none costs a single step. Writing fails if the copy is too far from what it refers to.
 */
bool machine_write_copy(uint8_t *copy, const struct instruction *instruction, uintptr_t pc,
                        bool traps_after);
void machine_enter_copy(ucontext_t *context, const struct instruction *instruction, uintptr_t pc,
                        const uint8_t *copy);
void machine_leave_copy(ucontext_t *context, const struct instruction *instruction, uintptr_t pc,
                        const uint8_t *copy);
