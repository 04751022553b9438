/* A whole run in counts. Each text is one clean line, for the caller to free. */
#pragma once

#include "reports/topics.h"

/* "Not as expected: 12 fail (2 findings, 1 new); the rest: 222 pass" */
char *say_outcome(const struct result *result, const struct topics *topics);

/* What the passes rest on, such as "190 disturbed", as an stb_ds array. NULL if none passed. */
char **say_passes(const struct result *result);
