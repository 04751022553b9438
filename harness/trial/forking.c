/* How trials are launched: fresh, or forked early or late. Only this file decides it. */
#include "harness/trial/judging.h"

#include "harness/common/memory.h"

#include <ctype.h>
#include <math.h>

enum { MISMATCHES = 2, LATE_MISMATCHES = 12, FRESH_WITNESSES = 4 };
static const double NEGLIGIBLE_START = 0.02;
/* New servers vary the address layout and the hash seeds, for a small share of the time. */
static const double SERVER_LIFE_IN_STARTS = 40, SEEDED_LIFE_IN_STARTS = 4, LEAST_SERVER_LIFE = 0.03;
/*
 * All trials of a late server share whatever seed it drew. So most of the time goes to trials with
 * a start of their own: at once if a draw was seen, and otherwise, for seeds from a clock or the
 * processor, once the search has lasted for as many starts as a quick bug takes to find.
 */
static const double OWN_START_SHARE = 2.0 / 3, HEAD_START_IN_STARTS = 150;

void forking_begin(struct runner *runner)
{
    /* A late server has read what a reset is about to change. */
    runner->launch = runner->cell->reset ? LAUNCH_EARLY_FORK : LAUNCH_LATE_FORK;
}

bool runner_forks(const struct runner *runner)
{
    return runner->launch != LAUNCH_FRESH;
}

bool runner_wants_fresh_trial(const struct runner *runner)
{
    return runner->yardstick.wants_fresh;
}

void runner_step_back(struct runner *runner, enum launch unsafe)
{
    if (unsafe != LAUNCH_FRESH && runner->launch >= unsafe)
        runner->launch = unsafe - 1;
    runner->yardstick.mismatches = 0;
}

enum launch forking_next_server(const struct runner *runner)
{
    bool seeded = runner->facts & FACT_DREW_SEED;
    double head_start = seeded ? 0 : HEAD_START_IN_STARTS * runner->start_seconds * runner->jobs;
    bool behind =
        runner->start_seconds &&
        runner->own_start_seconds < OWN_START_SHARE * (runner->spent_seconds - head_start);
    return behind && runner->launch == LAUNCH_LATE_FORK ? LAUNCH_EARLY_FORK : runner->launch;
}

double forking_server_life(const struct runner *runner, enum launch launch, double start_seconds)
{
    if (launch == LAUNCH_LATE_FORK && (runner->facts & FACT_DREW_SEED))
        return SEEDED_LIFE_IN_STARTS * start_seconds;
    return fmax(LEAST_SERVER_LIFE, SERVER_LIFE_IN_STARTS * start_seconds);
}

/* Times, pids and addresses differ from run to run, so only the other letters are counted. */
static uint64_t count_letters(const char *output)
{
    uint64_t letters = 0;
    for (; *output; output++)
        letters += isalpha((unsigned char)*output) && !isxdigit((unsigned char)*output);
    return letters;
}

static void learn_from_fresh(struct runner *runner, const struct outcome *outcome, uint64_t output)
{
    struct yardstick *yardstick = &runner->yardstick;
    uint64_t threads = arrlenu(outcome->log.threads);
    if (yardstick->fresh_trials++) {
        yardstick->threads_vary |= threads != yardstick->threads;
        yardstick->output_varies |= output != yardstick->output;
    }
    yardstick->wants_fresh &= yardstick->fresh_trials < FRESH_WITNESSES;
    yardstick->threads = threads;
    yardstick->output = output;
}

/* A forked trial that finds its work already done passes, so only a comparison can show it. */
static void compare_with_fresh(struct runner *runner, const struct outcome *outcome,
                               uint64_t output)
{
    struct yardstick *yardstick = &runner->yardstick;
    bool differs =
        (!yardstick->threads_vary && arrlenu(outcome->log.threads) != yardstick->threads) ||
        (!yardstick->output_varies && output != yardstick->output) ||
        (runner->concurrent_seconds > 0.02 &&
         outcome_concurrent_seconds(outcome) < runner->concurrent_seconds / 10);
    if (outcome->server_trials > 1 && yardstick->fresh_trials) {
        yardstick->mismatches = differs ? yardstick->mismatches + 1 : 0;
        yardstick->matched |= !differs;
    }
    /* A pool starts as many threads as its timing calls for, so fresh trials may differ too. */
    bool suspect = yardstick->mismatches >= (yardstick->matched ? LATE_MISMATCHES : MISMATCHES);
    yardstick->wants_fresh = suspect && yardstick->fresh_trials < FRESH_WITNESSES;
    if (suspect && !yardstick->wants_fresh && outcome->reply.launch == runner->launch)
        runner_step_back(runner, LAUNCH_LATE_FORK);
}

void forking_learn(struct runner *runner, enum launch asked, const char *printed,
                   const struct outcome *outcome)
{
    const struct reply *reply = &outcome->reply;
    runner->spent_seconds += reply->seconds + reply->server_seconds;
    if (reply->launch != LAUNCH_LATE_FORK)
        runner->own_start_seconds += reply->seconds + reply->server_seconds;
    else if (reply->server_seconds)
        runner->start_seconds = reply->server_seconds;
    bool passed = outcome_passed(outcome);
    if (passed && reply->launch != asked)
        runner_step_back(runner, asked);
    /* Sanitizers keep threads and mappings of their own, and start in a moment anyway. */
    if ((runner->facts & FACT_SANITIZER) || !(runner->facts & FACT_LOADED))
        runner->launch = LAUNCH_FRESH;
    /* Forking would save a long test nothing, and its failures would need confirming. */
    if (runner->finished == 1 && runner_is_long(runner) && (outcome->log.facts & FACT_THREADS) &&
        outcome_concurrent_seconds(outcome) > reply->seconds * (1 - NEGLIGIBLE_START))
        runner->launch = LAUNCH_FRESH;
    if (passed && outcome_is_plain(outcome)) {
        uint64_t output = count_letters(printed);
        if (reply->launch == LAUNCH_FRESH)
            learn_from_fresh(runner, outcome, output);
        else if (reply->launch == LAUNCH_LATE_FORK)
            compare_with_fresh(runner, outcome, output);
    }
}
