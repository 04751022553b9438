/* Probes stay out of libc, so what its functions touch comes from this one table. */
#pragma once

#include "harness/trace/trace.h"

struct library_call {
    enum effect first, second; /* on what its first two arguments stand for */
    uint8_t length, limit;     /* as in a struct call_ranges */
    enum space space;          /* of the first */
    const char *state;         /* names the hidden or guarded state that takes its place */
    enum { ONCE_NOT, ONCE_BEGINS, ONCE_ENDS } once;
    bool is_copy; /* as in a struct call_ranges */
};

/* Never NULL, even for a name that is. */
const struct library_call *library_find(const char *callee);

/* What a probe has to know of it. */
struct call_ranges library_ranges(const struct library_call *call);
