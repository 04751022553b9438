/* All that the driver knows of an instruction set. Only x86-64 has a decoder. */
#pragma once

#include "harness/runtime/instruction.h"

enum flow {
    FLOW_NEXT,
    FLOW_BRANCH, /* to the target or to the next instruction */
    FLOW_CALL,
    FLOW_JUMP,
    FLOW_END,
};

struct decoded {
    /* Its flags are 0 unless it can be moved, and calls, jumps, or reaches beyond the stack. */
    struct instruction instruction;
    enum flow flow;
    bool is_padding;    /* of the kinds that fill the space between functions */
    bool only_computes; /* with registers: it touches no memory, and is no fence */
    uint32_t target;    /* of a direct branch, call or jump; else 0 */
    uint32_t address;   /* that an operand names relative to the instruction; else 0 */
    uint64_t shape;     /* a hash that leaves out whatever moves when a program is linked again */
};

/* Whether we can decode for this ELF machine number. */
bool decoder_knows(unsigned machine);

/* The number that debug information has for an instruction's base register, or -1. */
int decoder_dwarf_register(uint8_t base);

/* As in an unwind entry, going by the first bytes of a function that has none. */
enum { DECODER_PROLOGUE_BYTES = 8 };
uint32_t decoder_frame_registers(const uint8_t *bytes, size_t size);

/*
 * False for bytes that are no instruction, or one so unlikely in a program that they must be data.
 * `frame_registers` is as in an unwind entry.
 */
bool decoder_decode(const uint8_t *bytes, size_t size, uint32_t offset, uint32_t frame_registers,
                    struct decoded *decoded);
