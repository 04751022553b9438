/*
 * The findings of earlier nights. Each result carries the whole history on, so the night before is
 * all that a run needs. A stored history includes its own run. Merging takes that night off each
 * shard, since only the merged cells say what the night saw.
 */
#pragma once

#include "harness/common/error.h"
#include "reports/topics.h"

/* The entries of a history by their result_key: an stb_ds map to each one's index. */
struct history_place {
    char *key;
    long value;
};

struct history_place *history_index(const struct past_finding *history);

/* The index of the entry for a finding, or -1. */
long history_find(struct history_place *places, struct instance instance);

/* Adds the result's own night to its history, and forgets what has long been absent. */
void history_add_run(struct result *result, const struct topics *topics);

/* Moves the earlier nights of `part`, whose folder is `from`, into `result`, whose is `out`. */
bool history_merge(struct result *result, struct result *part, const char *from, const char *out,
                   struct error *error);

/* attachments_keep for every entry. */
bool history_keep_recipes(struct result *result, const char *from, const char *out,
                          struct error *error);
