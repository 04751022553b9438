/* summary.md, which has to stay under the 1 MiB that GitHub allows a step summary. */
#include "harness/common/memory.h"
#include "reports/formats.h"
#include "reports/matrix.h"
#include "reports/plain.h"
#include "reports/wording.h"

#include <string.h>

enum {
    MAX_CELLS = 2000,
    MAX_TEXT_BYTES = 600, /* of a name or a note */
    MATRIX_BYTES = 400 << 10,
    TOTAL_BYTES = 950 << 10,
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

/* Fenced by more backticks than the text has in a row. Returns false if there is no room left. */
static bool write_block(FILE *out, const char *title, const char *text)
{
    size_t ticks = 3;
    for (const char *at = text; (at = strchr(at, '`'));) {
        size_t run = strspn(at, "`");
        ticks = run >= ticks ? run + 1 : ticks;
        at += run;
    }
    if (ftell(out) + strlen(text) + 2 * ticks > TOTAL_BYTES)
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
        if (!row->entries || ftell(out) > MATRIX_BYTES)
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

/* Returns whether all of it fitted. */
static bool write_matrix(FILE *out, const struct result *result)
{
    struct matrix matrix = matrix_build(result, MAX_CELLS);
    EACH (table, matrix.tables)
        if (ftell(out) <= MATRIX_BYTES)
            write_table(out, table);
    fputs("\nEach cell: verdict, failed trials/all trials.\n", out);
    for (long i = 0; i < arrlen(matrix.footnotes) && ftell(out) <= MATRIX_BYTES; i++) {
        fprintf(out, "\n\\[%ld\\] ", i + 1);
        write_text(out, matrix.footnotes[i]);
        fputc('\n', out);
    }
    bool whole = !matrix.left_out && ftell(out) <= MATRIX_BYTES;
    matrix_release(&matrix);
    return whole;
}

static bool write_cells(FILE *out, const struct result *result, const char *folder, bool unexpected)
{
    EACH (cell, result->cells) {
        if (verdict_is_unexpected(cell->verdict) != unexpected ||
            !(unexpected || arrlen(cell->findings) || arrlen(cell->warnings) ||
              arrlen(cell->gone) || arrlen(cell->pauses)))
            continue;
        AUTO_FREE char *name = say_cell(cell);
        AUTO_FREE char *text = plain_cell_text(cell, folder);
        if (!write_block(out, name, text))
            return false;
    }
    return true;
}

void write_markdown(FILE *out, const struct result *result, const char *folder)
{
    AUTO_FREE char *outcome = say_outcome(result);
    fprintf(out, "## jostle \u2014 %s\n", outcome);

    AUTO_FREE char *preface = NULL;
    size_t length;
    struct pen pen = {.out = open_memstream(&preface, &length), .width = 100, .folder = folder};
    plain_problems(&pen, result);
    if (result->comparison)
        plain_comparison(&pen, result->comparison);
    fclose(pen.out);

    bool whole = !length || write_block(out, NULL, preface);
    whole &= write_matrix(out, result);
    whole &= write_cells(out, result, folder, true) && write_cells(out, result, folder, false);
    if (!whole)
        fputs("\n**This summary is cut short. The rest is in report.html.**\n", out);
    AUTO_FREE char *provenance = say_provenance(result);
    fputc('\n', out);
    write_text(out, provenance);
    fputc('\n', out);
}
