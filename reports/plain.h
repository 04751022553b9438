/* Cells, findings and comparisons as plain text of bounded length: the terminal shows it, and
 * summary.md and junit.xml quote it. */
#pragma once

#include "reports/topics.h"

#include <stdio.h>

struct pen {
    FILE *out;
    int width;
    bool colour;
    const char *folder; /* for the paths of recipes and logs */
};

enum ink { INK_NONE, INK_BOLD, INK_FAINT, INK_GOOD, INK_BAD, INK_EXPECTED, INK_WARNING };

enum ink ink_of_verdict(enum verdict verdict);
void pen_write(const struct pen *pen, enum ink ink, const char *text);

/* The label, then the text as one paragraph that hangs from it. Nothing if `text` is NULL. */
void pen_paragraph(const struct pen *pen, enum ink ink, const char *label, const char *text);

/* The label, then the text on the same line, cut short if it is very long. */
void pen_line(const struct pen *pen, enum ink ink, const char *label, const char *text);

/* Writes to a string, which is whole once the caller has closed `out`. The caller frees it. */
struct pen pen_for_text(char **text, size_t *length, const char *folder);

/* The width of a terminal, and whether it takes colour; 80 columns and none for anything else. */
struct pen pen_for(FILE *out, const char *folder);

/* The verdict with what was tried, reasons, notes, a replay's pauses, a broken command's output. */
void plain_cell(const struct pen *pen, const struct cell_result *cell);

/* What, why and how to replay; only what, if it is accepted. `full` is for one with evidence. */
void plain_finding(const struct pen *pen, const struct finding *finding, bool full);

/* Its stacks and output. */
void plain_evidence(const struct pen *pen, const struct finding *finding);

void plain_gone(const struct pen *pen, const struct finding *finding);

struct detail {
    long most, full;             /* findings shown at all, and with their evidence */
    const struct topics *topics; /* if not NULL, evidence is left to the cell that shows it */
};

/* plain_cell, then its findings and warnings. */
void plain_whole_cell(const struct pen *pen, const struct cell_result *cell, struct detail detail);

void plain_comparison(const struct pen *pen, const struct comparison *comparison);

/* What went wrong with the run as a whole. */
void plain_problems(const struct pen *pen, const struct result *result);

/* plain_whole_cell with the first few findings, as a string for the caller to free. */
char *plain_cell_text(const struct cell_result *cell, const struct topics *topics,
                      const char *folder);
