/* Suites: a test runner's command in, a cell for each of its tests out. */
#pragma once

#include "harness/common/error.h"
#include "harness/scenario/cell.h"

#define TEST_PLACEHOLDER "{test}"

/* Whether there is a way to list this suite's tests. It runs nothing. */
bool suite_check(const struct cell *suite, struct error *error);

/*
 * Replaces each suite in an stb_ds array of cells by its tests, sorted by name, once its
 * requirements hold and its build step has run. A suite that gives no tests stays, with a reason
 * to skip it or an error. Returns the signal that cut this short, or 0.
 */
int suite_expand(struct cell **cells, void (*on_progress)(const struct cell *suite, void *context),
                 void *context);
