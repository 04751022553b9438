/* The error convention: a function that can fail returns false or NULL and fills in an error. */
#pragma once

#include <stdbool.h>

struct error {
    char text[1024]; /* what failed, on what, and what to do next */
};

/* Always returns false, so that a caller can `return fail(error, ...)`. */
__attribute__((format(printf, 2, 3))) bool fail(struct error *error, const char *format, ...);
