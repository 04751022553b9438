/* Names and source lines for the offsets in one ELF file. Opening is cheap; answers are cached. */
#pragma once

#include "harness/result/result.h"

struct symbols;

/* Never NULL: for an unreadable file, frames have only a module and an offset. */
struct symbols *symbols_open(const char *path);
void symbols_close(struct symbols *symbols);

/*
 * Appends the frames at `offset` to an stb_ds array, innermost first: one for each inlined call,
 * then the real function. Pass a return address less one.
 */
void symbols_frames(struct symbols *symbols, uint64_t offset, struct frame **frames);

/* The demangled function from the symbol table alone, which is quick; or NULL. Caller frees. */
char *symbols_function(struct symbols *symbols, uint64_t offset);

/* The static variable that holds `offset`, and where it starts; or NULL. Caller frees. */
char *symbols_variable(struct symbols *symbols, uint64_t offset, uint64_t *start);

/* Whether the file is a language's standard library or the loader, going by its name. */
bool module_is_system(const char *path);
