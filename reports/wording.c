#include "reports/wording.h"

#include "harness/common/files.h"
#include "harness/common/memory.h"
#include "harness/common/text.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

__attribute__((format(printf, 1, 2))) static struct phrase phrase(const char *format, ...)
{
    struct phrase made;
    va_list values;
    va_start(values, format);
    vsnprintf(made.text, sizeof made.text, format, values);
    va_end(values);
    return made;
}

/* Takes over `text`. */
static char *one_line(char *text)
{
    char *line = text_clean_line(text);
    free(text);
    return line;
}

/* Adds `item`, if there is one, to a list with commas. */
static void add_item(char **list, const char *prefix, const char *item)
{
    if (item)
        string_append(list, "%s%s%s", *list ? ", " : "", prefix, item);
}

struct phrase say_number(long number)
{
    return number < 1000 ? phrase("%ld", number)
                         : phrase("%s,%03ld", say_number(number / 1000).text, number % 1000);
}

struct phrase say_count(long number, const char *noun)
{
    return phrase("%s %s%s", say_number(number).text, noun, number == 1 ? "" : "s");
}

struct phrase say_tally(long failed, long trials)
{
    return phrase("%s of %s", say_number(failed).text, say_number(trials).text);
}

struct phrase say_amount(double value, const char *unit)
{
    static const struct {
        const char *unit, *shown;
        double from, factor;
    } scales[] = {
        {"s", " s", 1, 1},
        {"s", " ms", 0, 1e3},
        {"bytes", " GB", 1e9, 1e-9},
        {"bytes", " MB", 1e6, 1e-6},
        {"bytes", " kB", 1e3, 1e-3},
        {"%", "%", 0, 100},
        {"x", "x", 0, 1},
        {"ops/s", "M ops/s", 1e6, 1e-6},
        {"ops/s", "k ops/s", 1e3, 1e-3},
    };
    if (!isfinite(value))
        return phrase("unknown");
    for (size_t i = 0; i < COUNT_OF(scales); i++) {
        double scaled = value * scales[i].factor;
        if (string_equal(unit, scales[i].unit) && value >= scales[i].from)
            return phrase(scaled < 999 ? "%.3g%s" : "%.0f%s", scaled, scales[i].shown);
    }
    AUTO_FREE char *name = text_clean_line(unit);
    return phrase("%.4g %.*s", value, text_fit(name, 12), name);
}

struct phrase say_estimate(struct estimate estimate, const char *unit)
{
    return phrase("%s (%s to %s)", say_amount(estimate.value, unit).text,
                  say_amount(estimate.low, unit).text, say_amount(estimate.high, unit).text);
}

struct phrase say_thread(const char *name)
{
    AUTO_FREE char *clean = text_clean_line(name ? name : "a thread");
    bool bare = !clean[strspn(clean, "0123456789.f")];
    int length = (int)strnlen(clean, 64);
    while ((clean[length] & 0xc0) == 0x80) /* cut between characters */
        length--;
    return phrase("%s%.*s", bare ? "thread " : "", length, clean);
}

static struct phrase say_date(const struct night *night)
{
    AUTO_FREE char *date = string_format("%.10s", night->started ?: "undated");
    AUTO_FREE char *clean = text_clean_line(date);
    return phrase("%s", clean);
}

const char *cell_mark(const struct cell_result *cell)
{
    if (cell->broken)
        return "broken";
    if (cell->verdict != VERDICT_PASS)
        return "";
    if (arrlen(cell->findings) && !cell_open_finding(cell))
        return "accepted";
    return arrlen(cell->warnings) ? "warning" : "";
}

struct phrase say_score(const struct cell_result *cell)
{
    const char *mark = cell_mark(cell);
    return cell->trials ? phrase("%s/%s%s%s", say_number(cell->failed).text,
                                 say_number(cell->trials).text, *mark ? " " : "", mark)
                        : (struct phrase){""};
}

char *say_clipped(const char *text, int columns)
{
    char *line = text_clean_line(text);
    if (line[text_fit(line, columns)]) {
        line[text_fit(line, columns - 3)] = '\0';
        string_append(&line, "...");
    }
    return line;
}

char *say_cell(const struct cell_result *cell)
{
    char *name = string_copy(cell->scenario ? cell->scenario : "command");
    if (cell->variant)
        string_append(&name, "/%s", cell->variant);
    if (cell->test)
        string_append(&name, " %s", cell->test);
    if (cell->threads)
        add_item(&name, "", say_count(cell->threads, "thread").text);
    if (!string_equal(cell->placement, "free"))
        add_item(&name, "", cell->placement);
    return one_line(name);
}

