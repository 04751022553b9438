#include "reports/figures.h"

#include "harness/common/memory.h"
#include "reports/markup.h"
#include "reports/wording.h"

#include <math.h>

enum { MAX_LANES = 8, MAX_STEPS = 40 };

struct lanes {
    const char *threads[MAX_LANES];
    int count;
    bool crowded; /* the last lane stands for several threads */
};

static int lane_of(struct lanes *lanes, const char *thread)
{
    for (int lane = 0; lane < lanes->count; lane++)
        if (string_equal(lanes->threads[lane], thread))
            return lane;
    if (lanes->count == MAX_LANES)
        lanes->crowded = true;
    else
        lanes->threads[lanes->count++] = thread;
    return lanes->count - 1;
}

void figure_lanes(FILE *out, const struct step *steps)
{
    /* The last steps are the ones that lead to the failure. */
    long skipped = arrlen(steps) > MAX_STEPS ? arrlen(steps) - MAX_STEPS : 0;
    long count = arrlen(steps) - skipped;
    if (!count)
        return;
    steps += skipped;
    struct lanes lanes = {0};
    for (long i = 0; i < count; i++)
        lane_of(&lanes, steps[i].thread);

    /* Row 1 of the grid names the threads, and step i is on row i + 2. */
    fprintf(out, "<figure class=scroll><div class=lanes style='--lanes:%d'>", lanes.count);
    for (int lane = 0; lane < lanes.count; lane++) {
        fprintf(out, "<i style='grid-area:2/%d/%ld'></i><b style='grid-area:1/%d'>", lane + 1,
                count + 2, lane + 1);
        bool shared = lanes.crowded && lane == MAX_LANES - 1;
        write_markup(out, shared ? "other threads" : say_thread(lanes.threads[lane]).text);
        fputs("</b>", out);
    }
    for (long i = 0; i < count; i++) {
        int lane = lane_of(&lanes, steps[i].thread);
        if (steps[i].kind == STEP_PAUSE) {
            long end = i + 1;
            while (end < count && !string_equal(steps[end].thread, steps[i].thread))
                end++;
            fprintf(out, "<i class=held style='grid-area:%ld/%d/%ld'></i>", i + 2, lane + 1,
                    end + 2);
        }
        fprintf(out, "<p class=%s style='grid-area:%ld/%d'>", step_kind_names[steps[i].kind], i + 2,
                lane + 1);
        write_markup(out, steps[i].text ? steps[i].text : step_kind_names[steps[i].kind]);
        fputs("</p>", out);
    }
    fputs("</div><figcaption>Time runs down. A hatched band is a paused thread.", out);
    if (skipped)
        fprintf(out, " Left out: the first %s.", say_count(skipped, "step").text);
    fputs("</figcaption></figure>\n", out);
}

static double percent(double share)
{
    return 100 * fmin(1, fmax(0, share));
}

/* One row of a plot. `place` holds shares of the axis. */
static void write_interval(FILE *out, const char *label, const char *detail, struct estimate place,
                           const char *figure)
{
    fputs("<div><b>", out);
    write_markup(out, label);
    fputs("</b> <small>", out);
    write_markup(out, detail);
    fprintf(out,
            "</small></div><div class=track><i style='left:%.1f%%;right:%.1f%%'></i>"
            "<b style='left:%.1f%%'></b></div><div class=figure>%s</div>\n",
            percent(place.low), percent(1 - place.high), percent(place.value), figure);
}

static void write_axis(FILE *out, const char *unit, double low, double middle, double high,
                       const char *caption)
{
    fprintf(out,
            "<div class=axis><span>%s</span><span>%s</span><span>%s</span></div></div>"
            "<figcaption>%s</figcaption></figure>\n",
            say_amount(low, unit).text, say_amount(middle, unit).text, say_amount(high, unit).text,
            caption);
}

static void write_rate(FILE *out, const char *label, struct tally tally, struct estimate rate,
                       double top)
{
    write_interval(out, label, say_tally(tally.failed, tally.trials).text,
                   (struct estimate){rate.value / top, rate.low / top, rate.high / top},
                   say_estimate(rate, "%").text);
}

void figure_rates(FILE *out, const struct comparison *comparison)
{
    if (!comparison->old_tally.trials)
        return;
    double highest = fmax(1e-6, fmax(comparison->old_rate.high, comparison->new_rate.high));
    double step = pow(10, floor(log10(highest))), top = step * ceil(highest / step);
    fputs("<h3>Failure rate</h3><figure><div class=plot>", out);
    write_rate(out, "old", comparison->old_tally, comparison->old_rate, top);
    write_rate(out, "new", comparison->new_tally, comparison->new_rate, top);
    write_axis(out, "%", 0, top / 2, top, "Share of trials that failed, with 95% intervals.");
}

void figure_costs(FILE *out, const struct cost *costs)
{
    if (!arrlen(costs))
        return;
    double doublings = 1; /* from the middle of the axis to each end */
    EACH (cost, costs) {
        double reach = ceil(fmax(log2(cost->ratio.high), -log2(cost->ratio.low)));
        doublings = isfinite(reach) ? fmax(doublings, reach) : doublings;
    }
    fputs("<h3>Cost</h3><figure><div class=plot>", out);
    EACH (cost, costs) {
        AUTO_FREE char *detail =
            string_format("%s \u2192 %s", say_amount(cost->old_value, cost->unit).text,
                          say_amount(cost->new_value, cost->unit).text);
        struct estimate place = {0.5 + log2(cost->ratio.value) / (2 * doublings),
                                 0.5 + log2(cost->ratio.low) / (2 * doublings),
                                 0.5 + log2(cost->ratio.high) / (2 * doublings)};
        write_interval(out, cost->name, detail, place, say_estimate(cost->ratio, "x").text);
    }
    write_axis(out, "x", exp2(-doublings), 1, exp2(doublings),
               "New over old in undisturbed runs, with 95% intervals, on a logarithmic scale.");
}
