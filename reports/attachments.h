/* The recipes and logs that a result points to. */
#pragma once

#include "harness/common/error.h"
#include "harness/result/result.h"

/*
 * Copies them from the folder `from` to `out`/`prefix`, and points the findings there. One that
 * cannot be read is replaced by a note on its cell. Fails only if `out` cannot be written.
 */
bool attachments_copy(struct result *result, const char *from, const char *out, const char *prefix,
                      struct error *error);
