/* Names and source lines for the offsets in one ELF file. Opening is cheap; answers are cached. */
#pragma once

#include "harness/program/target.h"
#include "harness/result/result.h"
#include "harness/runtime/instruction.h"

struct elf_file;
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

/* Whether the function is a standard library's, from the symbol table alone. */
bool symbols_is_system(struct symbols *symbols, uint64_t offset);

/* The static variable that holds `offset`, and where it starts; or NULL. Caller frees. */
char *symbols_variable(struct symbols *symbols, uint64_t offset, uint64_t *start);

/*
 * These name memory by its types, from the debug information of the code at `offset`. The first
 * gives the part, such as "[2].lock", of the variable at `start` that holds `size` bytes at
 * `address`. The second gives what an instruction touches through a pointer: "job->name". Both give
 * NULL if they cannot tell. Caller frees.
 */
char *symbols_part(struct symbols *symbols, uint64_t offset, uint64_t start, uint64_t address,
                   uint64_t size);
char *symbols_operand(struct symbols *symbols, const struct instruction *instruction);

/*
 * The assignment in the source that the code at `offset` comes from, and what it changes. The kind
 * is TARGET_UNKNOWN if there is none, or no source. Release the assignment either way.
 */
struct target symbols_assignment(struct symbols *symbols, uint64_t offset,
                                 struct assignment *assignment);

/* Whether the file says that GCC compiled it, and no other compiler. */
bool symbols_only_from_gcc(struct symbols *symbols);

bool symbols_has_debug_info(struct symbols *symbols);

const struct elf_file *symbols_file(const struct symbols *symbols); /* NULL if it is unreadable */

/* The function's symbol as the file spells it, which tells overloads apart; or NULL. */
const char *symbols_linkage_name(struct symbols *symbols, uint64_t offset);

/* Where the function of the nth frame at `offset` is declared, or 0. */
int symbols_function_line(struct symbols *symbols, uint64_t offset, int frame);

/*
 * These append offsets to an stb_ds array: of each function that symbols_function calls `name` but
 * for its qualifiers, and of code from source files with this name.
 */
void symbols_find_functions(struct symbols *symbols, const char *name, uint64_t **offsets);
void symbols_find_source(struct symbols *symbols, const char *file, uint64_t **offsets);

/* Whether the file is a language's standard library or the loader, going by its name. */
bool module_is_system(const char *path);
