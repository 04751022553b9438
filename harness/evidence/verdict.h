/* From what was found and what was covered to a cell's verdict. */
#pragma once

#include "harness/evidence/coverage.h"

/*
 * Sets the verdict and its reason from the result's findings and warnings. An error or a skip that
 * is there already stands, unless something failed.
 */
void verdict_give(struct cell_result *result, const struct cell *cell,
                  const struct coverage_record *coverage, bool interrupted);

/* Whether the result has what decides its verdict, so that a search may stop. */
bool verdict_is_decided(const struct cell_result *result, const struct cell *cell);

/* expectation.c */
bool expectation_is_met(const struct expectation *expect, const struct finding *finding);

/* Whether all that it lacks is a diagnosis, as a failure that came by luck may. */
bool expectation_is_open(const struct expectation *expect, const struct finding *finding);

/* Whether it is met as far as can be told before the failure is explained. */
bool expectation_fits_symptom(const struct expectation *expect, const struct finding *symptom);
