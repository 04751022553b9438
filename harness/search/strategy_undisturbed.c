/* Plain runs, so that jostle never does worse than a loop. */
#include "harness/search/knowledge.h"

#include <math.h>

enum { ALONE_EVERY = 16, LONE_TRIALS = 4, FRESH_EVERY = 24 };
/* The median small bug takes 8 trials, so a slower test gets as many before it is held to a loop.
 */
static const double HEAD_START_IN_RUNS = 8;
static const double HEAD_START = 0.25, EASY_SECONDS = 0.8;

/*
 * A bug that a loop finds within a second should not take us much longer. So once a search has
 * gone on for a moment, these catch up with the number of runs that a loop would have made.
 */
static bool is_behind_a_loop(const struct search *search)
{
    double head_start = fmax(HEAD_START, HEAD_START_IN_RUNS * search->pace.usual_seconds);
    double seconds = fmin(search->seconds - head_start, EASY_SECONDS);
    return search->pace.forks && search->undisturbed_seconds < EASY_SECONDS &&
           (double)search->undisturbed_trials * search->pace.usual_seconds <
               seconds * search->pace.jobs;
}

static double share(const struct search *search)
{
    /* Races that need truly parallel threads need idle cores, and so other trials must wait. */
    return search->lone_trials_wanted ? 1e9 : is_behind_a_loop(search) ? 1.5 : 0.12;
}

static void propose(struct search *search, struct trial *trial)
{
    bool perturbing = search->cell->perturb != PERTURB_NONE;
    long number = ++search->undisturbed_trials;
    /* Fresh processes are the yardstick for forked ones, and may take a twentieth of the time. */
    trial->fresh =
        search->pace.wants_fresh_trial ||
        (number % FRESH_EVERY == 0 &&
         search->fresh_seconds * 20 < search->undisturbed_seconds - search->pace.usual_seconds);
    trial->plan.poison = perturbing && number % 2 && !trial->fresh;
    search->lone_trials_wanted -= search->lone_trials_wanted > 0;
    if (perturbing && search->pace.has_threads && number % ALONE_EVERY == 0 &&
        search->pace.concurrent_seconds < 0.1)
        search->lone_trials_wanted = LONE_TRIALS;
}

static void learn(struct search *search, const struct outcome *outcome)
{
    search->undisturbed_seconds += outcome->reply.seconds;
    if (outcome->trial.fresh)
        search->fresh_seconds += outcome->reply.seconds;
}

const struct strategy undisturbed_strategy = {share, propose, learn};
