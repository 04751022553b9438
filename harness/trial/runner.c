#include "harness/trial/runner.h"

#include "harness/common/clock.h"
#include "harness/common/memory.h"
#include "harness/host/host.h"
#include "harness/supervise/topology.h"

#include <ctype.h>
#include <math.h>
#include <signal.h>
#include <string.h>

enum { MOST_JOBS = 1024, USUAL_REARMS = 8, PADDINGS = 4 };
static const double FIRST_TIMEOUT = 600, LEAST_TIMEOUT = 10, TIMEOUT_IN_TRIALS = 20;
static const double NEGLIGIBLE_START = 0.02;
static const double LEAST_PAUSE_BUDGET = 0.25, LEAST_MEASURABLE = 0.01, LONG_TRIAL = 0.2;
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

/* A quarantine would pass for a leak. */
static bool measures_memory(const struct workload *workload)
{
    EACH (word, workload->command)
        if (workload->hosted && strcmp(*word, HOST_MAX_GROWTH_OPTION) == 0)
            return true;
    return false;
}

static void write_orders(struct runner *runner, struct slot *slot, double pause_budget)
{
    const struct trial *trial = &slot->trial;
    struct arena *arena = slot->worker->arena;
    bool poison = trial->plan.poison && !measures_memory(&runner->cell->workload);
    bool patching = runner->cell->perturb != PERTURB_NONE || (trial->orders & ORDER_DETAIL);
    bool only_forks = runner->finished && !(runner->facts & FACT_THREADS);
    arena->orders = (struct orders){
        .flags = trial->orders | (poison ? ORDER_POISON : 0) | (patching ? ORDER_PATCHING : 0) |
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

static const struct event *crash_in(const struct log *log, int pid, int signal)
{
    EACH (event, log->events)
        if (event->kind == EVENT_CRASH && event->site > 0 && event->site < NSIG &&
            (!pid || (int)event->size == pid) && (!signal || event->site == signal))
            return event;
    return NULL;
}

static void classify_exit(const struct runner *runner, struct outcome *outcome)
{
    bool hosted = runner->cell->workload.hosted;
    if (hosted && outcome->code == HOST_EXIT_UNUSABLE)
        outcome->trouble = string_copy("the library workload cannot be loaded");
    else if (outcome->code)
        outcome->kind = hosted && outcome->code == HOST_EXIT_LEAK ? FAILURE_LEAK : FAILURE_EXIT;
}

static void classify(struct runner *runner, const struct slot *slot, struct outcome *outcome)
{
    const struct capture *capture = slot->worker->capture;
    const struct log *log = &outcome->log;
    enum ending ending = outcome->reply.ending;
    outcome->code = outcome->reply.code;
    /* While one thread records its crash, another may get to end the process in some other way. */
    const struct event *crash = log->top_pid ? crash_in(log, log->top_pid, 0) : NULL;
    if (ending == ENDED_CANCELLED) {
        outcome->spoiled = true;
    } else if (ending == ENDED_UNLAUNCHED) {
        outcome->trouble = string_copy(capture->output);
        return;
    } else if (crash) {
        outcome->kind = FAILURE_CRASH;
        outcome->code = crash->site;
    } else if (ending == ENDED_SIGNALLED && outcome->code == SIGKILL) {
        outcome->trouble = string_copy("a trial was killed from outside by SIGKILL, as happens "
                                       "when the machine runs out of memory");
    } else if (ending == ENDED_EXITED) {
        classify_exit(runner, outcome);
    } else {
        static const enum failure_kind kinds[] = {[ENDED_SIGNALLED] = FAILURE_CRASH,
                                                  [ENDED_DEADLOCKED] = FAILURE_DEADLOCK,
                                                  [ENDED_TIMED_OUT] = FAILURE_TIMEOUT,
                                                  [ENDED_PARKED] = FAILURE_EXIT};
        outcome->kind = kinds[ending];
    }
    /* A passing program without a sanitizer is only quoting one. */
    if (*capture->sanitizer_report && !outcome->spoiled &&
        (outcome->kind || (log->facts & FACT_SANITIZER) || !(log->facts & FACT_LOADED))) {
        outcome->kind = FAILURE_SANITIZER;
        outcome->sanitizer_report = string_copy(capture->sanitizer_report);
    } else if (*capture->sanitizer_report && !outcome->spoiled) {
        runner_note(runner,
                    "a passing trial printed a sanitizer's report, but no sanitizer was seen; "
                    "for a statically linked one, set UBSAN_OPTIONS=halt_on_error=1");
    }
    bool trapped = (log->facts & FACT_CHILD_TRAPPED) ||
                   (outcome->kind == FAILURE_CRASH && outcome->code == SIGTRAP) ||
                   (outcome->kind == FAILURE_EXIT && outcome->code == 128 + SIGTRAP);
    if (trapped && slot->has_breakpoints && !crash_in(log, 0, SIGTRAP)) {
        outcome->spoiled = true;
        outcome->kind = FAILURE_NONE;
    }
    if (outcome->kind || outcome->trouble || runner->keeps_output)
        outcome->output = string_copy(capture->output);
    outcome->filtered =
        outcome->kind && ((runner->cell->failure && !outcome->reply.matches_failure) ||
                          outcome->reply.matches_ignore);
    if (outcome->filtered)
        outcome->kind = FAILURE_NONE;
}

static int choose_jobs(struct runner *runner, const struct reply *alone)
{
    double cpus = topology_usable_cpus(runner->topology), jobs = runner->wanted_jobs;
    /* A test that mostly sleeps leaves room for more copies than there are CPUs. */
    double busy = fmax(0.25, 1 - alone->idle_seconds / fmax(alone->seconds, LEAST_MEASURABLE));
    /* A long one that keeps several busy would only slow its copies, and delay the first failure.
     */
    if (alone->seconds > LONG_TRIAL)
        busy = fmax(busy, alone->cpu_seconds / alone->seconds);
    if (!runner->wanted_jobs)
        jobs = round(cpus / busy);
    /* Each worker also keeps a server, and a trial's heap may grow under quarantine. */
    double fitting = (double)topology_usable_memory() / (2.0 * (double)alone->peak_bytes + 1);
    int chosen = (int)fmax(1, fmin(fmin(jobs, fitting), MOST_JOBS));
    if (chosen < runner->wanted_jobs) {
        AUTO_FREE char *note =
            string_format("ran at most %d at a time: more would not fit in memory", chosen);
        runner_note(runner, note);
    }
    return chosen;
}

/* Times, pids and addresses differ from run to run, so only the other letters are counted. */
static uint64_t output_likeness(const char *output)
{
    uint64_t letters = 0;
    for (; *output; output++)
        letters += isalpha((unsigned char)*output) && !isxdigit((unsigned char)*output);
    return letters;
}

static double concurrent_seconds_of(const struct outcome *outcome)
{
    double seconds = outcome->reply.ended_at - outcome->log.concurrent_since;
    return seconds > 0 ? fmin(seconds, outcome->reply.seconds) : outcome->reply.seconds;
}

static void learn_from_fresh(struct runner *runner, const struct outcome *outcome, uint64_t output)
{
    struct likeness *likeness = &runner->likeness;
    uint64_t threads = arrlenu(outcome->log.threads);
    if (likeness->fresh_trials++) {
        likeness->threads_vary |= threads != likeness->threads;
        likeness->output_varies |= output != likeness->output;
    }
    likeness->threads = threads;
    likeness->output = output;
    double weight = 1 / fmin((double)likeness->fresh_trials, 4);
    runner->usual_seconds += weight * (outcome->reply.seconds - runner->usual_seconds);
    runner->concurrent_seconds +=
        weight * (concurrent_seconds_of(outcome) - runner->concurrent_seconds);
}

/* A forked trial that finds its work already done passes, so only a comparison can show it. */
static void compare_with_fresh(struct runner *runner, const struct outcome *outcome,
                               uint64_t output)
{
    struct likeness *likeness = &runner->likeness;
    bool differs =
        (!likeness->threads_vary && arrlenu(outcome->log.threads) != likeness->threads) ||
        (!likeness->output_varies && output != likeness->output) ||
        (runner->concurrent_seconds > 0.02 &&
         concurrent_seconds_of(outcome) < runner->concurrent_seconds / 10);
    if (outcome->server_trials > 1 && likeness->fresh_trials)
        likeness->mismatches = differs ? likeness->mismatches + 1 : 0;
    if (likeness->mismatches >= 2 && outcome->reply.launch == runner->launch)
        runner_step_back(runner);
}

static void learn(struct runner *runner, struct slot *slot, struct outcome *outcome)
{
    const struct reply *reply = &outcome->reply;
    runner->facts |= outcome->log.facts;
    if (reply->server_seconds > 0) {
        slot->server_born = reply->ended_at - reply->seconds;
        slot->server_life = fmax(LEAST_SERVER_LIFE, SERVER_LIFE_IN_STARTS * reply->server_seconds);
        slot->server_trials = 0;
    }
    if (reply->launch != LAUNCH_FRESH) {
        outcome->server_trials = ++slot->server_trials;
        outcome->server_age = reply->ended_at - slot->server_born;
    }
    bool passed = !outcome->kind && !outcome->spoiled && !outcome->trouble && !outcome->filtered;
    if (passed && slot->asked == runner->launch && reply->launch != slot->asked)
        runner_step_back(runner);
    /* Sanitizers keep threads and mappings of their own, and start in a moment anyway. */
    if ((runner->facts & FACT_SANITIZER) || !(runner->facts & FACT_LOADED))
        runner->launch = LAUNCH_FRESH;
    if (runner->finished == 1) {
        runner->jobs = choose_jobs(runner, reply);
        /* Forking would save a long test nothing, and its failures would need confirming. */
        if (reply->seconds > LONG_TRIAL && (outcome->log.facts & FACT_THREADS) &&
            concurrent_seconds_of(outcome) > reply->seconds * (1 - NEGLIGIBLE_START))
            runner->launch = LAUNCH_FRESH;
        if (reply->ending != ENDED_TIMED_OUT) {
            runner->usual_seconds = reply->seconds;
            runner->concurrent_seconds = concurrent_seconds_of(outcome);
        }
    }
    if (!runner->knows_length && passed)
        runner->usual_seconds = fmax(runner->usual_seconds, reply->seconds);
    runner->knows_length |= passed || reply->ending == ENDED_TIMED_OUT;
    const struct trial *trial = &outcome->trial;
    if (passed && !arrlen(trial->plan.pauses) && !(trial->orders & ~ORDER_MODULES)) {
        uint64_t output = output_likeness(slot->worker->capture->output);
        if (reply->launch == LAUNCH_FRESH)
            learn_from_fresh(runner, outcome, output);
        else if (reply->launch == LAUNCH_LATE_FORK)
            compare_with_fresh(runner, outcome, output);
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
    classify(runner, slot, outcome);
    learn(runner, slot, outcome);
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
