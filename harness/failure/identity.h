/*
 * What makes two failures the same. The search, shrinking, control runs, replay and compare all ask
 * here. Pids, addresses, thread numbers and lines have no part in it, so it holds across runs and
 * rebuilds, and recipes store it.
 */
#pragma once

#include "harness/result/result.h"

struct identity {
    enum failure_kind kind;
    uint64_t place; /* a hash of the signal or status, and the innermost functions; 0 if unknown */
    uint64_t test;  /* of the failed test's name; 0 if the output names none */
    uint64_t line;  /* of the words of the telling line; 0 if there is none, or a test's name */
    uint64_t assertion; /* of the condition of a C assertion, which `place` includes; or 0 */
    bool memory_error;  /* a fault or an allocator's complaint, whose place is partly chance */
    bool caught_early;  /* by a probe, at the use of a freed block; recipes do not store it */
};

/* Equal for the same failure, and for no other. */
uint64_t identity_key(const struct identity *identity);

/* The failure that a question is about. */
struct sought {
    struct identity *identities; /* an stb_ds array: the ways in which it was seen */
    /*
     * Whether a failure of the same kind in another place may stand in for it: one with the same
     * words, as after a rebuild, or a memory error for another, as one broken structure crashes in
     * many places. It must always be in the same test.
     */
    bool takes_stand_ins;
    uint64_t unrelated; /* the key of a failure that is known to be another, or 0 */
};

enum match { MATCH_NONE, MATCH_STAND_IN, MATCH_SAME };
enum match sought_match(const struct sought *sought, const struct identity *seen);

/* Adds one more way in which it was seen, unless that is known. */
void sought_add(struct sought *sought, const struct identity *seen);
void sought_release(struct sought *sought);
