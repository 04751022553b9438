/*
 * What a result has to tell, each thing once: a finding with every cell that it failed, or a reason
 * with every cell that it holds for. Topics point into the result.
 */
#pragma once

#include "harness/result/result.h"

/* In the order in which reports tell them. */
enum topic_kind {
    TOPIC_FAILURE,
    TOPIC_TROUBLE, /* an error, a miss, or a failure that no finding explains */
    TOPIC_WARNING,
    TOPIC_UNTESTED,
    TOPIC_ACCEPTED,
    TOPIC_EXPECTED,
    TOPIC_GONE,
    TOPIC_SKIP,
    TOPIC_NOTE,
    TOPIC_KINDS,
};

struct instance {
    struct cell_result *cell;
    struct finding *finding; /* NULL where the topic is a reason or a note */
};

struct topic {
    enum topic_kind kind;
    struct instance shown;      /* the best explained */
    struct instance *instances; /* in the order of the cells */
    long cells;                 /* how many those are in */
    const char *text;           /* the reason or note */
};

struct topics {
    struct topic *list; /* by kind; then new findings, and reasons with more cells, come first */
    long counts[TOPIC_KINDS];
    long verdicts[VERDICTS]; /* how many cells have each */
    struct topic_of_finding *index;
};

struct topics topics_gather(const struct result *result);
void topics_release(struct topics *topics);

/* The topic of one of the result's findings, warnings or gone findings. */
const struct topic *topics_find(const struct topics *topics, const struct finding *finding);

/* Whether it is a finding of this run, rather than a warning, a gone finding or a reason. */
bool topic_is_finding(const struct topic *topic);

/* By having a diagnosis, then by how well its recipe replays. */
bool finding_explains_better(const struct finding *one, const struct finding *other);

/* Whether reports tell it by topics, rather than cell by cell as for a hunt or a comparison. */
bool result_is_suite(const struct result *result);

/* The first that is not accepted, or NULL. */
const struct finding *cell_open_finding(const struct cell_result *cell);

/* Whether someone has to look at a cell with this verdict. */
bool verdict_is_unexpected(enum verdict verdict);

/* Whether a finding that did not show in this cell had its chance to. */
bool cell_was_searched(const struct cell_result *cell);
