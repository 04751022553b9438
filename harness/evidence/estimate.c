#include "harness/evidence/estimate.h"

#include "harness/common/memory.h"

enum { MOST_OTHERS = 8 };

enum match outcome_shows(struct outcome *outcome, const struct sought *sought)
{
    enum match best = MATCH_NONE;
    EACH (failure, outcome->failures) {
        enum match match = sought ? sought_match(sought, failure) : MATCH_SAME;
        if (match > best) {
            struct identity first = outcome->failures[0];
            outcome->failures[0] = *failure;
            *failure = first;
            best = match;
        }
    }
    return best;
}

static bool wants_more(const struct trial_source *source, const struct question *question,
                       struct tally tally, long started)
{
    return started < question->trials &&
           (!question->failures || tally.failed < question->failures) &&
           (!question->passes || tally.trials - tally.failed < question->passes) &&
           (!question->futile || tally.failed || tally.trials < question->futile) &&
           (started < (question->least ?: 1) || !question->deadline ||
            source->now(source->context) < question->deadline);
}

static struct trial next_trial(const struct trial_source *source, const struct question *question,
                               long started)
{
    struct trial trial = !question->plan || (question->mixed && started % 2)
                             ? source->propose(source->context)
                             : (struct trial){.plan = plan_copy(question->plan)};
    trial.fresh |= question->fresh;
    trial.timeout = question->timeout;
    trial.stands_after = question->stands_after;
    if (question->traced)
        source->trace(source->context, &trial);
    return trial;
}

static bool is_new_among(const struct outcome *others, const struct outcome *outcome)
{
    EACH (other, others)
        if (identity_key(other->failures) == identity_key(outcome->failures))
            return false;
    return arrlen(others) < MOST_OTHERS;
}

/* Takes over the outcome, and returns whether it is the failure that is asked about. */
static bool take(const struct question *question, struct outcome *outcome)
{
    enum match match = outcome_shows(outcome, question->sought);
    bool failed =
        match == MATCH_SAME || (match && (!question->takes_stand_in ||
                                          question->takes_stand_in(outcome, question->context)));
    for (int i = 0; question->fired && i < arrlen(outcome->trial.plan.pauses); i++)
        question->fired[i] += log_fired(&outcome->log, i);
    if (failed && question->example && !question->example->kind)
        *question->example = *outcome;
    else if (!failed && outcome->failures && question->others &&
             is_new_among(*question->others, outcome))
        arrput(*question->others, *outcome);
    else
        outcome_release(outcome);
    return failed;
}

struct tally estimate(const struct trial_source *source, const struct question *question)
{
    struct tally tally = {0};
    struct outcome outcome;
    for (long started = 0, running = 0;; running--) {
        for (; running < source->width(source->context) &&
               (!question->jobs || running < question->jobs) &&
               wants_more(source, question, tally, started);
             running++)
            source->start(source->context, next_trial(source, question, started++));
        if (!source->next(source->context, &outcome))
            return tally;
        tally.trials += !outcome.spoiled && !outcome.trouble;
        tally.failed += take(question, &outcome);
    }
}
