#include "cmd/flow.h"

#include "harness/common/clock.h"
#include "harness/common/memory.h"
#include "harness/common/random.h"
#include "harness/supervise/topology.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#define SHORTEST_SHARE 0.01 /* seconds that a cell gets even when the suite's time is up */

static void show_progress(const struct progress *progress, void *context)
{
    struct flow *flow = context;
    struct progress_values values = {
        .scenario = progress->cell->scenario,
        .variant = progress->cell->variant,
        .placement = placement_names[progress->cell->placement],
        .threads = progress->cell->threads,
        .cell = flow->cell,
        .cells = flow->cells,
        .activity = progress->activity,
        .trials = progress->trials,
        .failed = progress->failed,
        .activity_trials = progress->activity_trials,
        .seconds = progress->seconds,
    };
    progress_line_update(&flow->line, &values);
}

static void show_failure(const struct cell_result *cell, const struct finding *symptom,
                         void *context)
{
    struct flow *flow = context;
    progress_line_clear(&flow->line);
    reports_print_sighting(flow->options->json ? stderr : stdout, cell, symptom);
}

static void release(struct flow *flow)
{
    if (flow->engine)
        engine_close(flow->engine);
    topology_free(flow->topology);
    result_release(&flow->result);
    result_release(&flow->baseline);
    free(flow->out);
    free(flow->input);
}

static bool start_engine(struct flow *flow, uint64_t seed, struct error *error)
{
    const struct options *options = flow->options;
    struct engine_options settings = {
        .topology = flow->topology,
        .out = flow->out,
        .seed = options->shard.count > 1 ? hash_mix(seed, options->shard.index) : seed,
        .keep_going = options->keep_going,
        .no_shrink = options->no_shrink,
        .on_progress = show_progress,
        .on_failure = show_failure,
        .context = flow,
    };
    flow->engine = engine_open(&settings, error);
    return flow->engine;
}

uint64_t seed_choose(const struct options *options)
{
    return options->seed.given ? options->seed.value
                               : (uint32_t)hash_mix((uint64_t)(clock_seconds() * 1e9), getpid());
}

bool flow_open(struct flow *flow, const struct options *options, const char *directory,
               struct error *error)
{
    uint64_t seed = seed_choose(options);
    *flow = (struct flow){.options = options, .cell = 1, .cells = 1};
    flow->result = result_begin(options->mode, directory, seed);
    bool ok = !options->baseline || reports_read(options->baseline, &flow->baseline, error);
    flow->topology = ok ? topology_load(error) : NULL;
    flow->out = flow->topology ? output_folder_create(options, error) : NULL;
    if (flow->out && input_prepare(options, flow->out, &flow->input, error) &&
        start_engine(flow, seed, error)) {
        topology_describe(flow->topology, &flow->result.machine);
        return true;
    }
    output_folder_abandon(options, flow->out);
    release(flow);
    return false;
}

static void override(char **setting, const char *value)
{
    if (!value)
        return;
    free(*setting);
    *setting = string_copy(value);
}

void flow_configure(const struct flow *flow, struct cell *cell, double default_time)
{
    const struct options *options = flow->options;
    cell->time = options->time ?: cell->time;
    cell->trials = options->trials ?: cell->trials;
    cell->timeout = options->timeout ?: cell->timeout;
    cell->max_stall = options->max_stall ?: cell->max_stall;
    cell->jobs = (int)options->jobs ?: cell->jobs;
    cell->strict |= options->strict;
    cell->time_is_default = !cell->time && !cell->trials;
    if (cell->time_is_default)
        cell->time = default_time;
    if (options->placement != NOT_CHOSEN)
        cell->placement = options->placement;
    if (options->perturb != NOT_CHOSEN)
        cell->perturb = options->perturb;
    override(&cell->failure, options->failure);
    override(&cell->ignore, options->ignore);
    override(&cell->workload.input, flow->input);
    if (options->focus) {
        strings_free(cell->focus);
        cell->focus = strings_copy(options->focus);
    }
}

int flow_close(struct flow *flow, struct error *error)
{
    engine_clean_up(flow->engine, &flow->result.problems);
    progress_line_clear(&flow->line);
    /* The engine is still catching signals, so a second Ctrl-C cannot lose the results. */
    int status = result_store(flow->options, &flow->result, &flow->baseline, flow->out,
                              engine_interruption(flow->engine), error);
    engine_close(flow->engine);
    flow->engine = NULL;
    result_print(flow->options, &flow->result, flow->out);
    release(flow);
    return status;
}

/* Names only: the shards of one run may have their checkouts at different paths. */
static char *suite_hash(const struct cell *cells)
{
    uint64_t hash = 0;
    EACH (cell, cells) {
        AUTO_FREE char *name = string_format("%s\n%s\n%d\n%d", cell->scenario, cell->variant ?: "",
                                             cell->threads, cell->placement);
        if (cell->test)
            string_append(&name, "\n%s", cell->test);
        hash = hash_mix(hash, hash_bytes(name, strlen(name)));
    }
    return string_format("%016" PRIx64, hash);
}

/* With more shards than cells, those that repeat a cell divide its trials among them. */
static long share_of_trials(long trials, long cells, struct shard_option shard)
{
    long position = shard.index - 1, rank = position / cells;
    long sharers = (shard.count - position % cells + cells - 1) / cells;
    return trials ? (trials / sharers + (rank < trials % sharers)) ?: 1 : 0;
}

static struct cell_result not_reached(const struct cell *cell)
{
    return (struct cell_result){
        .scenario = string_copy(cell->scenario),
        .variant = string_copy(cell->variant),
        .test = string_copy(cell->test),
        .placement = string_copy(placement_names[cell->placement]),
        .threads = cell->threads,
        .command = strings_copy(cell->workload.command),
        .verdict = VERDICT_SKIP,
        .reason = string_copy("the run was interrupted before this cell"),
        .first_failure_seconds = -1,
    };
}

int flow_search(const struct options *options, struct cell *cells, double default_time,
                struct error *error)
{
    if (options->slurm)
        return cluster_search(options, error);
    struct flow flow;
    if (!flow_open(&flow, options, cells->workload.directory, error))
        return EXIT_UNTESTED;
    EACH (cell, cells)
        flow_configure(&flow, cell, default_time);
    struct shard_option shard = options->shard.count ? options->shard : (struct shard_option){1, 1};
    long count = arrlen(cells) ?: 1, first = (shard.index - 1) % count;
    if (options->shard.count)
        flow.result.shard =
            (struct shard){(int)shard.index, (int)shard.count, (int)count, suite_hash(cells)};
    flow.cells = (int)((count - first + shard.count - 1) / shard.count);

    double deadline = clock_seconds() + options->suite_time;
    for (long i = first; i < count; i += shard.count, flow.cell++) {
        struct cell *cell = &cells[i];
        cell->trials = share_of_trials(cell->trials, count, shard);
        if (options->suite_time) {
            double share = (deadline - clock_seconds()) / (flow.cells - flow.cell + 1);
            cell->time = fmin(fmax(share, SHORTEST_SHARE), options->time ?: INFINITY);
            cell->time_is_default = false;
        }
        struct cell_result outcome = {0};
        if (engine_interruption(flow.engine))
            outcome = not_reached(cell);
        else
            engine_hunt(flow.engine, cell, &outcome);
        if (cell->threads_unused)
            arrput(outcome.notes, string_copy("\"threads\" had no effect: the command and its "
                                              "environment have no {threads}"));
        outcome.index = (int)i;
        arrput(flow.result.cells, outcome);
    }
    return flow_close(&flow, error);
}
