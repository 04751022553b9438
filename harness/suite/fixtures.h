/*
 * The set-ups and clean-ups of one run. Each set-up runs once, before the first cell that names
 * it, and all clean-ups wait for the end, so cells may be visited in any order and side by side.
 */
#pragma once

#include "harness/supervise/supervisor.h"

/* Starts zeroed. */
struct fixtures {
    struct setup *setups;
    struct cleanup *cleanups;
};

/* A set-up that failed fails each cell that names it. The caller then frees `*output`. */
bool fixtures_set_up(struct fixtures *fixtures, struct supervisor *supervisor,
                     const struct cell *cell, char **output, struct error *error);

/* Also ends what the set-ups left running, and frees all. Failures are added to `problems`. */
void fixtures_clean_up(struct fixtures *fixtures, struct supervisor *supervisor, char ***problems);
