/* report.html: one file that needs no network. An overview, then the findings, then every cell. */
#include "harness/common/memory.h"
#include "reports/figures.h"
#include "reports/formats.h"
#include "reports/markup.h"
#include "reports/matrix.h"
#include "reports/page.h"
#include "reports/totals.h"
#include "reports/wording.h"

#define EMBED(name, path)                                                                          \
    __asm__(".pushsection .rodata\n" #name ": .incbin \"" path "\"\n.byte 0\n.popsection");        \
    extern __attribute__((visibility("hidden"))) const char(name)[]

EMBED(page_style, "reports/page.css");
EMBED(page_script, "reports/page.js");

enum {
    MAX_CELLS = 300, /* in the matrix */
    MAX_REASONS = 5, /* of each kind, in the overview */
};

static void write_entry(const struct page *page, const struct matrix_entry *entry)
{
    fputs("<td>", page->out);
    if (!entry->cell)
        return;
    const char *verdict = verdict_names[entry->cell->verdict];
    const struct finding *finding = cell_open_finding(entry->cell);
    fprintf(page->out, "<a class=%s href=#%s-%ld><b>%s</b>", verdict, finding ? "finding" : "cell",
            finding ? page_finding_number(page, finding) : entry->cell - page->result->cells,
            verdict);
    write_made(page->out, "<span>", matrix_entry_detail(entry), "</span>");
    fputs("</a>", page->out);
}

static void write_matrix(const struct page *page, const struct matrix *matrix)
{
    FILE *out = page->out;
    fputs("<section class=card>", out);
    EACH (table, matrix->tables) {
        fprintf(out, "<div class=scroll><table style='--columns:%td'><thead><tr><td>",
                arrlen(table->columns));
        EACH (title, table->columns) {
            fputs("<th>", out);
            write_markup(out, *title);
        }
        fputs("<tbody>", out);
        EACH (row, table->rows) {
            fputs(row->nested ? "\n<tr><th class=nested>" : "\n<tr><th>", out);
            write_markup(out, row->label);
            EACH (entry, row->entries)
                write_entry(page, entry);
        }
        fputs("</table></div>\n", out);
    }
    fputs(
        "<p class=faint>Each cell: verdict, failed trials/all trials. Select one for details.</p>",
        out);
    EACH (note, matrix->footnotes) {
        fprintf(out, "<p class=faint>[%td] ", note - matrix->footnotes + 1);
        write_between(out, "", *note, "</p>");
    }
    fputs("</section>\n", out);
}

static void write_comparison(FILE *out, const struct comparison *comparison)
{
    fputs("<h2>Comparison</h2><section class=card><p>", out);
    write_badge(out, comparison_verdict_names[comparison->verdict]);
    write_markup(out, comparison->reason);
    fputs("</p>", out);
    write_made(out, "<p class=faint>", say_method(comparison), "</p>");
    write_each(out, "<p class=note>Not carried over: ", comparison->not_carried_over, "</p>");
    figure_rates(out, comparison);
    figure_costs(out, comparison->costs);
    fputs("</section>\n", out);
}

/* The cells that no finding speaks for, in counts. Each reason links to its cells. */
static void write_counts(const struct page *page)
{
    FILE *out = page->out;
    long shown[TOPIC_KINDS] = {0};
    fputs("<section class='card counts'>", out);
    EACH (topic, page->topics.list) {
        if (topic->shown.finding || topic->kind == TOPIC_NOTE ||
            shown[topic->kind]++ >= MAX_REASONS)
            continue;
        const char *verdict = verdict_names[topic->shown.cell->verdict];
        fputs("<p>", out);
        write_badge(out, verdict);
        fprintf(out, "<a href=#cells data-verdict=%s data-filter=\"", verdict);
        write_markup(out, topic->text);
        fprintf(out, "\">%s</a>", say_cells(topic).text);
        write_made(out, ": ", say_clipped(topic->text, MAX_NAME_COLUMNS), "");
    }
    char **passes = say_passes(page->result);
    write_each(out, "<p><span class='badge pass'>pass</span> ", passes, "");
    strings_free(passes);
    fputs("<p><a href=#cells>Filter and sort all cells</a>", out);
    fputs("</section>\n", out);
}

void write_html(FILE *out, const struct result *result, const char *folder)
{
    struct page page = {
        .out = out, .result = result, .topics = topics_gather(result), .folder = folder};
    AUTO_FREE char *outcome = say_outcome(result, &page.topics);
    int status = result_exit_status(result);
    fprintf(out,
            "<!doctype html>\n<html lang=en><meta charset=utf-8>\n"
            "<meta name=viewport content='width=device-width,initial-scale=1'>\n"
            "<title>jostle \u2014 %s</title>\n<style>\n%s</style>\n"
            "<header class=%s><p>jostle</p><h1>%s</h1></header>\n<main>\n",
            outcome, page_style,
            status == 0   ? "pass"
            : status == 1 ? "fail"
                          : "error",
            outcome);
    write_between(out, "<p class='note error'>", result->interrupted, " cut the run short</p>");
    write_each(out, "<p class='note error'>", result->problems, "</p>");
    struct matrix matrix = matrix_build(result, MAX_CELLS);
    if (matrix.left_out)
        write_counts(&page);
    if (matrix.tables)
        write_matrix(&page, &matrix);
    matrix_release(&matrix);
    if (result->comparison)
        write_comparison(out, result->comparison);
    page_findings(&page);
    page_cells(&page);
    topics_release(&page.topics);
    fputs("</main>\n", out);
    write_made(out, "<footer>", say_provenance(result), "</footer>\n");
    fprintf(out, "<script>\n%s</script>\n</html>\n", page_script);
}
