/* The report on standard output: what needs a look, then the matrix or counts, then the outcome. */
#include "harness/common/files.h"
#include "harness/common/memory.h"
#include "harness/common/text.h"
#include "reports/digest.h"
#include "reports/matrix.h"
#include "reports/reports.h"
#include "reports/totals.h"
#include "reports/wording.h"

#include <string.h>

enum {
    MAX_CELLS = 150, /* in the matrix */
    MAX_FOOTNOTES = 40,
    MAX_LABEL_COLUMNS = 26,
    MAX_TEST_COLUMNS = 52, /* of a label, where tests are the rows */
    GAP = 2,
    MAX_FULL = 5,    /* findings shown with their stacks */
    MAX_BRIEF = 25,  /* findings shown at all */
    MAX_OTHERS = 10, /* of each other kind of topic */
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

static void print_matrix(const struct pen *pen, const struct matrix *matrix)
{
    int labels = 0, even = 0;
    int widest = (matrix->tests && !matrix->left_out ? MAX_TEST_COLUMNS : MAX_LABEL_COLUMNS) +
                 larger(0, pen->width - 80);
    EACH (table, matrix->tables) {
        EACH (row, table->rows)
            if (label_width(row) <= widest)
                labels = larger(labels, label_width(row));
        for (long column = 0; column < arrlen(table->columns); column++)
            even = larger(even, column_width(table, column));
    }
    EACH (table, matrix->tables)
        print_table(pen, table, labels, even);
    if (arrlen(matrix->tables))
        pen_write(pen, INK_FAINT, "Each cell: verdict, failed trials/all trials.\n");
    for (long i = 0; i < arrlen(matrix->footnotes) && i < MAX_FOOTNOTES; i++) {
        AUTO_FREE char *label = string_format("[%ld] ", i + 1);
        pen_paragraph(pen, INK_NONE, label, matrix->footnotes[i]);
    }
    if (arrlen(matrix->footnotes) > MAX_FOOTNOTES)
        fputs("The other notes are in report.html.\n", pen->out);
}

/* Takes over `title`. */
static void print_heading(const struct pen *pen, char *title)
{
    AUTO_FREE char *heading = string_format("\n== %s\n", title);
    pen_write(pen, INK_BOLD, heading);
    free(title);
}

/* Returns whether there were any. */
static bool print_topics(const struct pen *pen, const struct topics *topics)
{
    long shown[TOPIC_KINDS] = {0}, printed = 0;
    EACH (topic, topics->list) {
        bool in_detail = topic->kind == TOPIC_FAILURE || topic->kind == TOPIC_EXPECTED;
        if (!digest_tells(topic) || shown[topic->kind] == (in_detail ? MAX_BRIEF : MAX_OTHERS))
            continue;
        print_heading(pen, say_topic(topic));
        digest_topic(pen, topic, printed++ < MAX_FULL);
        shown[topic->kind]++;
    }
    digest_the_rest(pen, topics, shown);
    return printed;
}

static void print_suite(const struct pen *pen, const struct result *result)
{
    struct topics topics = topics_gather(result);
    struct matrix matrix = matrix_build(result, MAX_CELLS);
    if (print_topics(pen, &topics))
        fputc('\n', pen->out);
    print_matrix(pen, &matrix);
    if (matrix.tables)
        fputc('\n', pen->out);
    if (matrix.left_out || matrix.tests)
        digest_counts(pen, result, &topics, matrix.left_out);
    plain_problems(pen, result);
    int status = result_exit_status(result);
    AUTO_FREE char *outcome = say_outcome(result, &topics);
    pen_write(pen, status == 0 ? INK_GOOD : status == 1 ? INK_BAD : INK_WARNING, outcome);
    fputc('\n', pen->out);
    matrix_release(&matrix);
    topics_release(&topics);
}

/* The one cell of a hunt or a replay, or the two of a comparison. */
static void print_cells(const struct pen *pen, const struct result *result)
{
    EACH (cell, result->cells) {
        bool is_old = result->comparison && cell == result->cells;
        if (result->comparison)
            print_heading(pen, say_cell(cell));
        plain_whole_cell(pen, cell,
                         (struct detail){.most = MAX_BRIEF, .full = is_old ? 0 : MAX_FULL});
    }
    fputc('\n', pen->out);
    if (result->comparison) {
        plain_comparison(pen, result->comparison);
        fputc('\n', pen->out);
    }
    plain_problems(pen, result);
}

void reports_print_sighting(FILE *out, const struct cell_result *cell,
                            const struct finding *symptom)
{
    struct pen pen = pen_for(out, NULL);
    struct finding shown = *symptom;
    shown.test = string_equal(cell->test, symptom->test) ? NULL : symptom->test;
    AUTO_FREE char *name = say_cell(cell), *summary = say_summary(&shown);
    AUTO_FREE char *text =
        string_format("%s: %s: %s", name, finding_kind_names[symptom->kind], summary);
    pen_paragraph(&pen, INK_BAD, "found: ", text);
    fflush(out);
}

void reports_print(FILE *out, const struct result *result, const char *folder)
{
    struct pen pen = pen_for(out, folder);
    pen.width = pen.width > MAX_WIDTH ? MAX_WIDTH : pen.width;
    if (result_is_suite(result))
        print_suite(&pen, result);
    else
        print_cells(&pen, result);
    pen_paragraph(&pen, INK_NONE, "seed: ", result->seed);
    AUTO_FREE char *page = path_join(folder, "report.html");
    AUTO_FREE char *quoted = text_quote_word(page);
    fprintf(out, "report: %s\n", quoted);
}
