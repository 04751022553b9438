#include "reports/plain.h"

#include "harness/common/files.h"
#include "harness/common/memory.h"
#include "harness/common/text.h"
#include "reports/wording.h"

#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
    MAX_ITEMS = 8, /* of any list */
    MAX_PARAGRAPH_LINES = 12,
    MAX_LINE_COLUMNS = 200, /* of what cannot be wrapped */
    MAX_STACK_LINES = 14,
    SOURCE_LINES = 2, /* in a stack */
    MESSAGE_LINES = 24,
    FINDING_OUTPUT_LINES = 8,
    LEAD_IN_LINES = 5, /* of those, before the one that says what failed */
    BROKEN_OUTPUT_LINES = 20,
};

/* Like EACH, over the first MAX_ITEMS. Follow it with count_the_rest. */
#define FIRST_FEW(item, array)                                                                     \
    for (__typeof__((array)[0]) *(item) = (array);                                                 \
         (item) && (item) - (array) < arrlen(array) && (item) - (array) < MAX_ITEMS; (item)++)

enum ink ink_of_verdict(enum verdict verdict)
{
    static const enum ink inks[] = {
        [VERDICT_PASS] = INK_GOOD,           [VERDICT_FAIL] = INK_BAD,
        [VERDICT_REPRODUCED] = INK_EXPECTED, [VERDICT_MISSED] = INK_BAD,
        [VERDICT_SKIP] = INK_FAINT,          [VERDICT_ERROR] = INK_WARNING,
        [VERDICT_UNTESTED] = INK_WARNING};
    return inks[verdict];
}

struct pen pen_for(FILE *out, const char *folder)
{
    struct pen pen = {.out = out, .width = 80, .folder = folder};
    struct winsize size;
    if (ioctl(fileno(out), TIOCGWINSZ, &size) == 0) {
        const char *no_colour = getenv("NO_COLOR");
        pen.colour = !(no_colour && *no_colour) && !string_equal(getenv("TERM"), "dumb");
        pen.width = size.ws_col ? size.ws_col : pen.width;
    }
    return pen;
}

void pen_write(const struct pen *pen, enum ink ink, const char *text)
{
    static const char *const codes[] = {
        [INK_BOLD] = "1",   [INK_FAINT] = "2",     [INK_GOOD] = "32",
        [INK_BAD] = "1;31", [INK_EXPECTED] = "36", [INK_WARNING] = "1;33"};
    if (pen->colour && ink != INK_NONE)
        fprintf(pen->out, "\033[%sm%s\033[m", codes[ink], text);
    else
        fputs(text, pen->out);
}

/* Writes one line of any bytes, cut to `columns`. */
static void write_clipped(const struct pen *pen, enum ink ink, const char *text, int columns)
{
    AUTO_FREE char *line = say_clipped(text, columns);
    pen_write(pen, ink, line);
    fputc('\n', pen->out);
}

void pen_line(const struct pen *pen, enum ink ink, const char *label, const char *text)
{
    pen_write(pen, ink, label);
    write_clipped(pen, INK_NONE, text, MAX_LINE_COLUMNS);
}

void pen_paragraph(const struct pen *pen, enum ink ink, const char *label, const char *text)
{
    if (!text)
        return;
    AUTO_FREE char *clean = text_clean_line(text);
    int indent = text_width(label), room = pen->width - indent < 20 ? 20 : pen->width - indent;
    pen_write(pen, ink, label);
    const char *rest = clean;
    for (int line = 1;; line++) {
        int length = text_fit(rest, room);
        const char *space = rest[length] ? memrchr(rest, ' ', length + 1) : NULL;
        if (space) {
            length = (int)(space - rest);
        } else { /* a long path stays whole, so that it can be copied */
            int word = (int)strcspn(rest + length, " ") + length;
            int most = text_fit(rest, MAX_LINE_COLUMNS);
            length = word < most ? word : most;
        }
        fprintf(pen->out, "%.*s", length, rest);
        rest += length + strspn(rest + length, " ");
        if (!*rest || line == MAX_PARAGRAPH_LINES)
            break;
        fprintf(pen->out, "\n%*s", indent, "");
    }
    fputs(*rest ? "...\n" : "\n", pen->out);
}

static void count_the_rest(const struct pen *pen, long count, const char *noun)
{
    if (count > MAX_ITEMS)
        fprintf(pen->out, "  ... %s\n", say_count(count - MAX_ITEMS, noun).text);
}

