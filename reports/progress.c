#include "harness/common/clock.h"
#include "harness/common/memory.h"
#include "harness/common/text.h"
#include "reports/plain.h"
#include "reports/reports.h"
#include "reports/wording.h"

#include <unistd.h>

enum { PLAIN_LINE_SECONDS = 5 };
static const double CLEAR_SHORTFALL = 1.1;

static char *describe_state(const struct progress_values *values)
{
    char *text = values->round ? string_format("; %s: %s to go", values->round,
                                               say_count(values->waiting, "cell").text)
                               : string_format(": %s", say_count(values->trials, "trial").text);
    string_append(&text, ", %s failed, %.0f s", say_number(values->failed).text, values->seconds);
    if (values->activity && !string_equal(values->activity, "searching")) {
        string_append(&text, "; %s", values->activity);
        if (values->activity_trials)
            string_append(&text, " (%s)", say_number(values->activity_trials).text);
    }
    return text;
}

static char *describe_cell(const struct progress_values *values)
{
    AUTO_FREE char *name = say_cell(&(struct cell_result){.scenario = (char *)values->scenario,
                                                          .variant = (char *)values->variant,
                                                          .test = (char *)values->test,
                                                          .placement = (char *)values->placement,
                                                          .threads = values->threads});
    return values->cells > 1 && !values->round
               ? string_format("[%d/%d] %s", values->cell, values->cells, name)
               : string_copy(name);
}

void progress_line_show(struct progress_line *line, const char *name, const char *state)
{
    bool live = isatty(STDERR_FILENO) && !string_equal(getenv("TERM"), "dumb");
    double now = clock_seconds();
    if (line->printed == 0)
        line->printed = now;
    if (!live && now - line->printed < PLAIN_LINE_SECONDS)
        return;
    line->printed = now;
    line->shown = live;
    if (!live) {
        fprintf(stderr, "%s%s\n", name, state);
        return;
    }
    /* A line that wrapped could not be redrawn, so the name gives way first and then the rest. */
    int room = pen_for(stderr, NULL).width - 1;
    AUTO_FREE char *text =
        string_format("%.*s%s", text_fit(name, room - text_width(state)), name, state);
    fprintf(stderr, "\r%.*s\033[K", text_fit(text, room), text);
}

void progress_line_update(struct progress_line *line, const struct progress_values *values)
{
    AUTO_FREE char *cell = describe_cell(values);
    AUTO_FREE char *state = describe_state(values);
    progress_line_show(line, cell, state);
}

void progress_tell_of_shortfall(FILE *out, double seconds_needed, double seconds)
{
    struct pen pen = pen_for(out, NULL);
    /* A forecast that creeps up is told as it passes the budget, when the two read the same. */
    bool is_close = seconds_needed < CLEAR_SHORTFALL * seconds;
    AUTO_FREE char *text =
        string_format("%s %s cover all tests: one disturbed round of each takes about %s at this "
                      "pace. Those that it does not reach will be untested.",
                      say_amount(seconds, "s").text, is_close ? "may not" : "cannot",
                      say_amount(seconds_needed, "s").text);
    pen_paragraph(&pen, INK_WARNING, "budget: ", text);
    fflush(out);
}

void progress_line_clear(struct progress_line *line)
{
    if (line->shown)
        fputs("\r\033[K", stderr);
    line->shown = false;
}
