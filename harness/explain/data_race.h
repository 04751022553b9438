/* From a collision to a `data-race` warning, or to silence where atomics could explain it. */
#pragma once

#include "harness/evidence/collisions.h"

/* Why a collision is a data race. */
struct race_proof {
    int side;           /* whose write is not atomic */
    const char *reason; /* how that is known, as a phrase; NULL for a call */
    char *target;       /* what is assigned to, in the words of the user's source; or NULL */
    uint64_t key;       /* of the variable; 0 if only its address can tell */
};

/* Judges from the code alone, so the collision's events may be gone. Release the proof if true. */
bool data_race_prove(struct program *program, const struct collision *collision,
                     struct race_proof *proof);
void race_proof_release(struct race_proof *proof);

/* A collision with what the log of its trial adds, such as stacks. */
struct race_instance {
    const struct collision *collision;
    struct thread_name threads[2];
    const struct outcome *outcome; /* NULL if it is gone, and the collision's events with it */
};

/*
 * Fills in the warning's id, summary, cause, stacks and steps, and gives the object's name, if it
 * has one, for the caller to free. Returns false, and does neither, if a read may be optimistic.
 */
bool data_race_describe(struct program *program, const struct race_instance *instance,
                        const struct race_proof *proof, const char *test_of_suite,
                        struct finding *warning, char **variable);

/* The id that data_race_describe gives, or NULL if only an instance can tell. Caller frees. */
char *data_race_id(const struct program *program, const struct collision *collision,
                   const struct race_proof *proof, const char *test_of_suite);
