/* What all strategies' plans have in common. */
#include "harness/search/knowledge.h"

#include <math.h>

/* Most pauses end on an event; the limit is for threads that spin, or tick, and so never stop. */
static const double LEAST_LIMIT = 2e-3, LIMIT_IN_RUNS = 1.5, LIMITS_IN_A_TRIAL = 4;
static const double POISONED_SHARE = 0.75;

/*
 * A thread that is asleep now may be the one to run into the window, so waiting for it is the
 * better bet. But where some thread always ticks, patience costs the whole limit every time.
 */
static bool choose_patience(const struct search *search)
{
    const struct account *patient = &search->patient, *impatient = &search->impatient;
    if (!search->limits_matter || patient->trials < 4)
        return true;
    return patient->seconds <= impatient->seconds;
}

struct pause pause_like(struct search *search)
{
    double limit =
        LEAST_LIMIT + LIMIT_IN_RUNS * search->pace.concurrent_seconds / sqrt(search->phases);
    return (struct pause){.patient = choose_patience(search),
                          .until = UNTIL_QUIET,
                          .limit_us = (uint32_t)(fmin(limit, search->pace.pause_budget) * 1e6)};
}

struct pause *pause_add(struct plan *plan, struct pause like, struct moment moment, enum who who,
                        const struct thread_name *thread)
{
    like.site = moment.site;
    like.visit = moment.visit;
    like.after = moment.after;
    like.who = (uint8_t)who;
    like.thread = thread ? *thread : (struct thread_name){0};
    arrput(plan->pauses, like);
    return &arrlast(plan->pauses);
}

void pauses_start_in_turn(struct search *search, struct plan *plan, struct pause like,
                          const struct thread_name *first)
{

    struct moment start = {program_site_of_life(search->program, SITE_THREAD_START), 1, false};
    like.patient = false; /* a creator that sleeps may be waiting for them */
    if (first)
        pause_add(plan, like, start, WHO_THREAD, first);
    pause_add(plan, like, start, WHO_ALL_BUT, first);
}

void pauses_finish(struct search *search, struct trial *trial, struct pause like)
{
    like.patient = false; /* or every thread that ticks in the background would delay every exit */
    pause_add(&trial->plan, like,
              (struct moment){program_site_of_life(search->program, SITE_EXIT), 1, true},
              WHO_ALL_BUT, NULL);
    trial->pause_budget = LIMITS_IN_A_TRIAL * sqrt(search->phases) * like.limit_us * 1e-6 + 0.02;
    /* A quarantine hides the bugs that need an address to be used again. */
    trial->plan.poison = random_chance(&search->random, POISONED_SHARE);
}

struct plan search_start_in_turn(struct search *search, const struct plan *plan,
                                 const struct thread_name *first)
{
    struct plan ordered = plan_without_pauses(plan);
    if (arrlen(plan->pauses) + 2 <= PLAN_MAX_PAUSES)
        pauses_start_in_turn(search, &ordered, pause_like(search), first);
    plan_append(&ordered, plan, 0, (int)arrlen(plan->pauses));
    return ordered;
}
