/* The loop of a sweep: it admits entrants while there is room, and keeps an eye on the budget. */
#include "harness/sweep/sweep.h"

#include "harness/common/clock.h"
#include "harness/common/memory.h"
#include "harness/supervise/topology.h"
#include "harness/sweep/entrant.h"

#include <math.h>

/* So often, even if no turn has ended, since a first trial that sleeps makes room. */
static const double LOOK_INTERVAL = 0.025;
/* A test takes three trials at least. So one whose first takes this much cannot be finished. */
static const double HOPELESS_SHARE = 1.0 / 3;

static bool is_hopeless(const struct entrant *entrant, double now)
{
    return entrant->session && !entrant->session->runner.finished &&
           now - entrant->began > HOPELESS_SHARE * entrant->sweep->forecast.budget;
}

static void watch_budget(struct sweep *sweep, double now)
{
    const struct engine_options *options = &sweep->engine->options;
    const struct forecast *forecast = &sweep->forecast;
    double elapsed = now - sweep->began, left = sweep->deadline - now;
    bool others_wait = arrlen(sweep->queues[ROUND_PLAIN]) || arrlen(sweep->queues[ROUND_FIRST]);
    EACH (running, sweep->running)
        if (others_wait && is_hopeless(*running, now))
            (*running)->session->deadline = now;
    if (!forecast_is_ripe(forecast, elapsed))
        return;
    sweep->depth_first = forecast_plain_runs(forecast) > left;
    double needed = forecast_first_rounds(forecast);
    if (others_wait && needed > left && !sweep->has_told_of_shortfall) {
        sweep->has_told_of_shortfall = true;
        options->on_shortfall(elapsed + needed, forecast->budget, options->context);
    }
}

static void update_progress(struct sweep *sweep, double now)
{
    struct sweep_progress *progress = &sweep->progress;
    long plain = arrlen(sweep->queues[ROUND_PLAIN]), first = arrlen(sweep->queues[ROUND_FIRST]);
    progress->round = plain ? "plain runs" : first ? "first round" : "later rounds";
    progress->waiting = plain ?: first ?: queues_count(sweep) + arrlen(sweep->running);
    progress->seconds = now - sweep->began;
}

static bool may_admit(const struct sweep *sweep)
{
    return clock_seconds() < sweep->deadline && !engine_interruption(sweep->engine);
}

static void admit(struct sweep *sweep)
{
    for (struct entrant *next; may_admit(sweep) && (next = queues_take(sweep));)
        turn_start(next);
    double now = clock_seconds();
    if (may_admit(sweep))
        watch_budget(sweep, now);
    update_progress(sweep, now);
    sweep->has_changed = false;
}

void sweep_run(struct engine *engine, const struct cell *const *cells, struct cell_result *results,
               long count, double seconds)
{
    struct sweep sweep = {.engine = engine,
                          .began = clock_seconds(),
                          .deadline = clock_seconds() + seconds,
                          .lane = 1.0 / topology_usable_cpus(engine->options.topology),
                          .forecast = {.budget = seconds, .cells = count}};
    AUTO_FREE struct entrant *entrants = allocate((size_t)count * sizeof *entrants);
    for (long i = count; i--;) {
        entrants[i] = (struct entrant){.sweep = &sweep, .cell = cells[i], .result = &results[i]};
        entrant_rank(&entrants[i]);
        queue_add(&sweep, &entrants[i]);
    }
    engine->sweep = &sweep.progress;
    for (admit(&sweep); arrlen(sweep.running); admit(&sweep)) {
        double next_look = clock_seconds() + LOOK_INTERVAL;
        while (!sweep.has_changed && clock_seconds() < next_look)
            supervisor_wait(engine->supervisor, next_look);
    }
    for (long i = 0; i < count; i++) {
        if (entrants[i].round != ROUND_NONE)
            entrant_conclude(&entrants[i]);
        claim_release(&entrants[i].claim);
    }
    engine->sweep = NULL;
    for (int round = 0; round < ROUNDS; round++)
        arrfree(sweep.queues[round]);
    arrfree(sweep.running);
}
