/* Cells, findings and comparisons as plain text of bounded length: the terminal shows it, and
 * summary.md and junit.xml quote it. */
#pragma once

#include "harness/result/result.h"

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

/* The width of a terminal, and whether it takes colour; 80 columns and none for anything else. */
struct pen pen_for(FILE *out, const char *folder);

/* The verdict with what was tried, reasons, notes, a replay's pauses, a broken command's output. */
void plain_cell(const struct pen *pen, const struct cell_result *cell);

/* Brief is what, why and how to replay; full adds stacks and output. */
void plain_finding(const struct pen *pen, const struct finding *finding, bool full);

void plain_warnings(const struct pen *pen, const struct cell_result *cell, bool full);
void plain_gone(const struct pen *pen, const struct cell_result *cell);
void plain_comparison(const struct pen *pen, const struct comparison *comparison);

/* What went wrong with the run as a whole. */
void plain_problems(const struct pen *pen, const struct result *result);

/* plain_cell and the first few findings in full, as a string for the caller to free. */
char *plain_cell_text(const struct cell_result *cell, const char *folder);
