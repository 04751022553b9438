#include "cmd/flow.h"

#include "harness/common/clock.h"
#include "harness/common/memory.h"
#include "harness/common/random.h"
#include "harness/common/text.h"
#include "harness/supervise/topology.h"

#include <unistd.h>

static void show_progress(const struct progress *progress, void *context)
{
    struct flow *flow = context;
    struct progress_values values = {
        .scenario = progress->cell->scenario,
        .variant = progress->cell->variant,
        .test = progress->cell->test,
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
    const struct sweep_progress *sweep = progress->sweep;
    if (sweep) {
        values.round = sweep->round;
        values.waiting = sweep->waiting;
        values.failed = sweep->failed;
        values.seconds = sweep->seconds;
    }
    progress_line_update(&flow->line, &values);
}

static void show_shortfall(double seconds_needed, double seconds, void *context)
{
    struct flow *flow = context;
    progress_line_clear(&flow->line);
    progress_tell_of_shortfall(flow->options->json ? stderr : stdout, seconds_needed, seconds);
}

static void show_failure(const struct cell_result *cell, const struct finding *symptom,
                         void *context)
{
    struct flow *flow = context;
    progress_line_clear(&flow->line);
    reports_print_sighting(flow->options->json ? stderr : stdout, cell, symptom);
}

static void show_advice(const char *advice, void *context)
{
    struct flow *flow = context;
    AUTO_FREE char *clean = text_clean_line(advice);
    progress_line_clear(&flow->line);
    fprintf(stderr, "jostle: %s\n", clean);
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
        .on_shortfall = show_shortfall,
        .on_advice = show_advice,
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
        reports_adopt_baseline(&flow->baseline, options->baseline, flow->out, error) &&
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
    cell->time = options->time ?: options->suite_time ? 0 : cell->time;
    cell->trials = options->trials ?: cell->trials;
    cell->timeout = options->timeout ?: cell->timeout;
    cell->max_stall = options->max_stall ?: cell->max_stall;
    cell->jobs = (int)options->jobs ?: cell->jobs;
    cell->strict |= options->strict;
    cell->time_is_default = !cell->time && !cell->trials && !options->suite_time;
    if (cell->time_is_default)
        cell->time = default_time;
    if (options->placement != NOT_CHOSEN)
        cell->placement = options->placement;
    if (options->perturb != NOT_CHOSEN)
        cell->perturb = options->perturb;
    override(&cell->failure, options->failure);
    override(&cell->ignore, options->ignore);
    override(&cell->workload.input, flow->input);
    EACH (id, options->accept)
        arrput(cell->accept, string_copy(*id));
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
