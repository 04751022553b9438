/*
 * The machine code of probes. Everything here is safe in a signal handler.
 *
 * A stub is a copy of one instruction, with calls to the probe before and after it. The stubs of a
 * run follow each other, and then jump back. Every run of a module is patched with the same jump,
 * whose distance is made of bytes that trap, so a thread that enters in its middle is caught. That
 * jump lands in a mirror of the module's code, which holds only jumps to the stubs.
 */
#pragma once

#include "harness/runtime/machine.h"

/* What a stub tells the probe: the index of a struct probe, and these bits. */
#define TICKET_INDEX 0x1fffff
#define TICKET_WRITES 0x200000
#define TICKET_LOGGED 0x400000       /* only in the shadow */
#define TICKET_ISSUED 0x800000       /* so that 0 is none */
#define TICKET_NO_SHORTCUT 0x1000000 /* the shadow has no room for these two */
#define TICKET_AFTER 0x2000000

enum { STUBS_HEAD_BYTES = 64, MOST_STUB_BYTES = 96, MACHINE_CONTEXT_WORDS = 18 };

/* The distances from code to its mirror that can be used, the best first, and then 0. */
extern const int32_t stubs_distances[];

struct stub {
    uint8_t *start;
    const struct instruction *instruction;
    uintptr_t pc;           /* of the original */
    uint32_t before, after; /* tickets */
};

/* A module's stubs lie after a head. Writing one returns its end, or NULL if it is out of reach. */
void stubs_write_head(uint8_t *head);
uint8_t *stubs_write(const struct stub *stub, const uint8_t *head);

/* Other threads may be running the code: each instruction in it traps before it is broken. */
void stubs_patch(volatile uint8_t *code, int32_t distance);
bool stubs_is_patch(const uint8_t *code, int32_t distance);

struct arguments {
    uintptr_t values[3]; /* those of a call; of an instruction, the first is what it touches */
    uintptr_t repeats;   /* of an INSTRUCTION_REPEATS */
};

/*
 * probe_visit is what a stub calls unless its shortcut applies (see shadow.h). It runs on the
 * thread's own stack and keeps the vector registers. If it returns true, the thread traps.
 */
bool probe_visit(uint32_t ticket, uintptr_t first, uintptr_t second, uintptr_t third,
                 uintptr_t repeats);

/* Whether the context is that of such a trap, and then for which visit. */
bool stubs_read_trap(const ucontext_t *context, uint32_t *ticket, struct arguments *arguments);

/* Does nothing unless the context is that of such a trap. */
void stubs_set_third_argument(ucontext_t *context, uintptr_t value);

/* Moves a context that is at an original plain load past it, as if it had read the value. */
void stubs_skip_load(ucontext_t *context, const struct instruction *load, uint64_t value);

/* These two take a context back: from the probe to its stub, and from there to the original. */
void stubs_leave_probe(ucontext_t *context);
void stubs_leave(ucontext_t *context, const struct stub *stub);

/* The registers that those two may change. */
void stubs_save(const ucontext_t *context, uint64_t words[MACHINE_CONTEXT_WORDS]);
void stubs_restore(ucontext_t *context, const uint64_t words[MACHINE_CONTEXT_WORDS]);
