/* A function's instructions, in the detail that following a value through registers takes. */
#pragma once

#include "harness/program/elf_file.h"

#include <stdint.h>

/* Sets of registers have a bit for each: the general ones, the vector ones, then the flags. */
enum { GENERAL_REGISTERS = 16, FLAGS_REGISTER = 63, NO_REGISTER = -1 };
enum { FIRST_ARGUMENTS = 0x100c4 }; /* rdi, rsi, rdx and xmm0 */

enum operation_kind {
    OPERATION_OTHER,
    OPERATION_LOAD,   /* of a whole general register */
    OPERATION_SUM,    /* a copy, an addition or an address, into a whole general register */
    OPERATION_SELECT, /* may drop one of two values, without a branch */
    OPERATION_FENCE,
    OPERATION_BRANCH,
    OPERATION_JUMP,
    OPERATION_CALL,
    OPERATION_END,
};

/* How a store moves its bytes. */
enum store {
    STORE_NONE,
    STORE_WORD,
    STORE_FLOAT,  /* as a floating-point number */
    STORE_VECTOR, /* wider than any that the processor makes atomic, or free to be unaligned */
};

struct operation {
    uint32_t offset;
    enum operation_kind kind;
    enum store store;
    bool partial;           /* it may leave some bytes of its memory operand untouched */
    bool on_stack;          /* its memory operand is */
    uint64_t reads, writes; /* registers */
    uint64_t addresses;     /* the registers that locate the memory which it touches */
    int8_t result;          /* of a load or a sum */
    int8_t terms[2];        /* the registers of a sum, or the base and index of a memory operand */
    uint32_t address;       /* that an operand names relative to the instruction, or 0 */
};

/* An stb_ds array by offset. It ends at any bytes that are no instruction. Only x86-64 has any. */
struct operation *operations_decode(struct span code);

/* The one at this offset, or NULL. */
const struct operation *operations_at(const struct operation *operations, uint64_t offset);
