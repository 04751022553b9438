/* What trials teach about running more of them: how long they take, and how many fit at once. */
#include "harness/trial/judging.h"

#include "harness/common/clock.h"
#include "harness/common/memory.h"
#include "harness/supervise/topology.h"

#include <math.h>

enum { TASKS_OF_A_WORKER = 2 }; /* its guardian and its server */
enum { TRIALS_IN_USUAL = 4 };   /* the usual length is a mean of about so many */
static const double LEAST_MEASURABLE = 0.01, LONG_TRIAL = 0.2;
static const double LEAST_BUSYNESS = 0.25; /* sleepers may all wake at once */
/*
 * A server's timers keep its trial from going quiet, so pauses run to their limits in sleep. On two
 * cores, memcached got 55 trials a second from 2 at once, 90 from 4 and 70 from 8.
 */
static const double BUSYNESS_OF_SERVICES = 0.5;
static const double LIMITS_LAST = 0.5;

bool runner_is_long(const struct runner *runner)
{
    return runner->concurrent_seconds > LONG_TRIAL;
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
double room_busyness(double idle_seconds, double seconds)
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
    double busy = room_busyness(alone->idle_seconds, alone->seconds);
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

static void learn_length(struct runner *runner, const struct outcome *outcome)
{
    const struct reply *reply = &outcome->reply;
    bool passed = outcome_passed(outcome);
    if (runner->finished == 1 && reply->ending != ENDED_TIMED_OUT &&
        reply->ending != ENDED_CANCELLED) {
        runner->usual_seconds = reply->seconds;
        runner->concurrent_seconds = outcome_concurrent_seconds(outcome);
    }
    if (!runner->knows_length && passed)
        runner->usual_seconds = fmax(runner->usual_seconds, reply->seconds);
    runner->knows_length |= passed || reply->ending == ENDED_TIMED_OUT;
    if (!passed || !outcome_is_plain(outcome) || reply->launch != LAUNCH_FRESH)
        return;
    double weight = 1 / fmin((double)++runner->timed_trials, TRIALS_IN_USUAL);
    runner->usual_seconds += weight * (reply->seconds - runner->usual_seconds);
    runner->concurrent_seconds +=
        weight * (outcome_concurrent_seconds(outcome) - runner->concurrent_seconds);
}

void room_learn(struct runner *runner, const struct outcome *outcome)
{
    if (runner->finished == 1)
        choose_room(runner, outcome);
    if (outcome->accompanied && (outcome->log.facts & FACT_OUT_OF_TASKS))
        limit_room(runner, runner->room / 2.0, "pass the limit on processes");
    choose_jobs(runner);
    learn_length(runner, outcome);
}