/* A paragraph for each item, with the label on the first. */
static void write_list(const struct pen *pen, enum ink ink, const char *label, char *const *items)
{
    AUTO_FREE char *blank = string_format("%*s", text_width(label), "");
    FIRST_FEW (item, items)
        pen_paragraph(pen, ink, item == items ? label : blank, *item);
    count_the_rest(pen, arrlen(items), "more line");
}

/* A summary quotes its line after a colon, with any that finish what it says. */
static bool is_quoted_by(const char *summary, const char *line)
{
    AUTO_FREE char *quote = string_format(": %s", line + strspn(line, " \t"));
    const char *found = summary ? strstr(summary, quote) : NULL;
    return found && strchr(" ", found[strlen(quote)]);
}

/*
 * The first `limit` lines of what a trial printed, or the last. A test runner ends with its tally,
 * so the tail moves back to take in the line that `summary` quotes.
 */
static void write_excerpt(const struct pen *pen, const char *title, const char *bytes, int limit,
                          bool tail, const char *summary)
{
    AUTO_FREE char *text = text_clean(bytes);
    char **lines = NULL;
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
        if (line[strspn(line, " \t")])
            arrput(lines, line);
    long count = arrlen(lines), shown = count < limit ? count : limit;
    long first = tail ? count - shown : 0, quoted = count - 1;
    while (quoted >= 0 && !is_quoted_by(summary, lines[quoted]))
        quoted--;
    if (quoted >= 0 && first > 0 && quoted - LEAD_IN_LINES < first) {
        first = quoted > LEAD_IN_LINES ? quoted - LEAD_IN_LINES : 0;
        fprintf(pen->out, "\n  %s (around the failure):\n", title);
    } else if (count > shown)
        fprintf(pen->out, "\n  %s (%s %ld lines):\n", title, tail ? "last" : "first", shown);
    else if (count)
        fprintf(pen->out, "\n  %s:\n", title);
    for (long i = 0; i < shown; i++) {
        pen_write(pen, INK_FAINT, "    | ");
        write_clipped(pen, INK_NONE, lines[first + i], MAX_LINE_COLUMNS);
    }
    arrfree(lines);
}

static void write_stack(const struct pen *pen, const char *title, const struct frame *frames)
{
    AUTO_FREE char *heading = string_format("%s%s", title ? title : "stack", frames ? ":" : "");
    fputc('\n', pen->out);
    pen_paragraph(pen, INK_NONE, "  ", heading);
    struct stack_line *lines = stack_fold(frames, MAX_STACK_LINES);
    int sources = 0;
    EACH (line, lines) {
        const struct frame *frame = line->frame;
        fputs("    ", pen->out);
        if (!frame) {
            write_clipped(pen, INK_FAINT, line->folded.text, MAX_LINE_COLUMNS);
            continue;
        }
        AUTO_FREE char *text = frame_describe(frame);
        if (frame->inlined)
            string_append(&text, ", inlined");
        write_clipped(pen, frame->system ? INK_FAINT : INK_NONE, text, MAX_LINE_COLUMNS);
        if (frame->source && !frame->system && sources++ < SOURCE_LINES) {
            AUTO_FREE char *margin = string_format("    %6d | ", frame->line);
            pen_write(pen, INK_FAINT, margin);
            write_clipped(pen, INK_BOLD, frame->source + strspn(frame->source, " \t"),
                          pen->width - text_width(margin));
        }
    }
    arrfree(lines);
}

static bool output_is_only_the_message(const struct finding *finding)
{
    const char *message = finding->message, *output = finding->output;
    if (!message || !output || strncmp(output, message, strlen(message)) != 0)
        return false;
    const char *rest = output + strlen(message);
    return !rest[strspn(rest, "\n")];
}

void plain_evidence(const struct pen *pen, const struct finding *finding)
{
    write_excerpt(pen, "message", finding->message, MESSAGE_LINES, false, NULL);
    if (arrlen(finding->stack))
        write_stack(pen, "stack", finding->stack);
    FIRST_FEW (pause, finding->pauses) {
        AUTO_FREE char *text = say_pause(pause);
        AUTO_FREE char *title = string_format("paused %s", text);
        struct frame *alone = NULL;
        if (frame_is_known(&pause->at))
            arrput(alone, pause->at);
        write_stack(pen, title, arrlen(pause->stack) ? pause->stack : alone);
        arrfree(alone);
    }
    count_the_rest(pen, arrlen(finding->pauses), "more pause");
    FIRST_FEW (stack, finding->other_stacks)
        write_stack(pen, stack->title, stack->frames);
    count_the_rest(pen, arrlen(finding->other_stacks), "more stack");
    if (!output_is_only_the_message(finding))
        write_excerpt(pen, "output", finding->output, FINDING_OUTPUT_LINES, true, finding->summary);
    if (finding->log) {
        AUTO_FREE char *path = path_join(pen->folder, finding->log);
        AUTO_FREE char *quoted = text_quote_word(path);
        fprintf(pen->out, "\n  log: %s\n", quoted);
    }
}

