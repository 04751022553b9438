/* Everything that jostle shows or stores about a result. Adding a file format is one table line. */
#pragma once

#include "harness/common/error.h"
#include "harness/result/result.h"

#include <stdio.h>

/* Replaces result.json, junit.xml, summary.md and report.html in an existing folder. */
bool reports_write(const struct result *result, const char *folder, struct error *error);

/* The same for a concluded run, whose history's recipes it keeps in the folder, and no others. */
bool reports_store(struct result *result, const char *folder, struct error *error);

/* Like reports_write, but leaves result.json as it is. */
bool reports_redraw(const struct result *result, const char *folder, struct error *error);

/* The matrix and the findings. `folder` is the output folder as the user would type it. */
void reports_print(FILE *out, const struct result *result, const char *folder);

/* One paragraph on a failure that has just been confirmed. It is flushed. */
void reports_print_sighting(FILE *out, const struct cell_result *cell,
                            const struct finding *symptom);

void reports_print_json(FILE *out, const struct result *result);

/* Reads a result folder, or a result.json named directly. On failure `result` is left empty. */
bool reports_read(const char *path, struct result *result, struct error *error);

/*
 * Reads `count` result folders and merges them into `result`. Their recipes and logs are copied
 * into the existing folder `out`, which may be one of them. Missing, repeated and mismatched shards
 * become `problems`, and so does an unreadable one among several. The history is left with
 * the earlier nights alone, for reports_conclude to add this one.
 */
bool reports_merge(char *const *folders, int count, const char *out, struct result *result,
                   struct error *error);

/*
 * Call it after reports_read and once `out` exists, before any trial. Completes baseline->history
 * and copies its recipes from the baseline's folder into `out`, which may be the same folder, under
 * names that this run's own recipes cannot overwrite. Afterwards each entry's `recipe` is relative
 * to `out`, or NULL if it could not be read. With a NULL `out`, nothing is copied; with a
 * NULL `baseline_path`, nothing is done.
 */
bool reports_adopt_baseline(struct result *baseline, const char *baseline_path, const char *out,
                            struct error *error);

/*
 * Call it once, on a finished or merged result. Adds the run to its history, and gives each finding
 * its tests and nights. An adopted `baseline`, if not NULL, supplies the earlier nights, and makes
 * findings new, known or gone.
 */
void reports_conclude(struct result *result, const struct result *baseline);

struct progress_values {
    const char *scenario, *variant, *test, *placement; /* any may be NULL */
    int threads;
    int cell, cells;      /* cell 3 of 40, from 1 */
    const char *activity; /* "searching", "shrinking", ... */
    long trials, failed;  /* of the search */
    long activity_trials;
    double seconds; /* since the cell began */
    /* In a sweep. Then `failed` counts cells, and `seconds` are the sweep's. */
    const char *round;
    long waiting;
};

/* Progress on standard error: one live line on a terminal, else a plain line now and then. */
struct progress_line {
    bool shown;     /* a live line is on the screen */
    double printed; /* when the last plain line was; start with all zero */
};

void progress_line_update(struct progress_line *line, const struct progress_values *values);

/* The same for work that is not a cell. Both texts are clean; `state` follows `name` at once. */
void progress_line_show(struct progress_line *line, const char *name, const char *state);

/* Says that a budget will not reach every cell. It is flushed. */
void progress_tell_of_shortfall(FILE *out, double seconds_needed, double seconds);

/* Call it before printing anything else. */
void progress_line_clear(struct progress_line *line);
