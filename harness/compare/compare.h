/* Is it fixed, and what does the fix cost? docs/compare.md has the method. */
#pragma once

#include "harness/engine/engine.h"

enum version { OLD, NEW, VERSIONS };

/* One workload in both builds, at one thread count and placement. */
struct matchup {
    const struct cell *cells[VERSIONS];
};

/*
 * Compares an stb_ds array of matchups, and gives `result` its comparison and the two cells that
 * did most to decide it. With `whole_budget`, the new build is hunted for all of its cell's budget,
 * however easily the old one failed. With a `recipe`, only its failure is asked about.
 */
void compare_builds(struct engine *engine, const struct matchup *matchups, bool whole_budget,
                    const struct recipe *recipe, struct result *result);
