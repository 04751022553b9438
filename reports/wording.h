/* The words that every report shares. The caller frees each `char *`, which is one clean line. */
#pragma once

#include "reports/topics.h"

/* Returned by value, so that it can stand in a printf call. */
struct phrase {
    char text[80];
};

struct phrase say_number(long number);                    /* "12,345" */
struct phrase say_count(long number, const char *noun);   /* "1 trial", "2 trials" */
struct phrase say_tally(long failed, long trials);        /* "1 of 41" */
struct phrase say_amount(double value, const char *unit); /* "12 ms", "3.1 MB", "45%" */
struct phrase say_estimate(struct estimate estimate, const char *unit); /* "1.2x (1.1x to 1.4x)" */
struct phrase say_thread(const char *name);                             /* "thread 2.1" */
struct phrase
say_score(const struct cell_result *cell); /* "1/41", "20/20 broken", "0/9 warning", or "" */

/* What its verdict leaves unsaid: "broken", "accepted", "warning" or "". */
const char *cell_mark(const struct cell_result *cell);

enum { MAX_NAME_COLUMNS = 200 }; /* of a name that stands as a title or a label */

/* Any bytes, ending in "..." if they take more than so many columns. */
char *say_clipped(const char *text, int columns);

/* "cache-warmup/old, 2 threads, spread" */
char *say_cell(const struct cell_result *cell);

/* The same without the scenario: "old, 2 threads, spread", or "". */
char *say_cell_within(const struct cell_result *cell);

/* One of a topic's cells, by its test's name alone where that is enough. */
char *say_instance(const struct topic *topic, struct instance instance);

struct phrase say_cells(const struct topic *topic); /* "12 tests", "1 cell" */
char *say_topic(const struct topic *topic);         /* "cache Lookup.Hits, and 11 more" */

/* "no failure in 4,120 trials (3,900 with pauses) in 5 s" */
char *say_effort(const struct cell_result *cell);

/* "3 threads; 4 of 4 conflicts tried; more time is unlikely to help"; NULL if it adds nothing. */
char *say_coverage(const struct cell_result *cell);

/* Whether a gap of the cell's coverage is told as its reason or one of its notes already. */
bool gap_is_noted(const struct cell_result *cell, const char *gap);

/* "Stats.CountsEveryHit: status 1: ...", or the summary alone if no test is named. */
char *say_summary(const struct finding *finding);

/* "use-after-free, seen 3 times, new", or "" */
char *say_tags(const struct finding *finding);

/* "seen on 2 of 6: 2027-01-02, 2027-01-07"; NULL on its first night. */
char *say_nights(const struct finding *finding);

/* "fails 20 of 20 with this pause, 0 of 500 without" */
char *say_replay(const struct finding *finding);

/* NULL if the finding has no recipe. */
char *say_replay_command(const struct finding *finding, const char *folder);

/* "thread 1 in fill (cache.c:18), just after writing `table`" */
char *say_pause(const struct reported_pause *pause);

/* "fired in 20 of 20 trials", or why it did not. */
struct phrase say_pause_fate(const struct reported_pause *pause, long trials);

/* The plans, the p value and the fresh hunt behind a comparison, or "". */
char *say_method(const struct comparison *comparison);

/* "jostle 0.1.0, seed 7, commit ..., 2 CPUs" */
char *say_provenance(const struct result *result);

/* One line of a folded stack: a frame, or else a phrase for the frames left out. */
struct stack_line {
    const struct frame *frame;
    struct phrase folded;
};

/* An stb_ds array of at most `limit` lines, with runs of system frames folded. */
struct stack_line *stack_fold(const struct frame *frames, int limit);
