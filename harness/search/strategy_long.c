/* Pauses that may take the whole budget, to outlast a sleep or a timeout that hides a race. */
#include "harness/search/knowledge.h"

static const double SHARE = 0.15;

/* If every pause so far ended with nothing left to run, a longer one would change nothing. */
static double share(const struct search *search)
{
    double spent = search->patient.seconds + search->impatient.seconds;
    bool matters = search->limits_matter || search->sleepers_matter;
    /* The first of these could hold up a worker for longer than most searches take. */
    return matters && arrlen(search->seen) && spent > search->pace.pause_budget ? SHARE : 0;
}

static void propose(struct search *search, struct trial *trial)
{
    double budget = search->pace.pause_budget;
    struct pause like = {
        .patient = true, .until = UNTIL_QUIET, .limit_us = (uint32_t)(budget * 1e6)};
    /* Whatever a time limit waits for, a thread that never gets going runs it out. */
    if (!search->long_trials++) {
        pause_add(
            &trial->plan, like,
            (struct moment){program_site_of_life(search->program, SITE_THREAD_START), 1, false},
            WHO_ALL_BUT, NULL);
    } else if (arrlen(search->conflicts) && random_chance(&search->random, 0.7)) {
        aim(search, trial, like);
    } else {
        guess(search, trial, like);
    }
    proposal_of(search, trial)->advance += budget / 2;
}

const struct strategy long_strategy = {share, propose, aims_learn};
