#include "harness/trial/judging.h"

#include "harness/common/clock.h"
#include "harness/common/memory.h"
#include "harness/common/text.h"
#include "harness/failure/transcript.h"
#include "harness/supervise/chore.h"
#include "harness/supervise/topology.h"

#include <math.h>
#include <signal.h>

enum { PADDINGS = 4 };
static const double FIRST_TIMEOUT = 600, LEAST_TIMEOUT = 10, TIMEOUT_IN_TRIALS = 20;
/* Tracing all of xz, SQLite or Python takes less than so many times as long as a plain run. */
static const double TRACING_IN_TRIALS = 20;
static const double LEAST_PAUSE_BUDGET = 0.25;
/* A loaded machine keeps a thread off its CPU for about so long, and seldom for longer. */
static const double USUAL_MAX_STALL = 0.05;
static const double RESET_TIMEOUT = 600;

struct slot {
    struct worker *worker;
    int *cpus;
    int home_cpu;
    bool occupied, accompanied, kept_freed;
    struct written written;
    struct trial trial;
    double began;
    enum launch asked, server; /* of the trial, and of the worker's fork server */
    char *trouble;
    double server_born, server_life;
    long server_trials;
};

void runner_init(struct runner *runner, struct supervisor *supervisor,
                 const struct topology *topology, const struct cell *cell, const char *out)
{
    *runner = (struct runner){.supervisor = supervisor,
                              .topology = topology,
                              .cell = cell,
                              .out = out,
                              .room = 1,
                              .jobs = 1};
    forking_begin(runner);
}

void runner_close_workers(struct runner *runner)
{
    EACH (slot, runner->slots) {
        if (slot->worker)
            worker_close(slot->worker);
        arrfree(slot->cpus);
        plan_release(&slot->trial.plan);
        free(slot->trouble);
    }
    arrfree(runner->slots);
}

void runner_release(struct runner *runner)
{
    runner_close_workers(runner);
    arrfree(runner->death_tests);
    names_release(&runner->names);
    strings_free(runner->notes);
    program_release(&runner->program);
}

int runner_busy(const struct runner *runner)
{
    return (int)(runner->started - runner->finished);
}

bool runner_interrupted(const struct runner *runner)
{
    return supervisor_interruption(runner->supervisor) != 0;
}

void runner_note(struct runner *runner, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    AUTO_FREE char *note = string_format_list(format, values);
    va_end(values);
    strings_add_once(&runner->notes, note);
}

double runner_pause_budget(const struct runner *runner)
{
    return fmax(LEAST_PAUSE_BUDGET, runner->usual_seconds);
}

double runner_max_stall(const struct runner *runner)
{
    return runner->cell->max_stall ?: USUAL_MAX_STALL;
}

/* How much longer than usual a trial may take for being traced. */
static double tracing_seconds(const struct runner *runner, const struct trial *trial)
{
    return trial->orders & ORDER_TRACE ? TRACING_IN_TRIALS * runner->concurrent_seconds : 0;
}

bool runner_is_overdue(const struct runner *runner)
{
    double longest = 2 * runner->usual_seconds + runner_pause_budget(runner);
    EACH (slot, runner->slots)
        if (slot->occupied &&
            clock_seconds() - slot->began > longest + tracing_seconds(runner, &slot->trial))
            return true;
    return false;
}

double runner_first_trial_busyness(const struct runner *runner)
{
    const struct slot *first = runner->slots;
    if (runner->finished || !first || !first->worker || !first->worker->busy)
        return 1;
    return room_busyness(worker_idle_seconds(first->worker), clock_seconds() - first->began);
}

bool runner_seems_to_serve(const struct runner *runner)
{
    return !runner->finished && runner->slots && runner->slots->worker &&
           runner->slots->worker->capture->looks_like_server;
}

bool runner_can_perturb(const struct runner *runner)
{
    return runner->cell->perturb != PERTURB_NONE && (runner->facts & (FACT_THREADS | FACT_FORKS));
}

