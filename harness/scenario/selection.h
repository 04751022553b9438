/*
 * Which cells --only selects. A glob that matches a scenario or scenario/variant selects that; any
 * other is for tests. So a suite need not be built and listed unless some of it may be wanted.
 */
#pragma once

#include "harness/common/error.h"
#include "harness/scenario/cell.h"

struct selection {
    char **scenario_globs, **test_globs; /* stb_ds arrays of borrowed strings */
};

/* No globs select everything. Without cells, every glob is for tests. */
struct selection selection_open(char *const *globs, const struct cell *cells);
void selection_close(struct selection *selection);

/* These release and remove the other cells: one before suites are expanded, and one after. */
void selection_keep_scenarios(const struct selection *selection, struct cell *cells);
bool selection_keep_tests(const struct selection *selection, struct cell *cells,
                          struct error *error);
