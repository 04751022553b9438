/* Source positions from DWARF. Only the compilation units that are asked about get indexed. */
#pragma once

#include "harness/program/elf_file.h"
#include "harness/program/target.h"

struct debug_info;

/* The strings last as long as the debug information. Any of them may be NULL. */
struct position {
    const char *symbol;        /* mangled, where the compiler recorded that */
    const char *path, *folder; /* the path may be relative to the folder */
    int line, column;          /* only the innermost has a column */
    int function_line;         /* where the function is declared */
};

/* NULL if the file has none. The file must outlive it. */
struct debug_info *debug_info_open(const struct elf_file *file);
void debug_info_close(struct debug_info *info);

/* The separate debug file of the module at `path`, if one is on this machine; else NULL. */
struct elf_file *debug_info_find_file(const struct elf_file *module, const char *path);

/* An stb_ds array, innermost first: one for each inlined call, then the real function. */
struct position *debug_info_positions(struct debug_info *info, uint64_t offset);

/*
 * As symbols_part and symbols_operand. The `size` bytes lie `distance` from the start of the
 * variable, or from where the register with this DWARF number points.
 */
char *debug_info_part(struct debug_info *info, uint64_t offset, uint64_t variable,
                      uint64_t distance, uint64_t size);
char *debug_info_pointee(struct debug_info *info, uint64_t offset, int base, uint64_t distance,
                         uint64_t size);

/* What an assignment in the code at `offset` changes. Only C and C++ are understood. */
struct target debug_info_target(struct debug_info *info, uint64_t offset,
                                const struct assignment *assignment);

/* Appends to an stb_ds array offsets of the code that comes from source files with this name. */
void debug_info_offsets_from(struct debug_info *info, const char *file_name, uint64_t **offsets);