char *say_cell_within(const struct cell_result *cell)
{
    struct cell_result rest = *cell;
    rest.scenario = "";
    AUTO_FREE char *name = say_cell(&rest);
    size_t joint = cell->variant || cell->test ? 1 : *name ? strlen(", ") : 0;
    return string_copy(name + joint);
}

char *say_instance(const struct topic *topic, struct instance instance)
{
    struct cell_result cell = *instance.cell;
    if (!cell.test && instance.finding)
        cell.test = instance.finding->test;
    if (!cell.test || !string_equal(cell.scenario, topic->shown.cell->scenario))
        return say_cell(&cell);
    if (instance.finding) /* whose cells share their variant too */
        cell.variant = NULL;
    return say_cell_within(&cell);
}

struct phrase say_cells(const struct topic *topic)
{
    return say_count(topic->cells, topic->shown.cell->test ? "test" : "cell");
}

char *say_topic(const struct topic *topic)
{
    AUTO_FREE char *name = say_cell(topic->shown.cell);
    char *title = say_clipped(name, MAX_NAME_COLUMNS);
    if (topic->cells > 1)
        string_append(&title, ", and %s more", say_number(topic->cells - 1).text);
    return title;
}

char *say_effort(const struct cell_result *cell)
{
    if (!cell->trials)
        return string_copy("no trial ended");
    struct phrase trials = say_count(cell->trials, "trial"), time = say_amount(cell->seconds, "s");
    const char *which = arrlen(cell->findings) ? " of the kind asked about" : "";
    if (!cell->failed)
        return string_format("no failure%s in %s (%s with pauses) in %s", which, trials.text,
                             cell->perturbed ? say_number(cell->perturbed).text : "none",
                             time.text);
    char *text = string_format("%s of %s failed in %s", say_number(cell->failed).text, trials.text,
                               time.text);
    if (cell->first_failure_seconds >= 0 && cell->first_failure_trial)
        string_append(&text, ", first at trial %s (%s)", say_number(cell->first_failure_trial).text,
                      say_amount(cell->first_failure_seconds, "s").text);
    return text;
}

char *say_coverage(const struct cell_result *cell)
{
    const struct coverage *coverage = cell->coverage;
    /* A replay is covered by its pauses, and a failure needs no more than itself. */
    if (!coverage || arrlen(cell->pauses) || cell_open_finding(cell) ||
        cell->verdict == VERDICT_SKIP)
        return NULL;
    char *text = string_copy(say_count(coverage->threads, "thread").text);
    if (coverage->processes > 1)
        string_append(&text, " in %s processes", say_number(coverage->processes).text);
    if (coverage->only_repeated) {
        string_append(&text, "; only repeated, with no thread paused");
        return text;
    }
    const struct conflict_counts *conflicts = &coverage->conflicts;
    if (conflicts->found)
        string_append(&text, "; %s of %s tried", say_number(conflicts->tried).text,
                      say_count(conflicts->found, "conflict").text);
    else
        string_append(&text, "; no conflict found");
    if (cell->verdict != VERDICT_UNTESTED) /* whose reason says what would */
        string_append(&text, "; more time is %slikely to help",
                      coverage->more_time_helps ? "" : "un");
    return text;
}

bool gap_is_noted(const struct cell_result *cell, const char *gap)
{
    EACH (note, cell->notes)
        if (string_equal(*note, gap))
            return true;
    return string_equal(cell->reason, gap);
}

char *say_summary(const struct finding *finding)
{
    return one_line(string_format("%s%s%s", finding->test ?: "", finding->test ? ": " : "",
                                  finding->summary ?: ""));
}

char *say_tags(const struct finding *finding)
{
    char *tags = NULL;
    if (finding->novelty != NOVELTY_UNKNOWN)
        add_item(&tags, "", novelty_names[finding->novelty]);
    if (!string_equal(finding->diagnosis, finding_kind_names[finding->kind]))
        add_item(&tags, "", finding->diagnosis);
    if (finding->count > 1)
        add_item(&tags, "seen ", say_count(finding->count, "time").text);
    return one_line(tags);
}

char *say_nights(const struct finding *finding)
{
    enum { LATEST_SHOWN = 4 };
    if (arrlen(finding->nights) < 2)
        return NULL;
    long seen = 0, passed = 0;
    EACH (night, finding->nights)
        seen += night->count > 0;
    AUTO_FREE char *dates = NULL;
    EACH (night, finding->nights) {
        if (!night->count)
            continue;
        if (++passed == 1 || passed > seen - LATEST_SHOWN)
            add_item(&dates, "", say_date(night).text);
        else if (passed == 2)
            add_item(&dates, "", "...");
    }
    return string_format("seen on %s%s%s", say_tally(seen, arrlen(finding->nights)).text,
                         dates ? ": " : "", dates ?: "");
}

