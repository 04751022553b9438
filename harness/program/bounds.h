/* Function bounds for code that the unwind tables leave out. */
#pragma once

#include "harness/program/eh_frame.h"
#include "harness/program/ranges.h"

/*
 * Adds to `entries`, an stb_ds array that stays in order and free of overlaps, the functions that
 * can be found in `code`: by their symbols, or in a stripped file by decoding all of it.
 */
void bounds_complete(const struct elf_file *file, const char *path, const struct range *code,
                     struct unwind_entry **entries);

/* Whether more of `code` lies outside every entry than padding and tables can account for. */
bool bounds_are_lacking(const struct range *code, const struct unwind_entry *entries);