struct pace runner_pace(const struct runner *runner)
{
    return (struct pace){.jobs = runner->jobs,
                         .usual_seconds = runner->usual_seconds,
                         .concurrent_seconds = runner->concurrent_seconds,
                         .pause_budget = runner_pause_budget(runner),
                         .is_long = runner_is_long(runner),
                         .can_perturb = runner_can_perturb(runner),
                         .has_threads = runner->facts & FACT_THREADS,
                         .forks = runner_forks(runner),
                         .wants_fresh_trial = runner_wants_fresh_trial(runner)};
}

static double timeout_of(const struct runner *runner, const struct trial *trial)
{
    if (trial->timeout > 0 || runner->cell->timeout > 0)
        return trial->timeout > 0 ? trial->timeout : runner->cell->timeout;
    if (!runner->knows_length)
        return FIRST_TIMEOUT;
    return fmax(LEAST_TIMEOUT, TIMEOUT_IN_TRIALS * runner->usual_seconds);
}

/* Only when our workers fill the machine; otherwise the kernel knows better where there is room. */
static int home_cpu(const struct runner *runner, long worker)
{
    int *all = NULL;
    struct error unused;
    topology_place(runner->topology, PLACEMENT_PACKED, 0, &all, &unused);
    int cpu = arrlen(all) > 1 && runner->jobs == arrlen(all) ? all[worker % arrlen(all)] : -1;
    arrfree(all);
    return cpu;
}

static bool open_slot(struct runner *runner, struct slot *slot)
{
    const struct cell *cell = runner->cell;
    struct error error;
    if (!slot->worker && topology_place(runner->topology, cell->placement,
                                        (int)(slot - runner->slots), &slot->cpus, &error))
        slot->worker = worker_open(runner->supervisor, &cell->workload, true, cell->failure,
                                   cell->ignore, &error);
    if (!slot->worker)
        slot->trouble = string_copy(error.text);
    return slot->worker;
}

static void write_orders(struct runner *runner, struct slot *slot, double pause_budget)
{
    const struct trial *trial = &slot->trial;
    struct arena *arena = slot->worker->arena;
    bool patching = runner->cell->perturb != PERTURB_NONE || (trial->orders & ORDER_DETAIL);
    bool only_forks = runner->finished && !(runner->facts & FACT_THREADS);
    arena->orders = (struct orders){
        .flags = trial->orders | (trial->plan.poison ? ORDER_POISON : 0) |
                 (runner->facts & FACT_MINDS_MEMORY ? ORDER_REUSE : 0) |
                 (patching ? ORDER_PATCHING : 0) | (trial->stands_after ? ORDER_CLOCK_STANDS : 0) |
                 (runner->avoids_names ? ORDER_NO_NAMES : 0) |
                 (runner->keeps_freed ? ORDER_KEEP_FREED : 0) |
                 (only_forks || !runner->finished ? ORDER_FORKS_COUNT : 0),
        .cpus = (uint32_t)fmin((double)arrlen(slot->cpus), ARENA_CPUS),
        .pause_budget_us = (uint32_t)(pause_budget * 1e6),
        .max_stall_us =
            (uint32_t)fmin((trial->stands_after ?: runner_max_stall(runner)) * 1e6, UINT32_MAX),
    };
    for (uint32_t i = 0; i < arena->orders.cpus && i < arrlenu(slot->cpus); i++)
        arena->cpus[i] = (uint16_t)slot->cpus[i];
    slot->kept_freed = runner->keeps_freed;
    slot->written = trial_write(trial, &runner->program, arena);
}

static bool reset(struct runner *runner, struct slot *slot)
{
    const struct workload *own = &runner->cell->workload;
    struct workload step = {
        .command = runner->cell->reset, .env = own->env, .directory = own->directory};
    struct chore_end end =
        chore_run(runner->supervisor, &(struct chore){.workload = step, .timeout = RESET_TIMEOUT});
    if (!end.ok) {
        AUTO_FREE char *command = text_quote_command(step.command);
        AUTO_FREE char *line = telling_line_find(end.output).text;
        slot->trouble =
            string_format("the reset step failed: %s%s%s", command, line ? ": " : "", line ?: "");
    }
    free(end.output);
    return !slot->trouble;
}

