#include "harness/common/memory.h"
#include "reports/figures.h"
#include "reports/markup.h"
#include "reports/page.h"
#include "reports/wording.h"

#include <ctype.h>
#include <string.h>

enum {
    /* Once the findings have taken this much, the rest go without stacks and output. */
    DETAIL_BYTES = 4 << 20,
    MAX_STACK_LINES = 40,
    MAX_NAMES = 20, /* of a finding's cells; the filter finds them all */
    MAX_OPEN = 3,   /* findings that start open */
};

static void write_link(FILE *out, const char *label, const char *path)
{
    if (!path)
        return;
    fputs(" <a href='./", out);
    for (const unsigned char *at = (const unsigned char *)path; *at; at++)
        fprintf(out, (*at < 0x80 && isalnum(*at)) || strchr("/._-", *at) ? "%c" : "%%%02X", *at);
    fprintf(out, "'>%s</a>", label);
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

long page_finding_number(const struct page *page, const struct finding *finding)
{
    return topics_find(&page->topics, finding) - page->topics.list;
}

void page_headline(FILE *out, const struct finding *finding)
{
    if (finding->accepted)
        write_badge(out, "accepted");
    fprintf(out, "<span class='kind%s'>%s</span> ",
            finding->kind >= WARNING_TIMING ? " warning"
            : finding->accepted             ? " accepted"
                                            : "",
            finding_kind_names[finding->kind]);
    write_made(out, "", say_summary(finding), "");
}

/* A square for each night, filled if the finding showed. */
static void write_nights(FILE *out, const struct finding *finding)
{
    if (arrlen(finding->nights) < 2 &&
        finding->novelty != NOVELTY_NEW) /* no earlier one is known */
        return;
    fputs("<dt>Nights<dd><span class=nights>", out);
    EACH (night, finding->nights) {
        fprintf(out, "<i%s title=\"", night->count ? " class=seen" : "");
        write_markup(out, night->started);
        write_between(out, ", commit ", night->commit, "");
        fprintf(out, ": seen %s\"></i>", say_count(night->count, "time").text);
    }
    fputs("</span> ", out);
    write_made(out, "", say_nights(finding) ?: string_copy("this is its first"), "");
}

static void write_instances(const struct page *page, const struct topic *topic)
{
    FILE *out = page->out;
    long count = arrlen(topic->instances);
    fprintf(out, "<dt>%s<dd class=names>", topic->shown.cell->test ? "Tests" : "Cells");
    for (long i = 0; i < count && i < MAX_NAMES; i++) {
        fprintf(out, "<a href=#cell-%td>", topic->instances[i].cell - page->result->cells);
        AUTO_FREE char *name = say_instance(topic, topic->instances[i]);
        write_made(out, "", say_clipped(name, MAX_NAME_COLUMNS), "");
        fputs("</a> ", out);
    }
    if (count > MAX_NAMES) {
        fputs("<a href=#cells data-filter=\"", out);
        write_markup(out, topic->shown.finding->id);
        fprintf(out, "\">and %s more</a>", say_number(count - MAX_NAMES).text);
    }
}

static void write_finding(const struct page *page, const struct topic *topic, bool with_evidence)
{
    FILE *out = page->out;
    const struct finding *finding = topic->shown.finding;
    bool is_unfinished = finding->kind == WARNING_UNFINISHED;
    long number = topic - page->topics.list;
    bool open = topic->kind == TOPIC_FAILURE
                    ? number < MAX_OPEN
                    : arrlen(page->result->cells) == 1 && !finding->accepted;
    fprintf(out, "<details id=finding-%ld class=finding%s><summary><b>", number,
            open ? " open" : "");
    page_headline(out, finding);
    fputs("</b>", out);
    write_made(out, " <small>", say_tags(finding), "</small>");
    write_made(out, "<small class=where>", say_topic(topic), "</small>");
    fputs("</summary><dl>", out);
    fputs(!arrlen(finding->cause) ? "" : is_unfinished ? "<dt>Advice" : "<dt>Cause", out);
    write_each(out, "<dd>", finding->cause, "");
    fputs(arrlen(finding->symptoms) ? "<dt>Also as" : "", out);
    write_each(out, "<dd>", finding->symptoms, "");
    write_made(out, "<dt>Replay<dd>", is_unfinished ? NULL : say_replay(finding), "");
    write_link(out, "recipe", finding->recipe);
    write_link(out, "log", finding->log);
    write_made(out, "<dd><code class=command>", say_replay_command(finding, page->folder),
               "</code>");
    write_between(out, "<dt>Id<dd><code>", finding->id, "</code>");
    write_nights(out, finding);
    write_instances(page, topic);
    fputs("</dl>", out);
    if (with_evidence)
        write_evidence(out, finding);
    else
        fputs("<p class=faint>Stacks and output are in result.json.</p>", out);
    fputs("</details>\n", out);
}

void page_findings(const struct page *page)
{
    static const char *const titles[TOPIC_KINDS] = {[TOPIC_FAILURE] = "Findings",
                                                    [TOPIC_WARNING] = "Warnings",
                                                    [TOPIC_ACCEPTED] = "Accepted findings",
                                                    [TOPIC_EXPECTED] = "Expected findings",
                                                    [TOPIC_GONE] = "Gone since the baseline"};
    long detail_end = ftell(page->out) + DETAIL_BYTES;
    EACH (topic, page->topics.list) {
        if (!titles[topic->kind])
            continue;
        if (topic == page->topics.list || topic[-1].kind != topic->kind)
            fprintf(page->out, "<h2>%s <small>%s</small></h2>\n", titles[topic->kind],
                    say_number(page->topics.counts[topic->kind]).text);
        write_finding(page, topic, ftell(page->out) < detail_end);
    }
}
