/* Plain runs, so that jostle never does worse than a loop. */
#include "harness/search/knowledge.h"

#include "harness/common/clock.h"

enum { ALONE_EVERY = 16, FRESH_EVERY = 24 };
static const double ALONE_SECONDS = 4e-3;

static double share(const struct search *search)
{
    /* Races that need truly parallel threads need idle cores, and so other trials must wait. */
    return clock_seconds() < search->alone_until ? 1e9 : 0.12;
}

static void propose(struct search *search, struct trial *trial)
{
    const struct runner *runner = search->runner;
    bool perturbing = runner->cell->perturb != PERTURB_NONE;
    long number = ++search->undisturbed_trials;
    /* Fresh processes are the yardstick for forked ones, and may take a twentieth of the time. */
    trial->fresh = number % FRESH_EVERY == 0 &&
                   search->fresh_seconds * 20 < search->undisturbed_seconds - runner->usual_seconds;
    trial->plan.poison = perturbing && number % 2 && !trial->fresh;
    if (perturbing && (runner->facts & FACT_THREADS) && number % ALONE_EVERY == 0 &&
        runner->concurrent_seconds < 0.1)
        search->alone_until = clock_seconds() + ALONE_SECONDS + runner->concurrent_seconds;
}

static void learn(struct search *search, const struct outcome *outcome)
{
    search->undisturbed_seconds += outcome->reply.seconds;
    if (outcome->trial.fresh)
        search->fresh_seconds += outcome->reply.seconds;
}

const struct strategy undisturbed_strategy = {share, propose, learn};
