/* Which code jostle keeps its hands off, and which belongs to the system rather than the user. */
#pragma once

#include "harness/program/eh_frame.h"
#include "harness/program/ranges.h"

/* Where functions may be patched, as a sorted stb_ds array for the caller to free. */
struct range *policy_code(const struct elf_file *file, const char *path);

/* Whether code with no unwind entry may be patched: in this file at all, and under this name. */
bool policy_allows_guessed_bounds(const struct elf_file *file);
bool policy_allows_without_unwinding(const char *function);

/* Those of `entries` that may be patched, as an stb_ds array for the caller to free. */
struct function *policy_patchable(const struct elf_file *file, const struct range *allowed,
                                  const struct unwind_entry *entries);

/* Whether a call to this imported function is a place to pause. */
bool policy_allows_call(const char *callee);

/* Whether this is standard library code, wherever it was compiled in. Either may be NULL. */
bool policy_is_system_code(const char *function, const char *source_path);

/* Whether a standard library's function calls a closure, whose code an optimiser moves into it. */
bool policy_may_inline_user_code(const char *function);
