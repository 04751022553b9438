/* Restartable sequences, in which the kernel allows no trap. */
#pragma once

#include "harness/program/elf_file.h"
#include "harness/program/ranges.h"

/*
 * The code of each, as a sorted stb_ds array. A range begins one byte early, inside the instruction
 * that arms the sequence: a pause after that one would disarm it.
 */
struct range *sequences_find(const struct elf_file *file);
