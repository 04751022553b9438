/*
 * Traced trials, from which the other strategies learn where to aim. Threads run one after the
 * other, in a different order each time, since the first to arrive often runs other code.
 */
#include "harness/search/knowledge.h"

#include <math.h>

enum { FEW_EVENTS = 5000, FIRST_SURVEYS = 2, MOST_URGENT_SURVEYS = 8, DEEP_HITS = 2500 };
enum { BRIEF_HITS = 1 };

static const double EVENT_SECONDS = 4e-6, PROBE_SECONDS = 5e-7, FORK_SECONDS = 3e-4;

static double share(const struct search *search)
{
    if (search->surveys_started < search->surveys_wanted || !search->surveys_started)
        return 1e12;
    return search->surveys_started == search->surveys_done ? 0.08 : 0;
}

static void order_starts(struct search *search, struct plan *plan, struct pause like, long number)
{
    struct moment start = {site_of_life(search, SITE_THREAD_START), 1, false};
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
        search->surveys_wanted = runner_is_long(search->runner) ? 1 : FIRST_SURVEYS;
    /* Later surveys follow other plans, to see the code that only a lost race runs. */
    long kind = number < search->surveys_wanted ? 0 : (long)random_below(&search->random, 4);
    if (kind == 1 && arrlen(search->conflicts))
        shuffle_strategy.propose(search, trial);
    struct pause like = pause_like(search);
    like.patient = false;
    like.limit_us *= 4; /* tracing is slow */
    bool in_turn = number < search->surveys_wanted ? !runner_is_long(search->runner) : kind != 2;
    if (in_turn && !arrlen(trial->plan.pauses))
        order_starts(search, &trial->plan, like, number);
    /* Threads that nobody joins must get to show what they do. */
    pause_add(&trial->plan, like, (struct moment){site_of_life(search, SITE_EXIT), 1, false},
              WHO_ALL_BUT, NULL);
    trial->pause_budget = 0;
    trial->plan.poison = number % 3 != 2;
    if (number == 2 * MOST_URGENT_SURVEYS)
        watching_forget_pages(search);
    search_trace(search, trial);
    /* In a large program, one of each pair is brief, so that aiming at cold code starts early. */
    if (search->watched_count > FEW_EVENTS && number < search->surveys_wanted && number % 2 == 0 &&
        !runner_is_long(search->runner))
        trial->hits = BRIEF_HITS;
    else if (search->deep_survey_due || (search->probes_ran_out && number % 4 == 1))
        trial->hits = (uint16_t)(trial->hits * (DEEP_HITS / 48));
    search->deep_survey_due = false;
    if (number >= MOST_URGENT_SURVEYS && number % 4 && search->instructions)
        trial->watched = search->watched; /* entries cost a copy of every page of code */
}

void trace_if_cheap(struct search *search, struct trial *trial)
{
    double cost = (double)search->survey_events * EVENT_SECONDS +
                  (double)search->watched_count * PROBE_SECONDS;
    double chance = fmin(1, pow((search->runner->concurrent_seconds + FORK_SECONDS) / cost, 2)) / 2;
    bool learning = runner_is_long(search->runner) && search->learning;
    if (!search->instructions || !(learning || random_chance(&search->random, chance)))
        return;
    search_trace(search, trial);
    if (!runner_is_long(search->runner))
        trial->watched = search->watched;
    EACH (pause, trial->plan.pauses)
        pause->limit_us += (uint32_t)(cost * 1e6);
}

static void learn(struct search *search, const struct outcome *outcome)
{
    search->surveys_done++;
    search->survey_events =
        outcome->trial.hits <= DEEP_HITS / 50 ? arrlen(outcome->log.events) : search->survey_events;
    /* In a small program, one more survey can afford to follow the loops to their ends. */
    if (!search->probes_ran_out && (outcome->log.facts & FACT_PROBE_SPENT) && !search->learning) {
        search->probes_ran_out = search->deep_survey_due = true;
        if (search->survey_events < FEW_EVENTS && !runner_is_long(search->runner))
            search->surveys_wanted = search->surveys_started + 1;
    }
    /* A long test with something to aim at goes on learning in the trials that aim. */
    if (search->learning && search->surveys_started < MOST_URGENT_SURVEYS &&
        !(runner_is_long(search->runner) && arrlen(search->conflicts)))
        search->surveys_wanted =
            search->surveys_started + (runner_is_long(search->runner) ? 1 : FIRST_SURVEYS);
}

const struct strategy survey_strategy = {share, propose, learn};
