/* Chooses the instructions that move to stubs, so that a jump fits where each site was. */
#pragma once

#include "harness/program/decoder.h"
#include "harness/program/elf_file.h"

/*
 * `body` is a function's instructions by offset, of which only the sites have flags. `code` holds
 * them, and may go on into what follows the function. Returns an stb_ds array of the sites and the
 * instructions that move with them, by offset and with their `patch` set.
 */
struct instruction *runs_choose(const struct decoded *body, struct span code);
