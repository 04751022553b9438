/* A machine instruction, decoded by the driver so that the runtime needs no decoder. */
#pragma once

#include "harness/common/random.h"

enum instruction_flag {
    INSTRUCTION_READS = 1,
    INSTRUCTION_WRITES = 2,
    INSTRUCTION_ATOMIC = 4,
    INSTRUCTION_CALLS = 8,       /* pushes a return address and leaves */
    INSTRUCTION_JUMPS = 16,      /* a tail call */
    INSTRUCTION_NAMED = 32,      /* the call or jump goes to an imported function */
    INSTRUCTION_EXCHANGES = 64,  /* atomically, as taking a lock does */
    INSTRUCTION_DIVISIBLE = 128, /* loads and stores one word, and another CPU can come between */
    INSTRUCTION_REPEATS = 256,   /* fills or copies a block, of which `size` is one element */
};

/* What it takes to make a copy work at another address. */
enum instruction_form {
    FORM_FIXED,      /* nothing would */
    FORM_PLAIN,      /* at most a new distance at `relative_at` */
    FORM_SHORT_JUMP, /* a wider distance */
    FORM_CALL,       /* a push of the original return address, and a jump */
};

/* A run is consecutive instructions that move to a stub together. Its first one is patched. */
enum patch {
    PATCH_NONE, /* it belongs to the run of the one before */
    PATCH_JUMP,
    PATCH_TRAP, /* there is no room for a jump */
};
enum { JUMP_BYTES = 5 };

/* Other registers go by their number in the instruction set's encoding. */
enum { REGISTER_NONE = 0xff, REGISTER_NEXT_PC = 0xfe };

struct instruction {
    uint32_t offset;      /* the ELF virtual address: the load bias is added to it */
    int32_t displacement; /* it touches base + index * scale + displacement */
    uint16_t checksum;
    uint16_t flags;
    uint8_t base, index, scale;
    uint8_t size;        /* of the access, in bytes */
    uint8_t relative_at; /* where a 32-bit field relative to the next instruction is, or 0 */
    uint8_t opcode_at;   /* where a call's opcode is, so that a copy can be made a jump */
    uint8_t length, form, patch;
    /* Of a store, if a plain load follows with only arithmetic between: how many bytes on. */
    uint8_t next_load;
    uint8_t destination; /* the register that a plain load fills, or REGISTER_NONE */
};

/* Whether the processor may do the load that follows before others see this store. */
static inline bool instruction_can_be_overtaken(const struct instruction *store)
{
    return store->next_load && !(store->flags & (INSTRUCTION_READS | INSTRUCTION_ATOMIC));
}

/* Nothing is patched unless memory matches the file that was decoded. */
static inline uint16_t instruction_checksum(const uint8_t *bytes, size_t length)
{
    return (uint16_t)hash_mix(hash_bytes(bytes, length), 0);
}

/* A module is known by a hash of its first bytes, which hold its layout and its build id. */
enum { MODULE_KEY_BYTES = 1024 };
