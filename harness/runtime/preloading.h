/*
 * What a program's loader would make of the runtime. The guardian links this too. Safe after vfork
 * and in signal handlers; a look at a file holds a descriptor for a moment.
 */
#pragma once

#define PRELOAD_VARIABLE "LD_PRELOAD"

/* Without this option, gcc's AddressSanitizer will not start behind another preloaded library. */
#define ASAN_VARIABLE "ASAN_OPTIONS"
#define ASAN_ANY_ORDER "verify_asan_link_order=0"

enum preloading {
    PRELOAD_IGNORED, /* it is static or privileged, or there is no telling */
    PRELOAD_WORKS,
    PRELOAD_REFUSED, /* with an error: it is for another C library or another processor */
};

/* `path` is relative to `folder`, as in openat. */
enum preloading preloading_at(int folder, const char *path);

/* Finds the program as execvp does. `folders` is the value of PATH, or NULL. */
enum preloading preloading_on_path(const char *name, const char *folders);
