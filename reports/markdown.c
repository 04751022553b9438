/* summary.md, which has to stay under the 1 MiB that GitHub allows a step summary. */
#include "harness/common/memory.h"
#include "reports/digest.h"
#include "reports/formats.h"
#include "reports/matrix.h"
#include "reports/totals.h"
#include "reports/wording.h"

#include <string.h>

enum {
    MAX_CELLS = 300,      /* in the matrix */
    MAX_TOPICS = 50,      /* of each kind */
    MAX_FULL = 20,        /* of all those, with stacks and output */
    MAX_TEXT_BYTES = 600, /* of a name or a note */
    /* The places in the file at which each part stops. */
    TOPICS_END = 600 << 10,
    MATRIX_END = 950 << 10,
};

static void write_text(FILE *out, const char *text)
{
    const char *at = text;
    for (; *at && (at - text < MAX_TEXT_BYTES || (*at & 0xc0) == 0x80); at++) {
        bool starts_link = *at == '.' && at - text >= 3 && !strncmp(at - 3, "www", 3);
        if (strchr("\\`*_[]<>|&~#$@", *at) || !strncmp(at, ":/", 2) || starts_link)
            fputc('\\', out);
        fputc(*at, out);
    }
    fputs(*at ? "..." : "", out);
}

/* Fenced by more backticks than the text has in a row. Returns false if it would pass `end`. */
static bool write_block(FILE *out, const char *title, const char *text, size_t end)
{
    size_t ticks = 3;
    for (const char *at = text; (at = strchr(at, '`'));) {
        size_t run = strspn(at, "`");
        ticks = run >= ticks ? run + 1 : ticks;
        at += run;
    }
    if (ftell(out) + strlen(text) + 2 * ticks > end)
        return false;
    if (title) {
        fputs("\n### ", out);
        write_text(out, title);
        fputc('\n', out);
    }
    AUTO_FREE char *fence = memset(allocate(ticks + 1), '`', ticks);
    fprintf(out, "\n%stext\n%s%s\n", fence, text, fence);
    return true;
}

static void write_entry(FILE *out, const struct matrix_entry *entry)
{
    static const char *const marks[] = {
        [VERDICT_PASS] = "\u2705",           [VERDICT_FAIL] = "\u274C",
        [VERDICT_REPRODUCED] = "\U0001F3AF", [VERDICT_MISSED] = "\u274C",
        [VERDICT_SKIP] = "\u2796",           [VERDICT_ERROR] = "\u2757",
        [VERDICT_UNTESTED] = "\u2753"};
    enum verdict verdict = entry->cell->verdict;
    const char *stress = verdict_is_unexpected(verdict) ? "**" : "";
    AUTO_FREE char *detail = matrix_entry_detail(entry);
    fprintf(out, "%s %s%s%s", marks[verdict], stress, verdict_names[verdict], stress);
    write_text(out, detail);
}

static void write_table(FILE *out, const struct matrix_table *table)
{
    fputs("\n| Scenario |", out);
    EACH (title, table->columns) {
        fputc(' ', out);
        write_text(out, **title ? *title : "Verdict");
        fputs(" |", out);
    }
    fputs("\n|---|", out);
    EACH (title, table->columns)
        fputs("---|", out);
    const char *scenario = "";
    EACH (row, table->rows) {
        scenario = row->nested ? scenario : row->label;
        if (!row->entries || ftell(out) > MATRIX_END)
            continue;
        fputs("\n| ", out);
        write_text(out, scenario);
        if (row->nested) {
            fputs(" / ", out);
            write_text(out, row->label);
        }
        EACH (entry, row->entries) {
            fputs(" | ", out);
            if (entry->cell)
                write_entry(out, entry);
        }
        fputs(" |", out);
    }
    fputc('\n', out);
}

/* This and the next two return whether all of it fitted. */
static bool write_matrix(FILE *out, const struct matrix *matrix)
{
    EACH (table, matrix->tables)
        if (ftell(out) <= MATRIX_END)
            write_table(out, table);
    if (matrix->tables)
        fputs("\nEach cell: verdict, failed trials/all trials.\n", out);
    for (long i = 0; i < arrlen(matrix->footnotes) && ftell(out) <= MATRIX_END; i++) {
        fprintf(out, "\n\\[%ld\\] ", i + 1);
        write_text(out, matrix->footnotes[i]);
        fputc('\n', out);
    }
    return ftell(out) <= MATRIX_END;
}

static bool write_topics(FILE *out, const struct topics *topics, const char *folder)
{
    long shown[TOPIC_KINDS] = {0}, written = 0;
    bool room = true;
    EACH (topic, topics->list) {
        if (!room || !digest_tells(topic) || shown[topic->kind] == MAX_TOPICS)
            continue;
        AUTO_FREE char *title = say_topic(topic), *text = NULL;
        size_t length;
        struct pen pen = pen_for_text(&text, &length, folder);
        digest_topic(&pen, topic, written++ < MAX_FULL);
        fclose(pen.out);
        room = write_block(out, title, text, TOPICS_END);
        shown[topic->kind] += room;
    }
    AUTO_FREE char *rest = NULL;
    size_t length;
    struct pen pen = pen_for_text(&rest, &length, folder);
    digest_the_rest(&pen, topics, shown);
    fclose(pen.out);
    fputs(rest, out);
    return !length;
}

static bool write_cells(FILE *out, const struct result *result, const char *folder)
{
    EACH (cell, result->cells) {
        AUTO_FREE char *name = say_cell(cell), *text = plain_cell_text(cell, NULL, folder);
        if (!write_block(out, name, text, TOPICS_END))
            return false;
    }
    return true;
}

void write_markdown(FILE *out, const struct result *result, const char *folder)
{
    struct topics topics = topics_gather(result);
    struct matrix matrix = matrix_build(result, MAX_CELLS);
    AUTO_FREE char *outcome = say_outcome(result, &topics);
    fprintf(out, "## jostle \u2014 %s\n", outcome);

    AUTO_FREE char *preface = NULL;
    size_t length;
    struct pen pen = pen_for_text(&preface, &length, folder);
    plain_problems(&pen, result);
    if (result->comparison)
        plain_comparison(&pen, result->comparison);
    if (matrix.left_out || matrix.tests)
        digest_counts(&pen, result, &topics, matrix.left_out);
    fclose(pen.out);

    bool whole = !length || write_block(out, NULL, preface, TOPICS_END);
    whole &= result_is_suite(result) ? write_topics(out, &topics, folder)
                                     : write_cells(out, result, folder);
    whole &= write_matrix(out, &matrix);
    if (!whole)
        fputs("\n**This summary is cut short. The rest is in report.html.**\n", out);
    AUTO_FREE char *provenance = say_provenance(result);
    fputc('\n', out);
    write_text(out, provenance);
    fputc('\n', out);
    matrix_release(&matrix);
    topics_release(&topics);
}
