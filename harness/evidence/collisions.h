/*
 * A collision is two threads of one process held at once, each just before it touches the same
 * bytes, and one of them to write. Nothing orders two such accesses, so they are a data race unless
 * both are atomic. A descriptor counts as a byte that closing it writes, and so does the state that
 * some functions of libc keep. Freeing is left out: a use that comes after it fails the trial.
 */
#pragma once

#include "harness/trace/trace.h"
#include "harness/trial/trial.h"

/* What a held thread is about to do. */
struct intent {
    const struct event *pause; /* in the log that was scanned */
    int site;
    enum space space;
    uint64_t address, size;
    bool is_call; /* a library function does it, not an instruction */
    bool writes, locked;
};

struct collision {
    struct intent sides[2]; /* in order of arrival */
};

/* An stb_ds array with the first collision of each pair of sites, for the caller to free. */
struct collision *collisions_find(const struct log *log, const struct plan *plan,
                                  struct program *program);

/* The same for a pair of sites in either order, and for no other pair. */
uint64_t collision_key(const struct collision *collision);
