#include "harness/trial/judging.h"

#include "harness/common/clock.h"
#include "harness/common/memory.h"

#include "harness/supervise/topology.h"

#include <math.h>
#include <signal.h>
#include <string.h>

enum { USUAL_REARMS = 8, PADDINGS = 4 };
static const double FIRST_TIMEOUT = 600, LEAST_TIMEOUT = 10, TIMEOUT_IN_TRIALS = 20;
static const double LEAST_PAUSE_BUDGET = 0.25;
/* New servers vary the address layout and the hash seeds, for a small share of the time. */
static const double SERVER_LIFE_IN_STARTS = 40, LEAST_SERVER_LIFE = 0.03;

struct slot {
    struct worker *worker;
    int *cpus;
    int home_cpu;
    bool occupied, accompanied, has_breakpoints;
    struct trial trial;
    enum launch asked;
    char *trouble;
    double server_born, server_life;
    long server_trials;
};

void runner_init(struct runner *runner, struct supervisor *supervisor,
                 const struct topology *topology, const struct cell *cell, int jobs)
{
    *runner = (struct runner){.supervisor = supervisor,
                              .topology = topology,
                              .cell = cell,
                              .wanted_jobs = jobs,
                              .jobs = 1,
                              .launch = LAUNCH_LATE_FORK};
}

void runner_release(struct runner *runner)
{
    EACH (slot, runner->slots) {
        if (slot->worker)
            worker_close(slot->worker);
        arrfree(slot->cpus);
        plan_release(&slot->trial.plan);
        free(slot->trouble);
    }
    arrfree(runner->slots);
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

void runner_note(struct runner *runner, const char *note)
{
    EACH (known, runner->notes)
        if (strcmp(*known, note) == 0)
            return;
    arrput(runner->notes, string_copy(note));
}

void runner_step_back(struct runner *runner)
{
    if (runner->launch != LAUNCH_FRESH)
        runner->launch--;
    runner->likeness.mismatches = 0;
}

double runner_pause_budget(const struct runner *runner)
{
    return fmax(LEAST_PAUSE_BUDGET, runner->usual_seconds);
}

bool runner_can_perturb(const struct runner *runner)
{
    return runner->cell->perturb != PERTURB_NONE && (runner->facts & (FACT_THREADS | FACT_FORKS));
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
                 (patching ? ORDER_PATCHING : 0) |
                 (only_forks || !runner->finished ? ORDER_FORKS_COUNT : 0),
        .cpus = (uint32_t)fmin((double)arrlen(slot->cpus), ARENA_CPUS),
        .pause_budget_us = (uint32_t)(pause_budget * 1e6),
        .rearms = trial->orders & ORDER_TRACE ? trial->rearms : USUAL_REARMS,
    };
    for (uint32_t i = 0; i < arena->orders.cpus && i < arrlenu(slot->cpus); i++)
        arena->cpus[i] = (uint16_t)slot->cpus[i];
    slot->has_breakpoints = trial_write(trial, &runner->program, arena);
}

static void start_in(struct runner *runner, struct slot *slot, struct trial trial, bool renew)
{
    bool accompanied = runner_busy(runner) > 0;
    EACH (other, runner->slots)
        other->accompanied = accompanied || (other->accompanied && other != slot);
    slot->occupied = true;
    slot->trial = trial;
    slot->asked = trial.fresh || !runner->finished ? LAUNCH_FRESH : runner->launch;
    runner->started++;
    if (!open_slot(runner, slot))
        return;
    double pause_budget = runner_pause_budget(runner);
    if (trial.pause_budget > 0)
        pause_budget = fmin(pause_budget, trial.pause_budget);
    write_orders(runner, slot, pause_budget);
    if (renew)
        slot->home_cpu = home_cpu(runner, slot - runner->slots);
    worker_start(slot->worker,
                 &(struct request){.launch = slot->asked,
                                   .new_server = renew,
                                   .home_cpu = slot->home_cpu,
                                   .has_pauses = arrlen(trial.plan.pauses) > 0,
                                   .park = trial.orders & ORDER_PARK,
                                   .variables = trial.plan.variables,
                                   /* One more variable can hide a bug, and so can ours. */
                                   .padding = (int)((runner->started - 1) % PADDINGS),
                                   .timeout = timeout_of(runner, &trial),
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
    start_in(runner, slot, trial, clock_seconds() - slot->server_born > slot->server_life);
}

static void age_server(struct slot *slot, struct outcome *outcome)
{
    const struct reply *reply = &outcome->reply;
    if (reply->server_seconds > 0) {
        slot->server_born = reply->ended_at - reply->seconds;
        slot->server_life = fmax(LEAST_SERVER_LIFE, SERVER_LIFE_IN_STARTS * reply->server_seconds);
        slot->server_trials = 0;
    }
    if (reply->launch != LAUNCH_FRESH) {
        outcome->server_trials = ++slot->server_trials;
        outcome->server_age = reply->ended_at - slot->server_born;
    }
}

static void collect(struct runner *runner, struct slot *slot, struct outcome *outcome)
{
    *outcome = (struct outcome){.trial = slot->trial,
                                .trouble = slot->trouble,
                                .accompanied = slot->accompanied,
                                .worker = (int)(slot - runner->slots)};
    slot->trial = (struct trial){0};
    slot->trouble = NULL;
    slot->occupied = false;
    runner->finished++;
    if (!slot->worker)
        return;
    outcome->reply = slot->worker->reply;
    log_read(&outcome->log, slot->worker->arena, &runner->program);
    outcome->perturbed = arrlen(outcome->trial.plan.pauses) && (outcome->log.facts & FACT_PAUSED);
    outcome_classify(runner, slot->worker->capture, slot->has_breakpoints, outcome);
    age_server(slot, outcome);
    pace_learn(runner, slot->asked, slot->worker->capture->output, outcome);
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
            if (slot->occupied && (!slot->worker || !slot->worker->busy)) {
                if (slot->worker && ended_with_us(runner, slot->worker))
                    return false;
                collect(runner, slot, outcome);
                return true;
            }
        }
        if (runner_interrupted(runner) || (waited && clock_seconds() >= deadline))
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

bool runner_run_on(struct runner *runner, int worker, bool renew, struct trial trial,
                   struct outcome *outcome)
{
    if (runner_interrupted(runner)) {
        plan_release(&trial.plan);
        return false;
    }
    start_in(runner, &runner->slots[worker], trial, renew);
    return runner_next(runner, INFINITY, outcome);
}

void runner_cancel(struct runner *runner)
{
    /* A killed trial could leave a lock file behind, and fail every later one. */
    if (!(runner->facts & FACT_SHARED_NAMES))
        EACH (slot, runner->slots)
            if (slot->occupied && slot->worker)
                worker_cancel(slot->worker);
}
