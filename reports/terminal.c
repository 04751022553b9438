/* The report on standard output: the matrix, the findings below it, and the outcome last. */
#include "harness/common/files.h"
#include "harness/common/memory.h"
#include "harness/common/text.h"
#include "reports/matrix.h"
#include "reports/plain.h"
#include "reports/reports.h"
#include "reports/wording.h"

#include <string.h>

enum {
    MAX_CELLS = 300, /* in the matrix */
    MAX_FOOTNOTES = 40,
    MAX_LABEL_COLUMNS = 26,
    GAP = 2,
    MAX_FULL = 5,   /* findings shown with their stacks */
    MAX_BRIEF = 25, /* findings and cells shown at all */
    MAX_WIDTH = 120,
};

/* Columns from `first` up to `end`, side by side. */
struct band {
    const struct matrix_table *table;
    long first, end;
    int *starts; /* where each column starts on the screen */
};

static int larger(int a, int b)
{
    return a > b ? a : b;
}

static int label_width(const struct matrix_row *row)
{
    return text_width(row->label) + (row->nested ? 2 : 0);
}

static int entry_width(const struct matrix_entry *entry)
{
    if (!entry->cell)
        return 0;
    AUTO_FREE char *detail = matrix_entry_detail(entry);
    return (int)(strlen(verdict_names[entry->cell->verdict]) + strlen(detail));
}

/* Moves right to a column of the band, from `at`; to the next line if it is past it already. */
static int move_to(const struct pen *pen, const struct band *band, long column, int at)
{
    int target = band->starts[column];
    if (at + GAP > target) {
        fputc('\n', pen->out);
        at = 0;
    }
    fprintf(pen->out, "%*s", target - at, "");
    return target;
}

/* Without a row, or with a heading, `titles` puts the names of the columns on the line. */
static void print_row(const struct pen *pen, const struct band *band, const struct matrix_row *row,
                      bool titles)
{
    int at = 0;
    if (row) {
        fputs(row->nested ? "  " : "", pen->out);
        pen_write(pen, row->nested ? INK_NONE : INK_BOLD, row->label);
        at = label_width(row);
    }
    for (long column = band->first; column < band->end; column++) {
        const char *title = band->table->columns[column];
        const struct matrix_entry *entry = row && row->entries ? &row->entries[column] : NULL;
        if (titles && *title) {
            at = move_to(pen, band, column, at) + text_width(title);
            pen_write(pen, INK_FAINT, title);
        } else if (entry && entry->cell) {
            enum verdict verdict = entry->cell->verdict;
            AUTO_FREE char *detail = matrix_entry_detail(entry);
            at = move_to(pen, band, column, at) + entry_width(entry);
            pen_write(pen, ink_of_verdict(verdict), verdict_names[verdict]);
            fputs(detail, pen->out);
        }
    }
    if (at)
        fputc('\n', pen->out);
}

static int column_width(const struct matrix_table *table, long column)
{
    int width = text_width(table->columns[column]);
    EACH (row, table->rows)
        if (row->entries)
            width = larger(width, entry_width(&row->entries[column]));
    return width;
}

/* Columns are `even` wide, so that tables line up, unless that takes more than the screen. */
static void print_table(const struct pen *pen, const struct matrix_table *table, int labels,
                        int even)
{
    long count = arrlen(table->columns);
    AUTO_FREE int *starts = allocate(count * sizeof *starts);
    bool roomy = labels + count * (even + GAP) <= pen->width;
    for (struct band band = {table, 0, 0, starts}; band.first < count; band.first = band.end) {
        for (int used = labels; band.end < count; band.end++) {
            starts[band.end] = used + GAP;
            used += GAP + (roomy ? even : column_width(table, band.end));
            if (used > pen->width && band.end > band.first)
                break;
        }
        if (table->rows[0].entries)
            print_row(pen, &band, NULL, true);
        EACH (row, table->rows)
            print_row(pen, &band, row, row == table->rows && !row->entries);
        fputc('\n', pen->out);
    }
}

static void print_matrix(const struct pen *pen, const struct result *result)
{
    struct matrix matrix = matrix_build(result, MAX_CELLS);
    int labels = 0, even = 0;
    EACH (table, matrix.tables) {
        EACH (row, table->rows)
            if (label_width(row) <= MAX_LABEL_COLUMNS + larger(0, pen->width - 80))
                labels = larger(labels, label_width(row));
        for (long column = 0; column < arrlen(table->columns); column++)
            even = larger(even, column_width(table, column));
    }
    EACH (table, matrix.tables)
        print_table(pen, table, labels, even);
    if (arrlen(matrix.tables))
        pen_write(pen, INK_FAINT, "Each cell: verdict, failed trials/all trials.\n");
    for (long i = 0; i < arrlen(matrix.footnotes) && i < MAX_FOOTNOTES; i++) {
        AUTO_FREE char *label = string_format("[%ld] ", i + 1);
        pen_paragraph(pen, INK_NONE, label, matrix.footnotes[i]);
    }
    if (arrlen(matrix.footnotes) > MAX_FOOTNOTES)
        fputs("The other notes are in report.html.\n", pen->out);
    if (matrix.left_out)
        fprintf(pen->out, "The matrix leaves out %s; report.html has them all.\n",
                say_count(matrix.left_out, "cell").text);
    matrix_release(&matrix);
}

