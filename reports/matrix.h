/*
 * The pass/fail matrix, laid out once for every format. A scenario's columns are its placements if
 * it has several, else its thread counts. Neighbours with the same columns share a table.
 */
#pragma once

#include "harness/result/result.h"

struct matrix_entry {
    const struct cell_result *cell; /* NULL where the scenario has no such cell */
    int *footnotes;                 /* their numbers, from 1 */
};

struct matrix_row {
    char *label;
    bool nested;                  /* under a heading */
    struct matrix_entry *entries; /* one for each column; none for a scenario's heading */
};

struct matrix_table {
    char **columns;
    struct matrix_row *rows;
};

struct matrix {
    struct matrix_table *tables;
    char **footnotes; /* the cells' reasons and notes, each once */
    long left_out;
    long tests; /* cells of suites, left out or not */
};

/*
 * It holds the tests of suites if they are few, and the other cells if there are at most `limit`.
 * It points into `result`.
 */
struct matrix matrix_build(const struct result *result, long limit);
void matrix_release(struct matrix *matrix);

/* What follows the verdict: " 1/41 [2,3]". The caller frees it. */
char *matrix_entry_detail(const struct matrix_entry *entry);
