/* Hand-written x86-64 routines, for programs that need exact instructions. */
#pragma once

#include "correct.h"

#ifdef __cplusplus
#define LOCAL extern "C" __attribute__((visibility("hidden")))
#else
#define LOCAL extern __attribute__((visibility("hidden")))
#endif

#define IN_SECTION(section, text) ".pushsection " section "\n" text "\n.popsection\n"
#define CONSTANT(text) IN_SECTION(".rodata", text)

/* These have unwind entries, as compiled functions do, so that they count as places to pause. */
#define FUNCTION(name, body)                                                                       \
    ".type " #name ", @function\n" #name ":\n.cfi_startproc\n" body                                \
    "\nret\n.cfi_endproc\n.size " #name ", . - " #name "\n"
#define ROUTINE(name, body) __asm__(IN_SECTION(".text", FUNCTION(name, body)))

#define PUSH(operand) "pushq " operand "; .cfi_adjust_cfa_offset 8;"
#define POP(operand) "popq " operand "; .cfi_adjust_cfa_offset -8;"

/* A routine whose MARKs are numbered from 0, and found by AT. They are kept as offsets, so that no
 * symbol or address in the file tells a rewriter where they are. */
#define MARKED(name, body)                                                                         \
    LOCAL const unsigned short name##_marks[];                                                     \
    LOCAL void name(void);                                                                         \
    ROUTINE(name, CONSTANT(".balign 2\n" #name "_marks:") "99:\n" body)
#define MARK "98:\n" CONSTANT(".short 98b - 99b")
#define AT(name, mark) ((char *)(name) + name##_marks[mark])

/* For a cast to the routine's real type. */
static inline void *code_of(void (*routine)(void))
{
    return (void *)routine;
}

enum { CARRY_FLAG = 0x1, TRAP_FLAG = 0x100, DIRECTION_FLAG = 0x400 };

static inline greg_t *registers_of(void *context)
{
    return ((ucontext_t *)context)->uc_mcontext.gregs;
}
