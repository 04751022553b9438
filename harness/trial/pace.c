/* What trials teach about running more: how long they take, how many at once, and how launched. */
#include "harness/trial/judging.h"

#include "harness/common/memory.h"
#include "harness/supervise/topology.h"

#include <ctype.h>
#include <math.h>

enum { MOST_JOBS = 1024, MISMATCHES = 2, LATE_MISMATCHES = 12, FRESH_WITNESSES = 4 };
static const double LEAST_MEASURABLE = 0.01, LONG_TRIAL = 0.2, NEGLIGIBLE_START = 0.02;

bool runner_is_long(const struct runner *runner)
{
    return runner->concurrent_seconds > LONG_TRIAL;
}

static int choose_jobs(struct runner *runner, const struct reply *alone)
{
    double cpus = topology_usable_cpus(runner->topology), jobs = runner->wanted_jobs;
    /* A test that mostly sleeps leaves room for more copies than there are CPUs. */
    double busy = fmax(0.25, 1 - alone->idle_seconds / fmax(alone->seconds, LEAST_MEASURABLE));
    /* Copies of a long one that keeps several busy would only delay the first failure. */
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
    likeness->wants_fresh &= likeness->fresh_trials < FRESH_WITNESSES;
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
    if (outcome->server_trials > 1 && likeness->fresh_trials) {
        likeness->mismatches = differs ? likeness->mismatches + 1 : 0;
        likeness->matched |= !differs;
    }
    /* A pool starts as many threads as its timing calls for, so fresh trials may differ too. */
    bool suspect = likeness->mismatches >= (likeness->matched ? LATE_MISMATCHES : MISMATCHES);
    likeness->wants_fresh = suspect && likeness->fresh_trials < FRESH_WITNESSES;
    if (suspect && !likeness->wants_fresh && outcome->reply.launch == runner->launch)
        runner_step_back(runner);
}

void pace_learn(struct runner *runner, enum launch asked, const char *printed,
                const struct outcome *outcome)
{
    const struct reply *reply = &outcome->reply;
    runner->facts |= outcome->log.facts;
    bool passed = !outcome->kind && !outcome->spoiled && !outcome->trouble && !outcome->filtered;
    if (passed && asked == runner->launch && reply->launch != asked)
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
        uint64_t output = output_likeness(printed);
        if (reply->launch == LAUNCH_FRESH)
            learn_from_fresh(runner, outcome, output);
        else if (reply->launch == LAUNCH_LATE_FORK)
            compare_with_fresh(runner, outcome, output);
    }
}
