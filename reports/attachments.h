/* The recipes and logs that a result points to. */
#pragma once

#include "harness/common/error.h"
#include "harness/result/result.h"

/* The folder of a result that `path` names, or names the file of. The caller frees it. */
char *attachments_folder(const char *path);

/*
 * Copies them from the folder `from` to `out`, or to `out`/parts/`part`, and points the findings
 * there. One that cannot be read is replaced by a note on its cell. Fails only if `out` cannot be
 * written.
 */
bool attachments_copy(struct result *result, const char *from, const char *out, const char *part,
                      struct error *error);

/*
 * Copies the recipe of a past finding from the folder `from` to `out`/history, names it by its
 * content, and points the entry there. An entry whose recipe cannot be read is left with none.
 */
bool attachments_keep(struct past_finding *past, const char *from, const char *out,
                      struct error *error);

/* Removes the copies in history/ and parts/ that it does not point to, unless they were changed. */
void attachments_prune(const struct result *result, const char *out);

bool attachments_same_folder(const char *one, const char *other);
