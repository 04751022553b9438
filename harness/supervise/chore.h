/* Chores: commands that run once and undisturbed, such as probes, builds, listings and fixtures. */
#pragma once

#include "harness/supervise/supervisor.h"

enum { CHORE_MAX_SAVED_BYTES = 256 << 20 };
#define CHORE_BUILD_TIMEOUT 3600.0

struct chore {
    struct workload workload; /* borrowed */
    double timeout;
    const char *save_to; /* a file that gets all of the standard output, or NULL */
    bool must_finish;    /* it runs even once we are interrupted */
};

/* The caller frees the output. */
struct chore_end {
    bool ok; /* it exited with status 0 */
    enum ending ending;
    struct error how; /* such as "exited with status 2" */
    char *output;     /* the head and tail of what was not saved */
};

struct chore_end chore_run(struct supervisor *supervisor, const struct chore *chore);

/*
 * The same, but what a successful chore leaves running, such as a server, lives on until the caller
 * closes `*keeper`. That is NULL after a failure.
 */
struct chore_end chore_run_and_keep(struct supervisor *supervisor, const struct chore *chore,
                                    struct worker **keeper);

/* The reason of the first requirement that the cell lacks, or NULL. It may add to `notes`. */
const char *chore_find_lack(struct supervisor *supervisor, const struct cell *cell, char ***notes);

/* Runs the cell's build step, if it has one that is not yet in `done`. The caller frees `*output`.
 */
bool chore_build(struct supervisor *supervisor, const struct cell *cell, char ***done,
                 char **output, struct error *error);