void plain_finding(const struct pen *pen, const struct finding *finding, bool full)
{
    bool is_warning = finding->kind >= WARNING_TIMING;
    bool is_race = finding->kind == WARNING_DATA_RACE;
    bool says_so =
        is_warning && finding->kind != WARNING_UNFINISHED && finding->kind != WARNING_NEIGHBOURS;
    AUTO_FREE char *kind =
        string_format("%s%s: ", finding_kind_names[finding->kind], says_so ? " warning" : "");
    AUTO_FREE char *tags = say_tags(finding);
    AUTO_FREE char *headline = say_summary(finding);
    if (*tags)
        string_append(&headline, " [%s]", tags);
    AUTO_FREE char *nights = say_nights(finding);
    if (finding->accepted) {
        AUTO_FREE char *text = string_format("%s, %s%s", finding->id ?: "no id", kind, headline);
        pen_paragraph(pen, INK_EXPECTED, "accepted: ", text);
        pen_paragraph(pen, INK_BOLD, "nights: ", nights);
        return;
    }
    pen_paragraph(pen, is_warning ? INK_WARNING : full ? INK_BAD : INK_EXPECTED, kind, headline);
    write_list(pen, INK_BOLD,
               finding->kind == WARNING_UNFINISHED ? "advice: " : "cause: ", finding->cause);
    if (full)
        write_list(pen, INK_BOLD, "also as: ", finding->symptoms);
    AUTO_FREE char *replay = say_replay(finding);
    AUTO_FREE char *command = say_replay_command(finding, pen->folder);
    pen_paragraph(pen, INK_BOLD, "replay: ", finding->kind == WARNING_UNFINISHED ? NULL : replay);
    if (command)
        fprintf(pen->out, "        %s\n", command);
    pen_paragraph(pen, INK_BOLD, "id: ", is_warning && !is_race ? NULL : finding->id);
    pen_paragraph(pen, INK_BOLD, "nights: ", nights);
}

void plain_cell(const struct pen *pen, const struct cell_result *cell)
{
    AUTO_FREE char *verdict = string_format("%s: ", verdict_names[cell->verdict]);
    AUTO_FREE char *effort = say_effort(cell);
    bool only_reason = cell->reason && !cell->trials;
    pen_paragraph(pen, ink_of_verdict(cell->verdict), verdict, only_reason ? cell->reason : effort);
    pen_paragraph(pen, INK_BOLD, "reason: ", only_reason ? NULL : cell->reason);
    AUTO_FREE char *coverage = say_coverage(cell);
    pen_paragraph(pen, INK_BOLD, "covered: ", coverage);
    for (long i = 0; coverage && i < arrlen(cell->coverage->gaps); i++)
        if (!gap_is_noted(cell, cell->coverage->gaps[i]))
            pen_paragraph(pen, INK_FAINT, "gap: ", cell->coverage->gaps[i]);
    write_list(pen, INK_WARNING, "note: ", cell->notes);
    FIRST_FEW (pause, cell->pauses) {
        AUTO_FREE char *text = say_pause(pause);
        pen_paragraph(pen, INK_BOLD, "pause: ", text);
        pen_paragraph(pen, INK_NONE, "       ", say_pause_fate(pause, cell->trials).text);
    }
    count_the_rest(pen, arrlen(cell->pauses), "more pause");
    write_excerpt(pen, "output", cell->output, BROKEN_OUTPUT_LINES, true, NULL);
}

void plain_gone(const struct pen *pen, const struct finding *finding)
{
    AUTO_FREE char *summary = say_summary(finding);
    AUTO_FREE char *text = string_format("%s: %s", finding_kind_names[finding->kind], summary);
    pen_paragraph(pen, INK_GOOD, "gone: ", text);
}

/* Its evidence is where `topic` is shown, so that a bug in many tests is told once. */
static void write_reference(const struct pen *pen, const struct finding *finding,
                            const struct topic *topic)
{
    AUTO_FREE char *name = say_cell(topic->shown.cell);
    plain_finding(pen, finding, false);
    pen_line(pen, INK_BOLD, "same as in: ", name);
}

