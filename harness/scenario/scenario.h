/* Scenario files: JSON in, checked cells out. */
#pragma once

#include "harness/common/json.h"
#include "harness/scenario/cell.h"

enum {
    SCENARIO_MAX_BYTES = 64 << 20,
    SCENARIO_MAX_CELLS = 100000,
    SCENARIO_MAX_THREADS = 1024,
    SCENARIO_MAX_ACTORS = 64,
    SCENARIO_MAX_NAME_BYTES = 200,
    SCENARIO_MAX_EXPANDED_BYTES = 512 << 20, /* every cell holds a copy of its settings */
};
#define SCENARIO_MAX_COUNT 1000000000000L /* of trials or iterations */

/*
 * Gives an stb_ds array of at least one cell, in the file's order with placement varying fastest,
 * or NULL. A cell's time and trials are both 0 if the file leaves the budget to the caller.
 */
struct cell *scenario_load(const char *path, struct error *error);

/* The same for parsed JSON, whose relative paths start at the absolute `folder`. */
struct cell *scenario_expand(struct json *json, const char *folder);

void cells_free(struct cell *cells);
