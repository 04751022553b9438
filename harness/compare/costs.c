/* What a fix costs: pairs of undisturbed runs, in fresh processes and one at a time. */
#include "harness/common/clock.h"
#include "harness/common/memory.h"
#include "harness/compare/comparer.h"
#include "harness/evidence/statistics.h"
#include "harness/host/host.h"

#include <math.h>
#include <string.h>

enum { MOST_PAIRS = 200, ITERATIONS_STEP = 4, MOST_STEPS = 12, MOST_FAILED_STEPS = 3 };
static const double USUAL_SECONDS = 1, LENGTHENED_TIMEOUT = 10;
/* Either makes a run so long that starting its threads hardly matters. */
static const double ENOUGH_CPU_SECONDS = 0.015, ENOUGH_SECONDS = 0.1;
/* Linux counts the peak of the process that started a trial as the trial's own. */
static const double LEAST_READABLE_BYTES = 4e6;

static double wall_time(const struct outcome *outcome)
{
    return outcome->reply.seconds;
}

static double cpu_time(const struct outcome *outcome)
{
    return outcome->reply.cpu_seconds;
}

static double peak_memory(const struct outcome *outcome)
{
    return (double)outcome->reply.peak_bytes;
}

static double throughput(const struct outcome *outcome)
{
    const char *line = strstr(outcome->output ?: "", HOST_THROUGHPUT_PREFIX);
    return line ? strtod(line + strlen(HOST_THROUGHPUT_PREFIX), NULL) : 0;
}

struct reading {
    double values[VERSIONS], ratio;
};

/* A list of these ends with one that has no name. */
struct gauge {
    const char *name, *unit;
    double (*read)(const struct outcome *outcome);
    double least;             /* if both builds read less, the figures say nothing about them */
    struct reading *readings; /* an stb_ds array, with one for each pair */
};

static void record_pair(struct gauge *gauge, const struct outcome *outcomes)
{
    double old = gauge->read(&outcomes[OLD]), new = gauge->read(&outcomes[NEW]);
    if (old > 0 && new > 0)
        arrput(gauge->readings, ((struct reading){{old, new}, new / old}));
}

/* Each version's own median would often contradict the ratio, on a busy machine. */
static double typical_value(const struct reading *readings, const double *sorted_ratios,
                            enum version version)
{
    long count = arrlen(readings), used = 0;
    double low = sorted_ratios[count / 4], high = sorted_ratios[count - 1 - count / 4], logs = 0;
    EACH (reading, readings) {
        if (reading->ratio >= low && reading->ratio <= high) {
            logs += log(reading->values[version]);
            used++;
        }
    }
    return exp(logs / (double)used);
}

static void report(struct comparer *comparer, const struct gauge *gauge)
{
    double ratios[MOST_PAIRS];
    long pairs = arrlen(gauge->readings);
    if (pairs < MEDIAN_FEWEST_VALUES)
        return;
    for (long i = 0; i < pairs; i++)
        ratios[i] = gauge->readings[i].ratio;
    struct cost cost = {.ratio = statistics_median(ratios, pairs)};
    cost.old_value = typical_value(gauge->readings, ratios, OLD);
    cost.new_value = typical_value(gauge->readings, ratios, NEW);
    if (fmax(cost.old_value, cost.new_value) < gauge->least)
        return;
    cost.name = string_copy(gauge->name);
    cost.unit = string_copy(gauge->unit);
    if (comparer->label)
        string_append(&cost.name, ", %s", comparer->label);
    arrput(comparer->comparison->costs, cost);
}

/* Whether both passed. Either way the caller releases the outcomes. */
static bool run_pair(struct runner *const *runners, long round, struct outcome *outcomes)
{
    bool passed = true;
    for (int turn = 0; turn < VERSIONS; turn++) {
        enum version version = comparer_order(round, turn);
        struct outcome *outcome = &outcomes[version];
        passed &= runner_run(runners[version], (struct trial){.fresh = true}, outcome) &&
                  !outcome->kind && !outcome->filtered && !outcome->spoiled && !outcome->trouble &&
                  !outcome->skipped;
    }
    return passed;
}

/* Pairs with a failure are left out. The new build's first one is moved to `failure`. */
static void measure(struct comparer *comparer, struct runner *const *runners, struct gauge *gauges,
                    double seconds, struct outcome *failure)
{
    double began = clock_seconds();
    for (long round = 0; round < MOST_PAIRS && comparer_can_go_on(comparer); round++) {
        long pairs = arrlen(gauges->readings);
        bool hopeless = !pairs && round >= MEDIAN_FEWEST_VALUES;
        bool short_of_pairs = pairs < MEDIAN_FEWEST_VALUES && !hopeless;
        if (clock_seconds() - began > (short_of_pairs ? seconds : fmin(seconds, USUAL_SECONDS)))
            break;
        struct outcome outcomes[VERSIONS] = {0};
        if (run_pair(runners, round, outcomes))
            for (struct gauge *gauge = gauges; gauge->name; gauge++)
                record_pair(gauge, outcomes);
        for (enum version version = OLD; version < VERSIONS; version++)
            if (outcomes[version].trouble)
                session_fail(&comparer->sessions[version], outcomes[version].output, "%s",
                             outcomes[version].trouble);
        outcome_release(&outcomes[OLD]);
        if (outcomes[NEW].kind && !failure->kind)
            *failure = outcomes[NEW];
        else
            outcome_release(&outcomes[NEW]);
    }
    if (arrlen(gauges->readings) < MEDIAN_FEWEST_VALUES && comparer_can_go_on(comparer))
        runner_note(&comparer->sessions[NEW].runner,
                    "%s was not measured: too few undisturbed runs of both builds passed",
                    gauges->name);
    for (struct gauge *gauge = gauges; gauge->name; gauge++) {
        report(comparer, gauge);
        arrfree(gauge->readings);
    }
}