static void write_findings(const struct pen *pen, const struct cell_result *cell,
                           const struct finding *findings, struct detail detail, const char *noun)
{
    long count = arrlen(findings), shown = 0;
    for (int accepted = 0; accepted < 2; accepted++) /* those that fail the cell come first */
        EACH (finding, findings) {
            if (finding->accepted != accepted || shown++ >= detail.most)
                continue;
            const struct topic *topic = detail.topics ? topics_find(detail.topics, finding) : NULL;
            bool full = shown <= detail.full && !accepted;
            fputc('\n', pen->out);
            if (topic && topic->shown.cell != cell) {
                write_reference(pen, finding, topic);
                continue;
            }
            plain_finding(pen, finding, full);
            if (topic && topic->cells > 1)
                pen_line(pen, INK_BOLD, "seen in: ", say_cells(topic).text);
            if (full)
                plain_evidence(pen, finding);
        }
    if (count > detail.most)
        fprintf(pen->out, "\n... %s in the report\n", say_count(count - detail.most, noun).text);
}

void plain_whole_cell(const struct pen *pen, const struct cell_result *cell, struct detail detail)
{
    plain_cell(pen, cell);
    FIRST_FEW (finding, cell->gone)
        plain_gone(pen, finding);
    count_the_rest(pen, arrlen(cell->gone), "more gone finding");
    write_findings(pen, cell, cell->findings, detail, "more finding");
    detail.full = cell_open_finding(cell) ? 0 : detail.full;
    write_findings(pen, cell, cell->warnings, detail, "more warning");
}

static void write_rate(const struct pen *pen, const char *label, struct tally tally,
                       struct estimate rate)
{
    AUTO_FREE char *text = string_format(
        "%s failed: %s", say_tally(tally.failed, tally.trials).text, say_estimate(rate, "%").text);
    pen_paragraph(pen, INK_BOLD, label, tally.trials ? text : NULL);
}

static void write_costs(const struct pen *pen, const struct cost *costs)
{
    enum { NAME_COLUMNS = 26 };
    if (arrlen(costs))
        fprintf(pen->out, "\n%-*s %12s %12s  new over old\n", NAME_COLUMNS, "cost", "old", "new");
    EACH (cost, costs) {
        AUTO_FREE char *name = text_clean_line(cost->name);
        int padding = NAME_COLUMNS - 2 - text_width(name);
        fprintf(pen->out, "  %s%*s %12s %12s  %s\n", name, padding > 0 ? padding : 0, "",
                say_amount(cost->old_value, cost->unit).text,
                say_amount(cost->new_value, cost->unit).text, say_estimate(cost->ratio, "x").text);
    }
}

void plain_comparison(const struct pen *pen, const struct comparison *comparison)
{
    static const enum ink inks[] = {[COMPARISON_FIXED] = INK_GOOD,
                                    [COMPARISON_STILL_FAILS] = INK_BAD,
                                    [COMPARISON_INCONCLUSIVE] = INK_WARNING};
    AUTO_FREE char *verdict = string_format("%s: ", comparison_verdict_names[comparison->verdict]);
    pen_paragraph(pen, inks[comparison->verdict], verdict,
                  comparison->reason ? comparison->reason : "");
    write_rate(pen, "  old: ", comparison->old_tally, comparison->old_rate);
    write_rate(pen, "  new: ", comparison->new_tally, comparison->new_rate);
    AUTO_FREE char *method = say_method(comparison);
    pen_paragraph(pen, INK_NONE, "  ", *method ? method : NULL);
    write_list(pen, INK_WARNING, "  not carried over: ", comparison->not_carried_over);
    write_costs(pen, comparison->costs);
}

void plain_problems(const struct pen *pen, const struct result *result)
{
    if (result->interrupted) {
        AUTO_FREE char *text = string_format("%s cut the run short", result->interrupted);
        pen_paragraph(pen, INK_WARNING, "problem: ", text);
    }
    write_list(pen, INK_WARNING, "problem: ", result->problems);
}

struct pen pen_for_text(char **text, size_t *length, const char *folder)
{
    return (struct pen){.out = open_memstream(text, length), .width = 100, .folder = folder};
}

char *plain_cell_text(const struct cell_result *cell, const struct topics *topics,
                      const char *folder)
{
    char *text;
    size_t length;
    struct pen pen = pen_for_text(&text, &length, folder);
    long full = cell->verdict == VERDICT_REPRODUCED ? 0 : MAX_ITEMS;
    plain_whole_cell(&pen, cell, (struct detail){MAX_ITEMS, full, topics});
    fclose(pen.out);
    return text;
}
