/* Judging a plan by how often it brings the failure back. */
#include "harness/engine/shrinker.h"

#include "harness/common/clock.h"
#include "harness/common/memory.h"

#include <math.h>

enum { FUTILE_PASSES = 12 };
static const double CHEAP_START = 0.015; /* below this, every trial may as well be fresh */

bool shrinker_has_time(const struct shrinker *shrinker)
{
    return clock_seconds() < shrinker->deadline && !runner_interrupted(&shrinker->session->runner);
}

void shrinker_allow(struct shrinker *shrinker, double budgets)
{
    shrinker->deadline = fmax(shrinker->deadline,
                              fmin(clock_seconds() + budgets * shrinker->budget, shrinker->latest));
}

/* Where the output names no test, how many threads were started tells a suite's cases apart. */
bool shrinker_is_in_same_case(const struct outcome *outcome, void *context)
{
    const struct shrinker *shrinker = context;
    return outcome->failures->test || !search_has_phases(shrinker->session->search) ||
           arrlen(outcome->log.threads) == arrlen(shrinker->original->log.threads);
}

struct question shrinker_question(struct shrinker *shrinker, const struct plan *plan,
                                  struct outcome *example)
{
    const struct runner *runner = &shrinker->session->runner;
    return (struct question){
        .plan = plan,
        .fresh = plan && runner->usual_seconds - runner->concurrent_seconds < CHEAP_START,
        .trials = shrinker->sample,
        .deadline = shrinker->deadline,
        .timeout = session_short_timeout(shrinker->session, shrinker->original),
        .example = example,
        .sought = plan && !plan_length(plan) ? &shrinker->exact : &shrinker->lenient,
        .takes_stand_in = shrinker_is_in_same_case,
        .context = shrinker,
    };
}

bool shrinker_try(struct shrinker *shrinker, struct plan plan, double needed)
{
    struct outcome example = {0};
    struct tally tally = {0};
    long fired[PLAN_MAX_PAUSES] = {0}, length = arrlen(plan.pauses);
    struct question question = shrinker_question(shrinker, &plan, &example);
    question.fired = fired;
    question.futile = FUTILE_PASSES;
    question.passes = 1 + (long)((1 - needed) * (double)shrinker->sample + 1e-9);
    if (shrinker_has_time(shrinker))
        tally = estimate(&shrinker->session->source, &question);
    /* A sample that the deadline cut short proves little, but more than none. */
    bool first_sign =
        !shrinker->rate && tally.trials < shrinker->sample && !shrinker_has_time(shrinker);
    double rate = (double)tally.failed / (double)(first_sign ? tally.trials + 1 : shrinker->sample);
    bool kept = tally.failed && rate >= needed - 1e-9;
    /* The probe of a pause that never fires can still slow a thread, but explains nothing. */
    const struct site *sites = shrinker->session->runner.program.sites;
    bool changed = false;
    for (int i = (int)length; kept && i--;) {
        if (fired[i])
            continue;
        int site = plan.pauses[i].site;
        changed |= i < length - 1 || site == NO_SITE || sites[site].kind != SITE_EXIT;
        plan_remove(&plan, i);
    }
    if (changed) {
        outcome_release(&example);
        return shrinker_try(shrinker, plan, needed);
    }
    plan_release(kept ? &shrinker->best : &plan);
    outcome_release(kept ? &shrinker->example : &example);
    if (kept) {
        shrinker->best = plan;
        shrinker->rate = rate;
        shrinker->example = example;
    }
    return kept;
}

/* No worse than the best so far, give or take the noise of a small sample. */
bool shrinker_try_smaller(struct shrinker *shrinker, struct plan plan)
{
    double before = shrinker->rate;
    bool kept = shrinker_try(shrinker, plan, before >= 1 ? 1 : fmax(before - 0.05, before * 0.8));
    shrinker->rate = fmax(shrinker->rate, before); /* or each step could lose a little more */
    return kept;
}
