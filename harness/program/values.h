/* Following values through the registers of one function. */
#pragma once

#include "harness/program/operations.h"

/*
 * Whether what a load gives is put to use before the code can go another way. A compiler may load
 * early what the source reads only under a condition, and such a load is no race.
 */
bool values_is_used(const struct operation *operations, const struct operation *load);

/* The static variable that an operand lies in, or else the one that points to its block. */
struct origin {
    uint64_t variable; /* an offset within it; 0 if there is none, or paths disagree */
    bool points;
};
struct origin values_origin(const struct elf_file *file, const struct operation *operations,
                            const struct operation *access);