/* Both library workloads, lengthened by some factor and told to print their throughput. */
struct lengthened {
    struct cell cells[VERSIONS]; /* they own only their workloads */
    struct runner runners[VERSIONS], *pointers[VERSIONS];
};

static void lengthen(struct lengthened *both, const struct comparer *comparer, long factor)
{
    for (enum version version = OLD; version < VERSIONS; version++) {
        const struct runner *usual = &comparer->sessions[version].runner;
        struct cell *cell = &both->cells[version];
        *cell = *usual->cell;
        cell->workload = workload_copy(&usual->cell->workload);
        long iterations = 1;
        EACH (word, cell->workload.command)
            if (string_equal(*word, HOST_ITERATIONS_OPTION))
                iterations = strtol(word[1], NULL, 10);
        arrput(cell->workload.command, string_copy(HOST_ITERATIONS_OPTION));
        arrput(cell->workload.command, string_format("%ld", iterations * factor));
        arrput(cell->workload.env, string_copy(HOST_MEASURE_VARIABLE "=1"));
        /* A new runner would allow its first trial minutes. */
        cell->timeout = cell->timeout ?: LENGTHENED_TIMEOUT * (1 + usual->usual_seconds);
        both->pointers[version] = &both->runners[version];
        runner_init(both->pointers[version], usual->supervisor, usual->topology, cell, usual->out);
        both->runners[version].keeps_output = true;
    }
}

static void lengthened_release(struct lengthened *both)
{
    for (enum version version = OLD; version < VERSIONS; version++) {
        runner_release(&both->runners[version]);
        workload_release(&both->cells[version].workload);
    }
}

/* A workload need not bear more iterations than its scenario gives, so failures only end this. */
static long choose_factor(struct comparer *comparer)
{
    long factor = 1;
    bool is_short = comparer->sessions[NEW].runner.usual_seconds < ENOUGH_SECONDS;
    for (int step = 0, failures = 0; is_short && step < MOST_STEPS && failures < MOST_FAILED_STEPS;
         step++) {
        struct lengthened both;
        struct outcome outcomes[VERSIONS] = {0};
        lengthen(&both, comparer, factor * ITERATIONS_STEP);
        if (run_pair(both.pointers, step, outcomes))
            factor *= ITERATIONS_STEP;
        else
            failures++;
        if (outcomes[NEW].kind)
            runner_note(&comparer->sessions[NEW].runner,
                        "a run with more iterations than the scenario gives failed");
        for (enum version version = OLD; version < VERSIONS; version++) {
            const struct reply *reply = &outcomes[version].reply;
            is_short &= reply->cpu_seconds < ENOUGH_CPU_SECONDS && reply->seconds < ENOUGH_SECONDS;
            outcome_release(&outcomes[version]);
        }
        lengthened_release(&both);
    }
    return factor;
}

static void measure_throughput(struct comparer *comparer, double seconds)
{
    struct gauge gauges[] = {{.name = "throughput", .unit = "ops/s", .read = throughput}, {0}};
    struct lengthened both;
    struct outcome failure = {0};
    long factor = choose_factor(comparer);
    lengthen(&both, comparer, factor);
    measure(comparer, both.pointers, gauges, seconds, &failure);
    if (failure.kind && !comparer->doubt)
        comparer->doubt = string_format("the new build failed (%s) in a run for throughput; "
                                        "compare again with %ld times the iterations",
                                        failure_kind_names[failure.kind], factor);
    outcome_release(&failure);
    lengthened_release(&both);
}

void comparer_measure_costs(struct comparer *comparer, double seconds)
{
    struct gauge gauges[] = {{.name = "wall time", .unit = "s", .read = wall_time},
                             {.name = "CPU time", .unit = "s", .read = cpu_time},
                             {.name = "peak memory",
                              .unit = "bytes",
                              .read = peak_memory,
                              .least = LEAST_READABLE_BYTES},
                             {0}};
    struct runner *runners[] = {&comparer->sessions[OLD].runner, &comparer->sessions[NEW].runner};
    struct outcome failure = {0};
    comparer_set_activity(comparer, "measuring");
    measure(comparer, runners, gauges, seconds, &failure);
    if (runners[OLD]->cell->workload.hosted && runners[NEW]->cell->workload.hosted)
        measure_throughput(comparer, seconds);
    comparer_take_failure(comparer, &failure);
}