char *say_replay(const struct finding *finding)
{
    const struct tally *replay = &finding->replay, *control = &finding->control;
    if (finding->kind == WARNING_DATA_RACE)
        return string_copy("holds the two threads there again");
    if (!replay->trials)
        return string_copy("seen, not replayed");
    if (!replay->failed)
        return string_format("seen, but did not come back in %s",
                             say_count(replay->trials, "replay").text);
    if (finding->kind == WARNING_TIMING)
        return string_format("fails %s under the same pauses",
                             say_tally(replay->failed, replay->trials).text);
    long pauses = arrlen(finding->pauses);
    char *text = string_format("fails %s with %s", say_tally(replay->failed, replay->trials).text,
                               pauses > 1 ? phrase("these %ld pauses", pauses).text
                               : pauses   ? "this pause"
                                          : "no pause");
    if (pauses && control->trials)
        string_append(&text, ", %s without", say_tally(control->failed, control->trials).text);
    return text;
}

char *say_replay_command(const struct finding *finding, const char *folder)
{
    if (!finding->recipe)
        return NULL;
    AUTO_FREE char *path = path_join(folder, finding->recipe);
    AUTO_FREE char *quoted = text_quote_word(path);
    return string_format("jostle replay %s%s", path[0] == '-' ? "./" : "", quoted);
}

char *say_pause(const struct reported_pause *pause)
{
    AUTO_FREE char *place = frame_describe(&pause->at);
    char *text = string_copy(say_thread(pause->thread).text);
    if (frame_is_known(&pause->at))
        string_append(&text, " in %s", place);
    add_item(&text, "", pause->description);
    return one_line(text);
}

struct phrase say_pause_fate(const struct reported_pause *pause, long trials)
{
    if (!pause->found)
        return phrase("not found in this program");
    return pause->fired ? phrase("fired in %s", say_tally(pause->fired, trials).text)
                        : phrase("found, but never fired");
}

char *say_method(const struct comparison *comparison)
{
    const struct tally *fresh = &comparison->fresh_hunt;
    char *text = NULL;
    if (comparison->old_tally.trials)
        string_append(&text, "Both ran under %s; ranges are 95%% intervals; %s.",
                      say_count(comparison->plans, "frozen plan").text,
                      comparison->p_value < 0
                          ? "pauses that did not carry over give no p-value"
                          : phrase("p = %.2g (Fisher, one-sided)", comparison->p_value).text);
    if (fresh->trials)
        string_append(&text, "%sIn a fresh hunt of the new build, %s trials failed.",
                      text ? " " : "", say_tally(fresh->failed, fresh->trials).text);
    return one_line(text);
}

char *say_provenance(const struct result *result)
{
    const struct machine *machine = &result->machine;
    char *text = NULL;
    add_item(&text, "jostle ", result->version);
    add_item(&text, "started ", result->started);
    add_item(&text, "seed ", result->seed);
    add_item(&text, "commit ", result->commit);
    if (result->shard.count)
        add_item(&text, "shard ", say_tally(result->shard.index, result->shard.count).text);
    add_item(&text, "on ", machine->host);
    add_item(&text, "", machine->cpu);
    if (machine->cpus)
        string_append(&text, " (%s, %s, %s, %s)", say_count(machine->cpus, "CPU").text,
                      say_count(machine->cores, "core").text,
                      say_count(machine->packages, "package").text,
                      say_count(machine->numa_nodes, "NUMA node").text);
    add_item(&text, "kernel ", machine->kernel);
    add_item(&text, "", machine->libc);
    return one_line(text);
}

static struct stack_line folded_line(long count, const char *noun)
{
    return (struct stack_line){.folded = phrase("... %s", say_count(count, noun).text)};
}

struct stack_line *stack_fold(const struct frame *frames, int limit)
{
    enum { OUTERMOST_KEPT = 3 };
    struct stack_line *lines = NULL;
    long count = arrlen(frames);
    for (long i = 0; i < count;) {
        /* Keep the innermost frame, and the system function that the program itself called. */
        long end = i;
        while (i > 0 && end < count && frames[end].system &&
               (end + 1 == count || frames[end + 1].system))
            end++;
        bool all_system = end == count && frames_culprit(frames)->system;
        long outermost = count - OUTERMOST_KEPT;
        if (arrlen(lines) >= limit - OUTERMOST_KEPT - 1 && outermost - i > 1) {
            arrput(lines, folded_line(outermost - i, "more frame"));
            i = outermost;
        } else if (end - i > 1 && !all_system) {
            arrput(lines, folded_line(end - i, "system frame"));
            i = end;
        } else {
            arrput(lines, (struct stack_line){.frame = &frames[i++]});
        }
    }
    return lines;
}
