/*
 * Traced trials, from which the other strategies learn where to aim. Threads run one after the
 * other, in a different order each time, since the first to arrive often runs other code.
 */
#include "harness/search/knowledge.h"

#include <math.h>

enum { FIRST_SURVEYS = 2, MOST_URGENT_SURVEYS = 8 };

/* What it takes the driver to learn from one event, and any trial to be forked. */
static const double EVENT_SECONDS = 1e-6, FORK_SECONDS = 3e-4;

static double share(const struct search *search)
{
    if (search->surveys_started < search->surveys_wanted || !search->surveys_started)
        return 1e12;
    return search->surveys_started == search->surveys_done ? 0.08 : 0;
}

static void order_starts(struct search *search, struct plan *plan, struct pause like, long number)
{
    struct moment start = {program_site_of_life(search->program, SITE_THREAD_START), 1, false};
    if (number % 2 && number < MOST_URGENT_SURVEYS) {
        /* Only the first thread's name is sure to exist before any survey has ended. */
        pause_add(plan, like, start, WHO_ALL_BUT, &(struct thread_name){"1"});
        pause_add(plan, like, start, WHO_THREAD, &(struct thread_name){"1"});
        return;
    }
    if (number >= MOST_URGENT_SURVEYS) {
        start.visit = EVERY_VISIT;
        plan->shuffle = SHUFFLE_BY_VISIT;
        plan->seed = (uint32_t)random_next(&search->random);
    }
    pause_add(plan, like, start, WHO_ALL_BUT, NULL);
}

static void propose(struct search *search, struct trial *trial)
{
    long number = search->surveys_started++;
    /* A long test gets one survey, with its threads side by side, before the search starts. */
    if (!number)
        search->surveys_wanted = search->pace.is_long ? 1 : FIRST_SURVEYS;
    /* Later surveys follow other plans, to see the code that only a lost race runs. */
    long kind = number < search->surveys_wanted ? 0 : (long)random_below(&search->random, 4);
    if (kind == 1 && arrlen(search->conflicts))
        shuffle_strategy.propose(search, trial);
    struct pause like = pause_like(search);
    like.patient = false;
    like.limit_us *= 4; /* tracing is slow */
    bool in_turn = number < search->surveys_wanted ? !search->pace.is_long : kind != 2;
    if (in_turn && !arrlen(trial->plan.pauses))
        order_starts(search, &trial->plan, like, number);
    /* Threads that nobody joins must get to show what they do. */
    pause_add(&trial->plan, like,
              (struct moment){program_site_of_life(search->program, SITE_EXIT), 1, false},
              WHO_ALL_BUT, NULL);
    trial->pause_budget = 0;
    trial->plan.poison = number % 3 != 2;
    if (number == 2 * MOST_URGENT_SURVEYS)
        watching_forget_pages(search);
    search_trace(search, trial);
    if (number >= MOST_URGENT_SURVEYS && number % 4)
        trial->watched = search->watched; /* entries cost a copy of every page of code */
}

void trace_note_cost(struct search *search, const struct outcome *outcome)
{
    double cost = outcome_slowdown(outcome, search->pace.concurrent_seconds) +
                  (double)arrlen(outcome->log.events) * EVENT_SECONDS;
    search->tracing_seconds = (cost + (search->tracing_seconds ?: cost)) / 2;
}

void trace_if_cheap(struct search *search, struct trial *trial)
{
    double cost = search->tracing_seconds;
    double chance = fmin(1, pow((search->pace.concurrent_seconds + FORK_SECONDS) / cost, 2)) / 2;
    bool learning = search->pace.is_long && search->learning;
    if (!search->instructions || !(learning || random_chance(&search->random, chance)))
        return;
    search_trace(search, trial);
    if (!search->pace.is_long)
        trial->watched = search->watched;
    EACH (pause, trial->plan.pauses)
        pause->limit_us += (uint32_t)(cost * 1e6);
}

static void learn(struct search *search, const struct outcome *outcome)
{
    (void)outcome;
    search->surveys_done++;
    /* A long test with something to aim at goes on learning in the trials that aim. */
    if (search->learning && search->surveys_started < MOST_URGENT_SURVEYS &&
        !(search->pace.is_long && arrlen(search->conflicts)))
        search->surveys_wanted =
            search->surveys_started + (search->pace.is_long ? 1 : FIRST_SURVEYS);
}

const struct strategy survey_strategy = {share, propose, learn};
