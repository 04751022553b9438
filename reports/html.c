/* report.html: one file that needs no network. The matrix comes first, and links to each cell. */
#include "harness/common/memory.h"
#include "harness/common/text.h"
#include "reports/figures.h"
#include "reports/formats.h"
#include "reports/matrix.h"
#include "reports/wording.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>

#define EMBED(name, path)                                                                          \
    __asm__(".pushsection .rodata\n" #name ": .incbin \"" path "\"\n.byte 0\n.popsection");        \
    extern __attribute__((visibility("hidden"))) const char(name)[]

EMBED(page_style, "reports/page.css");
EMBED(page_script, "reports/page.js");

enum {
    /* Once the cells have taken this much, the rest go without stacks and output. */
    DETAIL_BYTES = 4 << 20,
    MAX_STACK_LINES = 40,
    MAX_OUTPUT_BYTES = 8 << 10,
    MAX_OPEN = 10, /* cells that start open */
};

struct page {
    FILE *out;
    const struct result *result;
    const char *folder;
    long detail_end; /* the place in the file where DETAIL_BYTES are used up */
    int opened;
};

/* Writes nothing if `text` is NULL or empty. */
static void write_between(FILE *out, const char *before, const char *text, const char *after)
{
    if (!text || !*text)
        return;
    fputs(before, out);
    write_markup(out, text);
    fputs(after, out);
}

/* The same for a string made for the purpose, which it frees. */
static void write_made(FILE *out, const char *before, char *text, const char *after)
{
    write_between(out, before, text, after);
    free(text);
}

static void write_each(FILE *out, const char *before, char *const *texts, const char *after)
{
    EACH (text, texts)
        write_between(out, before, *text, after);
}

static void write_badge(FILE *out, const char *name)
{
    fprintf(out, "<span class='badge %s'>%s</span> ", name, name);
}

static void write_link(FILE *out, const char *label, const char *path)
{
    if (!path)
        return;
    fputs(" <a href='./", out);
    for (const unsigned char *at = (const unsigned char *)path; *at; at++)
        fprintf(out, (*at < 0x80 && isalnum(*at)) || strchr("/._-", *at) ? "%c" : "%%%02X", *at);
    fprintf(out, "'>%s</a>", label);
}

static void write_output(FILE *out, const char *title, const char *text)
{
    if (!text || !*text)
        return;
    size_t length = strlen(text);
    fprintf(out, "<h4>%s</h4><pre class=output>", title);
    if (length > MAX_OUTPUT_BYTES) {
        AUTO_FREE char *ends = string_format("%.*s\n[...]\n%s", MAX_OUTPUT_BYTES / 2, text,
                                             text + length - MAX_OUTPUT_BYTES / 2);
        write_made(out, "", text_clean(ends), "");
    } else {
        write_markup(out, text);
    }
    fputs("</pre>\n", out);
}

static void write_stack(FILE *out, const char *title, const struct frame *frames)
{
    write_between(out, "<h4>", title, "</h4>");
    if (!arrlen(frames))
        return;
    const struct frame *culprit = frames_culprit(frames);
    struct stack_line *lines = stack_fold(frames, MAX_STACK_LINES);
    fputs("<ol class=stack>", out);
    EACH (line, lines) {
        const struct frame *frame = line->frame;
        if (!frame) {
            write_between(out, "<li class=system>", line->folded.text, "");
            continue;
        }
        fputs(frame->system      ? "<li class=system>"
              : frame == culprit ? "<li class=own>"
                                 : "<li>",
              out);
        struct frame place = *frame;
        place.function = NULL;
        write_between(out, "<b>", frame->function, "</b> ");
        write_made(out, "<span>", frame_describe(&place),
                   frame->inlined ? ", inlined</span>" : "</span>");
        if (frame->source && !frame->system)
            write_between(out, "<code>", frame->source + strspn(frame->source, " \t"), "</code>");
    }
    fputs("</ol>\n", out);
    arrfree(lines);
}

static void write_evidence(FILE *out, const struct finding *finding)
{
    figure_lanes(out, finding->steps);
    write_output(out, "Message", finding->message);
    write_stack(out, arrlen(finding->stack) ? "Stack" : NULL, finding->stack);
    EACH (pause, finding->pauses) {
        write_made(out, "<h4>Paused ", say_pause(pause), "</h4>");
        write_stack(out, NULL, pause->stack);
    }
    EACH (stack, finding->other_stacks)
        write_stack(out, stack->title, stack->frames);
    write_output(out, "Output", finding->output);
}

static void write_finding(const struct page *page, const struct finding *finding)
{
    FILE *out = page->out;
    bool is_unfinished = finding->kind == WARNING_UNFINISHED;
    fprintf(out, "<article><h3><span class='kind%s'>%s</span> ",
            finding->kind >= WARNING_TIMING ? " warning" : "", finding_kind_names[finding->kind]);
    write_made(out, "", say_summary(finding), "");
    write_made(out, " <small>", say_tags(finding), "</small>");
    fputs("</h3><dl>", out);
    fputs(!arrlen(finding->cause) ? "" : is_unfinished ? "<dt>Advice" : "<dt>Cause", out);
    write_each(out, "<dd>", finding->cause, "");
    fputs(arrlen(finding->symptoms) ? "<dt>Also as" : "", out);
    write_each(out, "<dd>", finding->symptoms, "");
    write_made(out, "<dt>Replay<dd>", is_unfinished ? NULL : say_replay(finding), "");
    write_link(out, "recipe", finding->recipe);
    write_link(out, "log", finding->log);
    write_made(out, "<dd><code class=command>", say_replay_command(finding, page->folder),
               "</code>");
    fputs("</dl>", out);
    if (ftell(out) < page->detail_end)
        write_evidence(out, finding);
    else
        fputs("<p class=faint>Stacks and output are in result.json.</p>", out);
    fputs("</article>\n", out);
}

static void write_cell(struct page *page, const struct cell_result *cell)
{
    FILE *out = page->out;
    bool open = (verdict_is_unexpected(cell->verdict) || arrlen(page->result->cells) == 1) &&
                page->opened++ < MAX_OPEN;
    fprintf(out, "<details id=cell-%td%s><summary>", cell - page->result->cells,
            open ? " open" : "");
    write_badge(out, verdict_names[cell->verdict]);
    write_made(out, "<b>", say_cell(cell), "</b> ");
    write_made(out, "<small>", say_effort(cell), "</small>");
    fputs("</summary>", out);
    write_made(out, "<p><code class=command>", text_quote_command(cell->command), "</code></p>");
    write_between(out, "<p class=note>", cell->reason, "</p>");
    write_made(out, "<p class=coverage>Covered: ", say_coverage(cell), "</p>");
    for (long i = 0; cell->coverage && i < arrlen(cell->coverage->gaps); i++)
        if (!gap_is_noted(cell, cell->coverage->gaps[i]))
            write_between(out, "<p class=faint>Gap: ", cell->coverage->gaps[i], "</p>");
    write_each(out, "<p class=note>", cell->notes, "</p>");
    EACH (pause, cell->pauses) {
        write_made(out, "<p>Pause of ", say_pause(pause), ": ");
        write_between(out, "<b>", say_pause_fate(pause, cell->trials).text, "</b></p>");
    }
    if (ftell(out) < page->detail_end)
        write_output(out, "Output", cell->output);
    EACH (finding, cell->gone) {
        fputs("<p>", out);
        write_badge(out, "gone");
        fprintf(out, "%s: ", finding_kind_names[finding->kind]);
        write_made(out, "", say_summary(finding), "");
        fputs("</p>", out);
    }
    EACH (finding, cell->findings)
        write_finding(page, finding);
    EACH (warning, cell->warnings)
        write_finding(page, warning);
    fputs("</details>\n", out);
}

static void write_entry(const struct page *page, const struct matrix_entry *entry)
{
    fputs("<td>", page->out);
    if (!entry->cell)
        return;
    const char *verdict = verdict_names[entry->cell->verdict];
    fprintf(page->out, "<a class=%s href=#cell-%td><b>%s</b>", verdict,
            entry->cell - page->result->cells, verdict);
    write_made(page->out, "<span>", matrix_entry_detail(entry), "</span>");
    fputs("</a>", page->out);
}

static void write_matrix(const struct page *page)
{
    FILE *out = page->out;
    struct matrix matrix = matrix_build(page->result, LONG_MAX);
    fputs("<section class=card>", out);
    EACH (table, matrix.tables) {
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
    EACH (note, matrix.footnotes) {
        fprintf(out, "<p class=faint>[%td] ", note - matrix.footnotes + 1);
        write_between(out, "", *note, "</p>");
    }
    fputs("</section>\n", out);
    matrix_release(&matrix);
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

static int group_of(const struct cell_result *cell)
{
    return verdict_is_unexpected(cell->verdict)                                   ? 0
           : arrlen(cell->findings) + arrlen(cell->warnings) + arrlen(cell->gone) ? 1
                                                                                  : 2;
}

static void write_cells(struct page *page)
{
    static const char *const groups[] = {"Failures, errors and untested cells",
                                         "Warnings, and expected and gone findings",
                                         "Cells without findings"};
    page->detail_end = ftell(page->out) + DETAIL_BYTES;
    for (int group = 0; group < (int)COUNT_OF(groups); group++) {
        const char *title = groups[group];
        EACH (cell, page->result->cells)
            if (group_of(cell) == group) {
                write_between(page->out, "<h2>", title, "</h2>\n");
                title = NULL;
                write_cell(page, cell);
            }
    }
}

void write_html(FILE *out, const struct result *result, const char *folder)
{
    struct page page = {.out = out, .result = result, .folder = folder};
    AUTO_FREE char *outcome = say_outcome(result);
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
    write_matrix(&page);
    if (result->comparison)
        write_comparison(out, result->comparison);
    write_cells(&page);
    fputs("</main>\n", out);
    write_made(out, "<footer>", say_provenance(result), "</footer>\n");
    fprintf(out, "<script>\n%s</script>\n</html>\n", page_script);
}
