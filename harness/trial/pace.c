/* What trials teach about running more: how long they take, how many at once, and how launched. */
#include "harness/trial/judging.h"

#include "harness/common/clock.h"
#include "harness/common/memory.h"
#include "harness/supervise/topology.h"

#include <ctype.h>
#include <math.h>

enum { MISMATCHES = 2, LATE_MISMATCHES = 12, FRESH_WITNESSES = 4 };
enum { TASKS_OF_A_WORKER = 2 }; /* its guardian and its server */
static const double LEAST_MEASURABLE = 0.01, LONG_TRIAL = 0.2, NEGLIGIBLE_START = 0.02;
static const double LEAST_BUSYNESS = 0.25; /* sleepers may all wake at once */
/*
 * A server's timers keep its trial from going quiet, so pauses run to their limits in sleep. On two
 * cores, memcached got 55 trials a second from 2 at once, 90 from 4 and 70 from 8.
 */
static const double BUSYNESS_OF_SERVICES = 0.5;
static const double LIMITS_LAST = 0.5;
/* New servers vary the address layout and the hash seeds, for a small share of the time. */
static const double SERVER_LIFE_IN_STARTS = 40, SEEDED_LIFE_IN_STARTS = 4, LEAST_SERVER_LIFE = 0.03;
/*
 * All trials of a late server share whatever seed it drew. So most of the time goes to trials with
 * a start of their own: at once if a draw was seen, and otherwise, for seeds from a clock or the
 * processor, once the search has lasted for as many starts as a quick bug takes to find.
 */
static const double OWN_START_SHARE = 2.0 / 3, HEAD_START_IN_STARTS = 150;

bool runner_is_long(const struct runner *runner)
{
    return runner->concurrent_seconds > LONG_TRIAL;
}

void runner_step_back(struct runner *runner, enum launch unsafe)
{
    if (unsafe != LAUNCH_FRESH && runner->launch >= unsafe)
        runner->launch = unsafe - 1;
    runner->likeness.mismatches = 0;
}

enum launch pace_next_server(const struct runner *runner)
{
    bool seeded = runner->facts & FACT_DREW_SEED;
    double head_start = seeded ? 0 : HEAD_START_IN_STARTS * runner->start_seconds * runner->jobs;
    bool behind =
        runner->start_seconds &&
        runner->own_start_seconds < OWN_START_SHARE * (runner->spent_seconds - head_start);
    return behind && runner->launch == LAUNCH_LATE_FORK ? LAUNCH_EARLY_FORK : runner->launch;
}

double pace_server_life(const struct runner *runner, enum launch launch, double start_seconds)
{
    if (launch == LAUNCH_LATE_FORK && (runner->facts & FACT_DREW_SEED))
        return SEEDED_LIFE_IN_STARTS * start_seconds;
    return fmax(LEAST_SERVER_LIFE, SERVER_LIFE_IN_STARTS * start_seconds);
}

static void limit_room(struct runner *runner, double fitting, const char *why)
{
    if (fitting >= runner->room)
        return;
    runner->room = (int)fmax(1, fitting);
    if (runner->room < runner->cell->jobs)
        runner_note(runner, "ran at most %d at a time: more would %s", runner->room, why);
}

/* A test that mostly sleeps leaves room for more trials than there are CPUs. */
double pace_busyness(double idle_seconds, double seconds)
{
    return fmax(LEAST_BUSYNESS, 1 - idle_seconds / fmax(seconds, LEAST_MEASURABLE));
}

/* It takes a dozen files to read, and a suite asks after each test. */
static double usable_memory(void)
{
    static double bytes, read_at = -INFINITY;
    if (clock_seconds() - read_at > LIMITS_LAST) {
        bytes = (double)topology_usable_memory();
        read_at = clock_seconds();
    }
    return bytes;
}

static void choose_room(struct runner *runner, const struct outcome *first)
{
    const struct reply *alone = &first->reply;
    double busy = pace_busyness(alone->idle_seconds, alone->seconds);
    if (first->services)
        busy = fmin(busy, BUSYNESS_OF_SERVICES);
    /* Copies of a long one that keeps several busy would only delay the first failure. */
    if (alone->seconds > LONG_TRIAL)
        busy = fmax(busy, alone->cpu_seconds / alone->seconds);
    double cpus = topology_usable_cpus(runner->topology);
    runner->room = runner->cell->jobs ?: (int)fmax(1, fmin(round(cpus / busy), CELL_MAX_JOBS));
    /* Each worker also keeps a server, and a trial's heap may grow under quarantine. */
    limit_room(runner, usable_memory() / (2.0 * (double)alone->peak_bytes + 1),
               "not fit in memory");
    /* Threads that are held at their start are all alive at once. */
    double tasks = first->log.thread_count + TASKS_OF_A_WORKER;
    limit_room(runner, topology_free_tasks(tasks * runner->room) / tasks,
               "pass the limit on processes");
}

static bool copies_collide(const struct runner *runner)
{
    const struct cell *cell = runner->cell;
    const struct names *names = &runner->names;
    bool seen_to = cell->reset || runner->collides || names->fixed || names->undecided;
    return cell->serial || cell->locks || (seen_to && !cell->jobs);
}

