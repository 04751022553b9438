/* For the wrappers of calls on files. Safe in signal handlers. */
#pragma once

#include "harness/runtime/runtime.h"

/* The path of an open file, or of the current folder; empty if it is too long. */
size_t files_read_path(int file, char path[ARENA_PATH_BYTES]);

/* Whether it is a device, or the kernel's own. */
bool files_is_special(const char *path);

/* The call is on `path`, or without one on `file`. */
void files_before(enum call call, uintptr_t caller, int file, const char *path);

/* Ends a wrapper. */
#define RETURN_FILE_CALL(which, file, path, forward)                                               \
    enum call kind = which;                                                                        \
    if (!call_is_on_file(kind) || !process.watched_calls)                                          \
        return forward;                                                                            \
    files_before(kind, CALLER, file, path);                                                        \
    __typeof__(forward) result = forward;                                                          \
    point_after_call(kind, CALLER);                                                                \
    return result
