/* A run of many cells as plain text of bounded length, for the terminal and summary.md. */
#pragma once

#include "reports/plain.h"
#include "reports/topics.h"

/* Whether digest_topic tells it. The other kinds are in the matrix, or in digest_counts. */
bool digest_tells(const struct topic *topic);

/* The topic, with the cells that it holds for. `full` adds stacks and output to what fails. */
void digest_topic(const struct pen *pen, const struct topic *topic, bool full);

/* Says how many topics there are beyond the first `shown` of each kind. */
void digest_the_rest(const struct pen *pen, const struct topics *topics,
                     const long shown[TOPIC_KINDS]);

/* The passes as counts, and with `reasons` the commonest skips and notes. */
void digest_counts(const struct pen *pen, const struct result *result, const struct topics *topics,
                   bool reasons);