static void print_heading(const struct pen *pen, const struct cell_result *cell)
{
    AUTO_FREE char *name = say_cell(cell);
    AUTO_FREE char *heading = string_format("\n== %s\n", name);
    pen_write(pen, INK_BOLD, heading);
}

/* What has been shown so far, which keeps the output bounded. */
struct shown {
    int items, full;
    long findings;
    struct {
        char *key;
        bool value;
    } * ids;
};

static void print_findings(const struct pen *pen, const struct cell_result *cell, bool full,
                           bool spaced, struct shown *shown)
{
    EACH (finding, cell->findings) {
        if (shown->items >= MAX_BRIEF)
            return;
        bool again = finding->id && shgeti(shown->ids, finding->id) >= 0;
        if (finding->id)
            shput(shown->ids, finding->id, true);
        if (spaced || finding != cell->findings)
            fputc('\n', pen->out);
        plain_finding(pen, finding, full && !again && shown->full++ < MAX_FULL);
        shown->items++;
        shown->findings++;
    }
}

/* Expected findings go first and briefly, so that those that matter stay on the screen. */
static void print_expected(const struct pen *pen, const struct result *result, struct shown *shown)
{
    const struct cell_result *last = NULL;
    EACH (cell, result->cells) {
        if (verdict_is_unexpected(cell->verdict) || shown->items >= MAX_BRIEF)
            continue;
        bool alike = last && string_equal(last->scenario, cell->scenario) &&
                     string_equal(last->variant, cell->variant);
        EACH (finding, cell->findings)
            alike &= finding->id && shgeti(shown->ids, finding->id) >= 0;
        if (alike || !arrlen(cell->findings))
            shown->findings += arrlen(cell->findings);
        if (!arrlen(cell->gone) && !arrlen(cell->warnings) && (alike || !arrlen(cell->findings)))
            continue;
        print_heading(pen, cell);
        plain_gone(pen, cell);
        shown->items += arrlen(cell->gone) || arrlen(cell->warnings);
        if (!alike)
            print_findings(pen, cell, false, false, shown);
        plain_warnings(pen, cell, false);
        last = cell;
    }
}

static void print_cell(const struct pen *pen, const struct cell_result *cell, bool full,
                       struct shown *shown)
{
    plain_cell(pen, cell);
    plain_gone(pen, cell);
    print_findings(pen, cell, full, true, shown);
    plain_warnings(pen, cell, full && !arrlen(cell->findings) && shown->full < MAX_FULL);
    shown->full += arrlen(cell->warnings) > 0;
    shown->items += !arrlen(cell->findings);
}

static void print_suite(const struct pen *pen, const struct result *result, struct shown *shown)
{
    print_matrix(pen, result);
    print_expected(pen, result, shown);
    shown->items = 0;
    shfree(shown->ids);
    EACH (cell, result->cells)
        if (verdict_is_unexpected(cell->verdict) && shown->items < MAX_BRIEF) {
            print_heading(pen, cell);
            print_cell(pen, cell, true, shown);
        }
}

static void print_comparison(const struct pen *pen, const struct result *result,
                             struct shown *shown)
{
    EACH (cell, result->cells) {
        print_heading(pen, cell);
        print_cell(pen, cell, cell != result->cells, shown);
    }
    fputc('\n', pen->out);
    plain_comparison(pen, result->comparison);
}

void reports_print_sighting(FILE *out, const struct cell_result *cell,
                            const struct finding *symptom)
{
    struct pen pen = pen_for(out, NULL);
    AUTO_FREE char *name = say_cell(cell), *summary = say_summary(symptom);
    AUTO_FREE char *text =
        string_format("%s: %s: %s", name, finding_kind_names[symptom->kind], summary);
    pen_paragraph(&pen, INK_BAD, "found: ", text);
    fflush(out);
}

void reports_print(FILE *out, const struct result *result, const char *folder)
{
    struct pen pen = pen_for(out, folder);
    pen.width = pen.width > MAX_WIDTH ? MAX_WIDTH : pen.width;
    struct shown shown = {0};
    bool suite = !result->comparison &&
                 (arrlen(result->cells) != 1 || !result->mode || string_equal(result->mode, "run"));
    if (result->comparison)
        print_comparison(&pen, result, &shown);
    else if (suite)
        print_suite(&pen, result, &shown);
    else
        print_cell(&pen, result->cells, true, &shown);
    shfree(shown.ids);

    long hidden = -shown.findings;
    EACH (cell, result->cells)
        hidden += arrlen(cell->findings);
    if (hidden)
        fprintf(out, "\n... %s in the report\n", say_count(hidden, "more finding").text);
    fputc('\n', out);
    plain_problems(&pen, result);
    if (suite) {
        int status = result_exit_status(result);
        AUTO_FREE char *outcome = say_outcome(result);
        pen_write(&pen, status == 0 ? INK_GOOD : status == 1 ? INK_BAD : INK_WARNING, outcome);
        fputc('\n', out);
    }
    pen_paragraph(&pen, INK_NONE, "seed: ", result->seed);
    AUTO_FREE char *page = path_join(folder, "report.html");
    AUTO_FREE char *quoted = text_quote_word(page);
    fprintf(out, "report: %s\n", quoted);
}
