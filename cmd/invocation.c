#include "cmd/invocation.h"

#include "harness/common/clock.h"
#include "harness/common/memory.h"
#include "harness/common/random.h"
#include "harness/common/text.h"
#include "harness/supervise/topology.h"

#include <unistd.h>

static void show_progress(const struct progress *progress, void *context)
{
    struct invocation *invocation = context;
    struct progress_values values = {
        .scenario = progress->cell->scenario,
        .variant = progress->cell->variant,
        .test = progress->cell->test,
        .placement = placement_names[progress->cell->placement],
        .threads = progress->cell->threads,
        .cell = invocation->cell,
        .cells = invocation->cells,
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
    progress_line_update(&invocation->line, &values);
}

static void show_shortfall(double seconds_needed, double seconds, void *context)
{
    struct invocation *invocation = context;
    progress_line_clear(&invocation->line);
    progress_tell_of_shortfall(invocation->options->json ? stderr : stdout, seconds_needed,
                               seconds);
}

static void show_failure(const struct cell_result *cell, const struct finding *symptom,
                         void *context)
{
    struct invocation *invocation = context;
    progress_line_clear(&invocation->line);
    reports_print_sighting(invocation->options->json ? stderr : stdout, cell, symptom);
}

static void show_advice(const char *advice, void *context)
{
    struct invocation *invocation = context;
    AUTO_FREE char *clean = text_clean_line(advice);
    progress_line_clear(&invocation->line);
    fprintf(stderr, "jostle: %s\n", clean);
}

static void release(struct invocation *invocation)
{
    if (invocation->engine)
        engine_close(invocation->engine);
    topology_free(invocation->topology);
    result_release(&invocation->result);
    result_release(&invocation->baseline);
    free(invocation->out);
    free(invocation->input);
}

static bool start_engine(struct invocation *invocation, uint64_t seed, struct error *error)
{
    const struct options *options = invocation->options;
    struct engine_options settings = {
        .topology = invocation->topology,
        .out = invocation->out,
        .seed = options->shard.count > 1 ? hash_mix(seed, options->shard.index) : seed,
        .keep_going = options->keep_going,
        .no_shrink = options->no_shrink,
        .on_progress = show_progress,
        .on_failure = show_failure,
        .on_shortfall = show_shortfall,
        .on_advice = show_advice,
        .context = invocation,
    };
    invocation->engine = engine_open(&settings, error);
    return invocation->engine;
}

uint64_t seed_choose(const struct options *options)
{
    return options->seed.given ? options->seed.value
                               : (uint32_t)hash_mix((uint64_t)(clock_seconds() * 1e9), getpid());
}

bool invocation_open(struct invocation *invocation, const struct options *options,
                     const char *directory, struct error *error)
{
    uint64_t seed = seed_choose(options);
    *invocation = (struct invocation){.options = options, .cell = 1, .cells = 1};
    invocation->result = result_begin(options->mode, directory, seed);
    bool ok = !options->baseline || reports_read(options->baseline, &invocation->baseline, error);
    invocation->topology = ok ? topology_load(error) : NULL;
    invocation->out = invocation->topology ? output_folder_create(options, error) : NULL;
    if (invocation->out && input_prepare(options, invocation->out, &invocation->input, error) &&
        reports_adopt_baseline(&invocation->baseline, options->baseline, invocation->out, error) &&
        start_engine(invocation, seed, error)) {
        topology_describe(invocation->topology, &invocation->result.machine);
        return true;
    }
    output_folder_abandon(options, invocation->out);
    release(invocation);
    return false;
}

static void override(char **setting, const char *value)
{
    if (!value)
        return;
    free(*setting);
    *setting = string_copy(value);
}

void invocation_configure(const struct invocation *invocation, struct cell *cell,
                          double default_time)
{
    const struct options *options = invocation->options;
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
    override(&cell->workload.input, invocation->input);
    EACH (id, options->accept)
        arrput(cell->accept, string_copy(*id));
    if (options->focus) {
        strings_free(cell->focus);
        cell->focus = strings_copy(options->focus);
    }
}

int invocation_close(struct invocation *invocation, struct error *error)
{
    engine_clean_up(invocation->engine, &invocation->result.problems);
    progress_line_clear(&invocation->line);
    /* The engine is still catching signals, so a second Ctrl-C cannot lose the results. */
    int status = result_store(invocation->options, &invocation->result, &invocation->baseline,
                              invocation->out, engine_interruption(invocation->engine), error);
    engine_close(invocation->engine);
    invocation->engine = NULL;
    result_print(invocation->options, &invocation->result, invocation->out);
    release(invocation);
    return status;
}
