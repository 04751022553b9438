/* Runs a routine with every general register and flag chosen, and reads them all back. */
#pragma once

#include "assembly.h"

/* Carry, parity, adjust, zero, sign, direction and overflow. */
enum { USER_FLAGS = 0xcd5 };

/* In the order of a signal's context. */
struct state {
    greg_t of[REG_EFL + 1];
};

#define EACH_REGISTER_BUT_RDI(text)                                                                \
    ".set .Lslot, 0\n.irp name, r8,r9,r10,r11,r12,r13,r14,r15,rdi,rsi,rbp,rbx,rdx,rax,rcx\n"       \
    ".if .Lslot - 64\n" text "\n.endif\n.set .Lslot, .Lslot + 8\n.endr\n"

// clang-format off
MARKED(switch_state,
       ".irp name, rbx,rbp,r12,r13,r14,r15\n" PUSH("%\\name") ".cfi_rel_offset %\\name, 0\n.endr\n"
       PUSH("%rdx") PUSH("%rsi") PUSH("128(%rdi)")
       "lea -8(%rsp), %rax; mov %rax, 120(%rdi);"
       PUSH("136(%rdi)") "popf; .cfi_adjust_cfa_offset -8\n"
       EACH_REGISTER_BUT_RDI("mov .Lslot(%rdi), %\\name") "mov 64(%rdi), %rdi;"
       "call *(%rsp);" MARK
       "xchg %rdi, 8(%rsp)\n"
       EACH_REGISTER_BUT_RDI("mov %\\name, .Lslot(%rdi)")
       "pushf; .cfi_adjust_cfa_offset 8;" POP("136(%rdi)") "cld;"
       "lea -8(%rsp), %rax; mov %rax, 120(%rdi);"
       POP("128(%rdi)") POP("64(%rdi)") POP("%rdx")
       ".irp name, r15,r14,r13,r12,rbp,rbx\n" POP("%\\name") ".cfi_restore %\\name\n.endr");
// clang-format on

/* Every register differs from the others, in both halves. */
static inline struct state state_for(void (*routine)(void), greg_t flags)
{
    struct state state;
    for (int i = 0; i < REG_RIP; i++)
        state.of[i] = 0x0101010101010101 * (i + 1);
    state.of[REG_RIP] = (greg_t)routine;
    state.of[REG_EFL] = flags;
    return state;
}

/* Before the routine starts, `state` is given the stack pointer that it starts with. */
static inline struct state run_from(struct state *state)
{
    struct state after;
    ((void (*)(struct state *, struct state *))code_of(switch_state))(state, &after);
    return after;
}

static inline void check_state(const greg_t *found, const struct state *expected)
{
    CHECK(found[REG_RIP] == expected->of[REG_RIP]);
    CHECK(found[REG_RSP] == expected->of[REG_RSP]);
    CHECK((found[REG_EFL] & (USER_FLAGS | TRAP_FLAG)) == (expected->of[REG_EFL] & USER_FLAGS));
    for (int i = 0; i < REG_RSP; i++)
        CHECK(found[i] == expected->of[i]);
}