static void start_in(struct runner *runner, struct slot *slot, struct trial trial, bool renew)
{
    bool accompanied = runner_busy(runner) > 0;
    EACH (other, runner->slots)
        other->accompanied = accompanied || (other->accompanied && other != slot);
    slot->occupied = true;
    slot->trial = trial;
    slot->asked = trial.fresh || !runner->finished ? LAUNCH_FRESH : slot->server;
    runner->started++;
    if (!open_slot(runner, slot) || (runner->cell->reset && !reset(runner, slot)))
        return;
    slot->began = clock_seconds();
    double pause_budget = runner_pause_budget(runner);
    if (trial.pause_budget > 0)
        pause_budget = fmin(pause_budget, trial.pause_budget);
    write_orders(runner, slot, pause_budget);
    if (renew)
        slot->home_cpu = home_cpu(runner, slot - runner->slots);
    bool is_guess = !runner->knows_length && !runner->cell->timeout;
    worker_start(
        slot->worker,
        &(struct request){.launch = slot->asked,
                          .new_server = renew,
                          .census = trial.census,
                          .home_cpu = slot->home_cpu,
                          .has_pauses = arrlen(trial.plan.pauses) > 0,
                          .may_knock = !runner->minds_knocks,
                          .limits_services = is_guess,
                          .stop_patience = runner->cell->timeout ? 0 : runner->stop_patience,
                          .park = trial.orders & ORDER_PARK,
                          .variables = trial.plan.variables,
                          /* One more variable can hide a bug, and so can ours. */
                          .padding = (int)((runner->started - 1) % PADDINGS),
                          .timeout = timeout_of(runner, &trial) + tracing_seconds(runner, &trial),
                          .pause_budget = pause_budget});
}

void runner_start(struct runner *runner, struct trial trial)
{
    long index = 0;
    while (index < arrlen(runner->slots) && runner->slots[index].occupied)
        index++;
    if (index == arrlen(runner->slots))
        arrput(runner->slots, (struct slot){.home_cpu = -1});
    struct slot *slot = &runner->slots[index];
    bool renew = clock_seconds() - slot->server_born > slot->server_life;
    if (renew || slot->server > runner->launch)
        slot->server = forking_next_server(runner);
    start_in(runner, slot, trial, renew);
}

void runner_start_on(struct runner *runner, int worker, enum launch launch, bool renew,
                     struct trial trial)
{
    runner->slots[worker].server = launch;
    start_in(runner, &runner->slots[worker], trial, renew);
}

static void age_server(const struct runner *runner, struct slot *slot, struct outcome *outcome)
{
    const struct reply *reply = &outcome->reply;
    if (reply->server_seconds > 0) {
        slot->server_born = reply->ended_at - reply->seconds;
        slot->server_life = forking_server_life(runner, reply->launch, reply->server_seconds);
        slot->server_trials = 0;
    }
    if (reply->launch != LAUNCH_FRESH) {
        outcome->server_trials = ++slot->server_trials;
        outcome->server_age = reply->ended_at - slot->server_born;
    }
}

static double longest_stall(const struct arena *arena, const struct reply *reply)
{
    double last = (double)arena_stall_ns(arena, (uint64_t)(reply->ended_at * 1e9));
    return fmin(fmax(last, (double)arena->state.longest_stall_ns) * 1e-9, reply->seconds);
}

/* A marker holds no thread, but puts the probe that caught the use into every replay. */
static void mark_late_use(const struct runner *runner, struct outcome *outcome)
{
    struct plan *plan = &outcome->trial.plan;
    int site = outcome->kind ? outcome_late_use(outcome, &runner->program) : NO_SITE;
    bool is_probed = site == NO_SITE;
    EACH (pause, plan->pauses)
        is_probed |= pause->site == site;
    if (!is_probed && arrlen(plan->pauses) < PLAN_MAX_PAUSES)
        arrput(plan->pauses, pause_marking(site));
}

