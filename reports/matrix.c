#include "reports/matrix.h"

#include "harness/common/memory.h"
#include "harness/common/text.h"
#include "reports/wording.h"

#include <string.h>

/* Wider scenarios get a row for each thread count, which keeps the layout linear in the cells. */
enum { MAX_COLUMNS = 8 };

enum { MAX_TESTS = 40 }; /* a screenful of rows */

struct numbered {
    char *key;
    int value;
};

static void add_footnote(struct matrix *matrix, struct numbered **numbers,
                         struct matrix_entry *entry, const char *text)
{
    if (!text)
        return;
    if (shgeti(*numbers, text) < 0) {
        arrput(matrix->footnotes, text_clean_line(text));
        shput(*numbers, text, (int)arrlen(matrix->footnotes));
    }
    arrput(entry->footnotes, shget(*numbers, text));
}

static char *column_name(const struct cell_result *cell, bool by_threads)
{
    if (!by_threads)
        return text_clean_line(cell->placement);
    return string_copy(cell->threads ? say_count(cell->threads, "thread").text : "");
}

static long column_index(char *const *columns, const char *name)
{
    EACH (column, columns)
        if (!strcmp(*column, name))
            return column - columns;
    return -1;
}

/* Stops soon after MAX_COLUMNS. */
static char **list_columns(const struct cell_result **cells, long count, bool by_threads)
{
    char **columns = NULL;
    for (long i = 0; i < count && arrlen(columns) <= MAX_COLUMNS; i++) {
        AUTO_FREE char *name = column_name(cells[i], by_threads);
        if (column_index(columns, name) < 0)
            arrput(columns, string_copy(name));
    }
    return columns;
}

/* What the columns leave unsaid about a cell, apart from its scenario. */
static char *row_label(const struct cell_result *cell, bool by_threads)
{
    struct cell_result rest = {.variant = cell->variant, .test = cell->test};
    if (by_threads)
        rest.placement = cell->placement;
    else
        rest.threads = cell->threads;
    AUTO_FREE char *name = say_cell_within(&rest);
    return say_clipped(name, MAX_NAME_COLUMNS);
}

/* Takes over `columns`. */
static struct matrix_table *table_for(struct matrix *matrix, char **columns)
{
    char **last = arrlen(matrix->tables) ? arrlast(matrix->tables).columns : NULL;
    bool same = last && arrlen(last) == arrlen(columns);
    for (long i = 0; same && i < arrlen(columns); i++)
        same = !strcmp(last[i], columns[i]);
    if (same)
        strings_free(columns);
    else
        arrput(matrix->tables, (struct matrix_table){.columns = columns});
    return &arrlast(matrix->tables);
}

static void add_scenario(struct matrix *matrix, const struct cell_result **cells, long count)
{
    char **placements = list_columns(cells, count, false);
    char **threads = list_columns(cells, count, true);
    bool by_threads = arrlen(placements) == 1 && arrlen(threads) <= MAX_COLUMNS;
    strings_free(by_threads ? placements : threads);
    struct matrix_table *table = table_for(matrix, by_threads ? threads : placements);

    long heading = arrlen(table->rows), width = arrlen(table->columns);
    struct cell_result scenario = {.scenario = cells[0]->scenario};
    arrput(table->rows, (struct matrix_row){.label = say_cell(&scenario)});
    for (long i = 0; i < count; i++) {
        AUTO_FREE char *name = column_name(cells[i], by_threads);
        AUTO_FREE char *label = row_label(cells[i], by_threads);
        long column = column_index(table->columns, name);
        if (column < 0)
            column = width - 1; /* only a hand-written result has so many placements */
        const struct matrix_row *last = &arrlast(table->rows);
        if (!last->entries || strcmp(last->label, label) != 0 || last->entries[column].cell) {
            struct matrix_row row = {.label = string_copy(label), .nested = true};
            for (long j = 0; j < width; j++)
                arrput(row.entries, (struct matrix_entry){0});
            arrput(table->rows, row);
        }
        arrlast(table->rows).entries[column].cell = cells[i];
    }
    if (arrlen(table->rows) == heading + 2 && !*arrlast(table->rows).label) {
        struct matrix_row only = arrpop(table->rows);
        table->rows[heading].entries = only.entries;
        free(only.label);
    }
}

static void number_footnotes(struct matrix *matrix)
{
    struct numbered *numbers = NULL;
    EACH (table, matrix->tables)
        EACH (row, table->rows)
            EACH (entry, row->entries) {
                if (!entry->cell)
                    continue;
                add_footnote(matrix, &numbers, entry, entry->cell->reason);
                EACH (note, entry->cell->notes)
                    add_footnote(matrix, &numbers, entry, *note);
            }
    shfree(numbers);
}

struct matrix matrix_build(const struct result *result, long limit)
{
    long tests = 0;
    EACH (cell, result->cells)
        tests += cell->test != NULL;
    bool has_tests = tests <= MAX_TESTS, has_others = arrlen(result->cells) - tests <= limit;
    const struct cell_result **cells = NULL;
    EACH (cell, result->cells)
        if (cell->test ? has_tests : has_others)
            arrput(cells, cell);
    struct matrix matrix = {.left_out = arrlen(result->cells) - arrlen(cells), .tests = tests};
    for (long first = 0, end = 0; first < arrlen(cells); first = end) {
        while (end < arrlen(cells) && string_equal(cells[end]->scenario, cells[first]->scenario))
            end++;
        add_scenario(&matrix, cells + first, end - first);
    }
    arrfree(cells);
    number_footnotes(&matrix);
    return matrix;
}

void matrix_release(struct matrix *matrix)
{
    EACH (table, matrix->tables) {
        EACH (row, table->rows) {
            EACH (entry, row->entries)
                arrfree(entry->footnotes);
            arrfree(row->entries);
            free(row->label);
        }
        arrfree(table->rows);
        strings_free(table->columns);
    }
    arrfree(matrix->tables);
    strings_free(matrix->footnotes);
}

char *matrix_entry_detail(const struct matrix_entry *entry)
{
    char *text = string_format("%s%s", entry->cell->trials ? " " : "", say_score(entry->cell).text);
    EACH (number, entry->footnotes)
        string_append(&text, "%s%d%s", number == entry->footnotes ? " [" : ",", *number,
                      number == &arrlast(entry->footnotes) ? "]" : "");
    return text;
}