static int jobs_within(const struct runner *runner, double share)
{
    return copies_collide(runner) ? 1 : (int)fmax(1, floor(share * runner->room + 1e-6));
}

double runner_load_within(const struct runner *runner, double share)
{
    return (double)jobs_within(runner, share) / runner->room;
}

static void choose_jobs(struct runner *runner)
{
    runner->jobs = jobs_within(runner, runner->share ?: 1);
    if (runner->names.fixed && copies_collide(runner) && runner->room > 1 && !runner->cell->reset)
        runner_note(runner, "ran one trial at a time: it uses a fixed file or port");
}

void runner_set_share(struct runner *runner, double share)
{
    runner->share = share;
    choose_jobs(runner);
}

void runner_note_collision(struct runner *runner)
{
    runner->collides = true;
    choose_jobs(runner);
    runner_note(runner, "ran one trial at a time: it fails only beside copies of itself");
}

/* Times, pids and addresses differ from run to run, so only the other letters are counted. */
static uint64_t output_likeness(const char *output)
{
    uint64_t letters = 0;
    for (; *output; output++)
        letters += isalpha((unsigned char)*output) && !isxdigit((unsigned char)*output);
    return letters;
}

static void learn_from_fresh(struct runner *runner, const struct outcome *outcome, uint64_t output)
{
    struct likeness *likeness = &runner->likeness;
    uint64_t threads = arrlenu(outcome->log.threads);
    if (likeness->fresh_trials++) {
        likeness->threads_vary |= threads != likeness->threads;
        likeness->output_varies |= output != likeness->output;
    }
    likeness->wants_fresh &= likeness->fresh_trials < FRESH_WITNESSES;
    likeness->threads = threads;
    likeness->output = output;
    double weight = 1 / fmin((double)likeness->fresh_trials, 4);
    runner->usual_seconds += weight * (outcome->reply.seconds - runner->usual_seconds);
    runner->concurrent_seconds +=
        weight * (outcome_concurrent_seconds(outcome) - runner->concurrent_seconds);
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
         outcome_concurrent_seconds(outcome) < runner->concurrent_seconds / 10);
    if (outcome->server_trials > 1 && likeness->fresh_trials) {
        likeness->mismatches = differs ? likeness->mismatches + 1 : 0;
        likeness->matched |= !differs;
    }
    /* A pool starts as many threads as its timing calls for, so fresh trials may differ too. */
    bool suspect = likeness->mismatches >= (likeness->matched ? LATE_MISMATCHES : MISMATCHES);
    likeness->wants_fresh = suspect && likeness->fresh_trials < FRESH_WITNESSES;
    if (suspect && !likeness->wants_fresh && outcome->reply.launch == runner->launch)
        runner_step_back(runner, LAUNCH_LATE_FORK);
}

void pace_learn(struct runner *runner, enum launch asked, const char *printed,
                const struct outcome *outcome)
{
    const struct reply *reply = &outcome->reply;
    runner->facts |= outcome->log.facts;
    runner->spent_seconds += reply->seconds + reply->server_seconds;
    if (reply->launch != LAUNCH_LATE_FORK)
        runner->own_start_seconds += reply->seconds + reply->server_seconds;
    else if (reply->server_seconds)
        runner->start_seconds = reply->server_seconds;
    bool passed = outcome_passed(outcome);
    runner->bears_poison |= passed && outcome->trial.plan.poison && !outcome->kept_freed;
    if (passed && reply->launch != asked)
        runner_step_back(runner, asked);
    /* Sanitizers keep threads and mappings of their own, and start in a moment anyway. */
    if ((runner->facts & FACT_SANITIZER) || !(runner->facts & FACT_LOADED))
        runner->launch = LAUNCH_FRESH;
    if (runner->finished == 1) {
        choose_room(runner, outcome);
        /* Forking would save a long test nothing, and its failures would need confirming. */
        if (reply->seconds > LONG_TRIAL && (outcome->log.facts & FACT_THREADS) &&
            outcome_concurrent_seconds(outcome) > reply->seconds * (1 - NEGLIGIBLE_START))
            runner->launch = LAUNCH_FRESH;
        if (reply->ending != ENDED_TIMED_OUT && reply->ending != ENDED_CANCELLED) {
            runner->usual_seconds = reply->seconds;
            runner->concurrent_seconds = outcome_concurrent_seconds(outcome);
        }
    }
    if (outcome->accompanied && (outcome->log.facts & FACT_OUT_OF_TASKS))
        limit_room(runner, runner->room / 2.0, "pass the limit on processes");
    choose_jobs(runner);
    if (!runner->knows_length && passed)
        runner->usual_seconds = fmax(runner->usual_seconds, reply->seconds);
    runner->knows_length |= passed || reply->ending == ENDED_TIMED_OUT;
    if (passed && outcome_is_plain(outcome)) {
        uint64_t output = output_likeness(printed);
        if (reply->launch == LAUNCH_FRESH)
            learn_from_fresh(runner, outcome, output);
        else if (reply->launch == LAUNCH_LATE_FORK)
            compare_with_fresh(runner, outcome, output);
    }
}
