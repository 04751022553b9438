/*
 * A sweep: many cells on one machine, under one budget. Each runs once. Those that are worth it
 * get a first disturbed round, and then more turns by what they have left to try.
 */
#pragma once

#include "harness/engine/engine.h"

/*
 * Fills in a result for each of `count` cells, as engine_hunt would. With `seconds` INFINITY, it
 * ends when each cell has used its own budget, or a test of a suite has nothing left to try.
 */
void sweep_run(struct engine *engine, const struct cell *const *cells, struct cell_result *results,
               long count, double seconds);