static void collect(struct runner *runner, struct slot *slot, struct outcome *outcome)
{
    *outcome = (struct outcome){.trial = slot->trial,
                                .trouble = slot->trouble,
                                .accompanied = slot->accompanied,
                                .neighbours = runner->neighbours,
                                .worker = (int)(slot - runner->slots)};
    slot->trial = (struct trial){0};
    slot->trouble = NULL;
    slot->occupied = false;
    runner->finished++;
    runner->stopping &= runner_busy(runner) > 0;
    if (outcome->trouble || outcome->trial.census)
        return;
    outcome->reply = slot->worker->reply;
    log_read(&outcome->log, slot->worker->arena, &runner->program);
    outcome->perturbed = arrlen(outcome->trial.plan.pauses) && (outcome->log.facts & FACT_PAUSED);
    outcome->log.facts |= slot->written.overflows ? FACT_PROBES_FULL : 0;
    outcome->kept_freed = slot->kept_freed;
    outcome->held = (double)slot->worker->arena->state.paused_ns * 1e-9;
    outcome->stall = longest_stall(slot->worker->arena, &outcome->reply);
    outcome_classify(runner, slot->worker->capture, slot->written.has_probes, outcome);
    services_judge(runner, slot->worker->capture, outcome);
    mark_late_use(runner, outcome);
    age_server(runner, slot, outcome);
    names_learn(runner, outcome);
    runner->facts |= outcome->log.facts;
    runner->bears_poison |=
        outcome_passed(outcome) && outcome->trial.plan.poison && !outcome->kept_freed;
    room_learn(runner, outcome);
    forking_learn(runner, slot->asked, slot->worker->capture->output, outcome);
    runner->avoids_names = false;
}

/*
 * Slurm, systemd and CI runners end a job by signalling each of its processes, and a trial or its
 * guardian may be hit a moment before we are. That is no failure of the program.
 */
static bool ended_with_us(struct runner *runner, const struct worker *worker)
{
    const struct reply *reply = &worker->reply;
    int signal = reply->ending == ENDED_SIGNALLED ? reply->code
                 : reply->ending == ENDED_EXITED  ? reply->code - 128
                                                  : 0;
    if (signal != SIGTERM && signal != SIGKILL)
        return false;
    double deadline = clock_seconds() + 0.1;
    while (!runner_interrupted(runner) && clock_seconds() < deadline)
        supervisor_wait(runner->supervisor, deadline);
    return runner_interrupted(runner);
}

bool runner_next(struct runner *runner, double deadline, struct outcome *outcome)
{
    for (bool waited = false; runner_busy(runner); waited = true) {
        EACH (slot, runner->slots) {
            if (!slot->occupied || (!slot->trouble && slot->worker->busy))
                continue;
            if (!runner->stopping &&
                (slot->trouble ? runner_interrupted(runner) : ended_with_us(runner, slot->worker)))
                return false;
            collect(runner, slot, outcome);
            return true;
        }
        if ((runner_interrupted(runner) && !runner->stopping) ||
            (waited && clock_seconds() >= deadline))
            break;
        supervisor_wait(runner->supervisor, deadline);
    }
    return false;
}

bool runner_run(struct runner *runner, struct trial trial, struct outcome *outcome)
{
    if (runner_interrupted(runner)) {
        plan_release(&trial.plan);
        return false;
    }
    runner_start(runner, trial);
    return runner_next(runner, INFINITY, outcome);
}

void runner_stop(struct runner *runner, bool with_stacks)
{
    runner->stopping = runner_busy(runner) > 0;
    EACH (slot, runner->slots)
        if (slot->occupied && !slot->trouble)
            worker_cancel(slot->worker, with_stacks);
}

struct census runner_take_census(struct runner *runner)
{
    struct census census = {0};
    struct outcome outcome;
    if (!runner_run(runner, (struct trial){.fresh = true, .census = true}, &outcome))
        return census;
    struct worker *worker = runner->slots[outcome.worker].worker;
    if (!outcome.trouble) {
        census = worker->capture->census;
        log_read(&outcome.log, worker->arena, &runner->program); /* which blanks it for the next */
    }
    outcome_release(&outcome);
    return census;
}
