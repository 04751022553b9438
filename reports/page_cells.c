#include "harness/common/memory.h"
#include "harness/common/text.h"
#include "reports/markup.h"
#include "reports/page.h"
#include "reports/wording.h"

enum {
    OUTPUT_BYTES = 2 << 20, /* of all broken commands together */
    FIRST_ROWS = 200,       /* the rest stand in a template, which a browser reads much faster */
};

/* The order in which the cells start out, and in which their verdicts sort. */
static const enum verdict by_urgency[VERDICTS] = {
    VERDICT_FAIL,       VERDICT_MISSED, VERDICT_ERROR, VERDICT_UNTESTED,
    VERDICT_REPRODUCED, VERDICT_PASS,   VERDICT_SKIP};

static void write_controls(const struct page *page)
{
    FILE *out = page->out;
    const long *counts = page->topics.verdicts;
    fputs("<h2 id=cells>Cells</h2><p class=controls>"
          "<input id=text type=search aria-label=Filter "
          "placeholder='Filter by name, finding, reason or coverage'>"
          "<select id=verdict aria-label=Verdict><option value=''>All verdicts",
          out);
    for (const enum verdict *verdict = by_urgency; verdict < by_urgency + VERDICTS; verdict++)
        if (counts[*verdict])
            fprintf(out, "<option value=%s>%s (%s)", verdict_names[*verdict],
                    verdict_names[*verdict], say_number(counts[*verdict]).text);
    fputs("</select><output id=count>Filters, and any further rows, need JavaScript.</output>"
          "</p>\n<div id=columns class=columns>"
          "<button>Verdict</button><button>Name</button><button>Failed</button>"
          "<button>Trials</button><button>Disturbed</button><button>Threads</button>"
          "<button data-ascending=true>Conflicts tried</button><button>Time</button></div>\n",
          out);
}

/* What stands under each column. page.js sorts by `data-key` where there is one, else by the text.
 */
static void write_row(FILE *out, const struct cell_result *cell, int urgency)
{
    const struct coverage *coverage = cell->coverage;
    const char *verdict = verdict_names[cell->verdict];
    fprintf(out, "<summary class=columns><b class='badge %s' data-key=%d>%s</b><span>", verdict,
            urgency, verdict);
    write_made(out, "", say_cell(cell), "");
    write_between(out, " <small>", cell_mark(cell), "</small>");
    fprintf(out, "</span><i>%s</i><i>%s</i><i>%s</i><i>%s</i>", say_number(cell->failed).text,
            say_number(cell->trials).text, say_number(cell->perturbed).text,
            coverage ? say_number(coverage->threads).text : "");
    if (!coverage || coverage->only_repeated)
        fprintf(out, "<i data-key=2>%s</i>", coverage ? "only repeated" : "");
    else
        fprintf(out, "<i data-key=%.4f>%s</i>",
                coverage->conflicts.found
                    ? (double)coverage->conflicts.tried / (double)coverage->conflicts.found
                    : 1,
                say_tally(coverage->conflicts.tried, coverage->conflicts.found).text);
    fprintf(out, "<i data-key=%g>%s</i></summary>", cell->seconds,
            say_amount(cell->seconds, "s").text);
}

static void write_links(const struct page *page, const struct finding *findings, const char *badge)
{
    EACH (finding, findings) {
        fprintf(page->out, "<p><a href=#finding-%ld>", page_finding_number(page, finding));
        if (badge)
            write_badge(page->out, badge);
        page_headline(page->out, finding);
        fputs("</a>", page->out);
        write_between(page->out, " <small>", finding->id, "</small>");
        fputs("</p>", page->out);
    }
}

static void write_cell(const struct page *page, const struct cell_result *cell, int urgency,
                       long *output_room)
{
    FILE *out = page->out;
    fprintf(out, "<details id=cell-%td%s>", cell - page->result->cells,
            arrlen(page->result->cells) == 1 ? " open" : "");
    write_row(out, cell, urgency);
    write_made(out, "<p><code class=command>", text_quote_command(cell->command), "</code></p>");
    write_made(out, "<p class=faint>", cell->failed ? say_effort(cell) : NULL, "</p>");
    write_between(out, "<p class=note>", cell->reason, "</p>");
    write_made(out, "<p class=coverage>Covered: ", say_coverage(cell), "</p>");
    if (cell->perturbed_before)
        fprintf(out, "<p>Earlier nights disturbed this code in %s.</p>",
                say_count(cell->perturbed_before, "trial").text);
    for (long i = 0; cell->coverage && i < arrlen(cell->coverage->gaps); i++)
        if (!gap_is_noted(cell, cell->coverage->gaps[i]))
            write_between(out, "<p class=faint>Gap: ", cell->coverage->gaps[i], "</p>");
    write_each(out, "<p class=note>", cell->notes, "</p>");
    EACH (pause, cell->pauses) {
        write_made(out, "<p>Pause of ", say_pause(pause), ": ");
        write_between(out, "<b>", say_pause_fate(pause, cell->trials).text, "</b></p>");
    }
    if (cell->output && *output_room > 0) {
        long start = ftell(out);
        write_output(out, "Output", cell->output);
        *output_room -= ftell(out) - start;
    } else if (cell->output) {
        fputs("<p class=faint>Its output is in result.json.</p>", out);
    }
    write_links(page, cell->findings, NULL);
    write_links(page, cell->warnings, NULL);
    write_links(page, cell->gone, "gone");
    fputs("</details>\n", out);
}

void page_cells(const struct page *page)
{
    long output_room = OUTPUT_BYTES, rows = 0;
    write_controls(page);
    fputs("<div id=rows>\n", page->out);
    for (int urgency = 0; urgency < VERDICTS; urgency++)
        EACH (cell, page->result->cells) {
            if (cell->verdict != by_urgency[urgency])
                continue;
            if (rows++ == FIRST_ROWS)
                fputs("<template>", page->out);
            write_cell(page, cell, urgency, &output_room);
        }
    fputs(rows > FIRST_ROWS ? "</template>" : "", page->out);
    fputs("</div><p><button id=more hidden>Show more</button></p>\n", page->out);
}
