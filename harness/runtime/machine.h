/* All that the runtime knows about the processor. Everything here is safe in a signal handler. */
#pragma once

#include "harness/runtime/instruction.h"

#include <ucontext.h>

enum { TRAP_BYTE = 0xcc, MACHINE_REGISTERS = 16 };

/* Where a context keeps each register, by its number in an instruction. */
extern const int machine_register_slots[MACHINE_REGISTERS];

uintptr_t machine_thread_pointer(void);
uintptr_t machine_pc(const ucontext_t *context);
void machine_set_pc(ucontext_t *context, uintptr_t pc);
uintptr_t machine_stack_pointer(const ucontext_t *context);
void machine_registers(const ucontext_t *context, uint64_t registers[MACHINE_REGISTERS]);

/* Whether the instruction before `pc` may be one that traps. */
bool machine_follows_trap(uintptr_t pc);

/* After a call to an address with no code, returns from it so that the stack can be unwound. */
void machine_abandon_call(ucontext_t *context);

/* Whether the processor checks each return against a stack of its own. */
bool machine_has_shadow_stack(void);

/* Makes an empty function jump to `target`, if there is room. No other thread may be running. */
bool machine_redirect(uintptr_t function, void (*target)(void));

/* Returns where it ends, or NULL if the target is too far. */
uint8_t *machine_write_jump(uint8_t *at, uintptr_t target);
