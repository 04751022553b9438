#include "reports/digest.h"

#include "harness/common/memory.h"
#include "reports/totals.h"
#include "reports/wording.h"

enum { MAX_NAMES = 8, MAX_REASONS = 5 };

bool digest_tells(const struct topic *topic)
{
    return topic->kind < TOPIC_SKIP;
}

static void write_cells(const struct pen *pen, const struct topic *topic, long limit)
{
    long count = arrlen(topic->instances);
    if (count == 1)
        return;
    const char *label = topic->shown.cell->test ? "tests: " : "cells: ";
    for (long i = 0; i < count && i < limit; i++) {
        AUTO_FREE char *name = say_instance(topic, topic->instances[i]);
        pen_line(pen, INK_BOLD, i ? "       " : label, name);
    }
    if (count > limit)
        fprintf(pen->out, "       ... and %s more\n", say_number(count - limit).text);
}

static void write_reason(const struct pen *pen, enum ink ink, const char *label,
                         const struct topic *topic)
{
    AUTO_FREE char *text =
        string_format("%s%s%s", say_cells(topic).text, topic->text ? ": " : "", topic->text ?: "");
    pen_paragraph(pen, ink, label, text);
}

void digest_topic(const struct pen *pen, const struct topic *topic, bool full)
{
    const struct cell_result *cell = topic->shown.cell;
    const struct finding *finding = topic->shown.finding;
    bool urgent = topic->kind <= TOPIC_WARNING;
    full &= finding && urgent && verdict_is_unexpected(cell->verdict);
    if (topic->kind == TOPIC_GONE) {
        plain_gone(pen, finding);
    } else if (topic->kind == TOPIC_UNTESTED && topic->cells > 1) {
        write_reason(pen, INK_WARNING, "untested: ", topic);
    } else if (!finding) {
        plain_cell(pen, cell);
    } else {
        if (topic->kind == TOPIC_FAILURE) {
            plain_cell(pen, cell);
            fputc('\n', pen->out);
        }
        plain_finding(pen, finding, full);
    }
    write_cells(pen, topic, urgent ? MAX_NAMES : MAX_NAMES / 2);
    if (full)
        plain_evidence(pen, finding);
}

void digest_the_rest(const struct pen *pen, const struct topics *topics,
                     const long shown[TOPIC_KINDS])
{
    static const char *const nouns[TOPIC_KINDS] = {
        [TOPIC_FAILURE] = "more finding",           [TOPIC_TROUBLE] = "more troubled cell",
        [TOPIC_WARNING] = "more warning",           [TOPIC_UNTESTED] = "more untested cell",
        [TOPIC_ACCEPTED] = "more accepted finding", [TOPIC_EXPECTED] = "more expected finding",
        [TOPIC_GONE] = "more gone finding"};
    long passed[TOPIC_KINDS] = {0}, left[TOPIC_KINDS] = {0};
    EACH (topic, topics->list)
        if (digest_tells(topic) && passed[topic->kind]++ >= shown[topic->kind])
            left[topic->kind] += topic->shown.finding ? 1 : topic->cells;
    const char *gap = "\n";
    for (int kind = 0; kind < TOPIC_KINDS; kind++)
        if (left[kind]) {
            fprintf(pen->out, "%s... %s in the report\n", gap,
                    say_count(left[kind], nouns[kind]).text);
            gap = "";
        }
}

static void write_commonest(const struct pen *pen, const struct topics *topics,
                            enum topic_kind kind, const char *label)
{
    long shown = 0, left = 0;
    EACH (topic, topics->list) {
        if (topic->kind != kind)
            continue;
        if (shown++ < MAX_REASONS)
            write_reason(pen, INK_FAINT, label, topic);
        else
            left += topic->cells;
    }
    AUTO_FREE char *rest = string_format("%s more, in the report", say_number(left).text);
    pen_paragraph(pen, INK_FAINT, label, left ? rest : NULL);
}

void digest_counts(const struct pen *pen, const struct result *result, const struct topics *topics,
                   bool reasons)
{
    char **passes = say_passes(result);
    EACH (line, passes)
        pen_paragraph(pen, INK_GOOD, "pass: ", *line);
    strings_free(passes);
    if (reasons) {
        write_commonest(pen, topics, TOPIC_SKIP, "skip: ");
        write_commonest(pen, topics, TOPIC_NOTE, "note: ");
    }
}
