/*
 * The choice among strategies. No one of them wins everywhere, so each is due a share of the time,
 * and the one that is furthest behind proposes next.
 */
#include "harness/search/knowledge.h"

#include "harness/common/clock.h"

#include <math.h>

/* A trial's `strategy` is its place here, plus one. */
static const struct strategy *const strategies[] = {
    &survey_strategy, &aimed_strategy,       &shuffle_strategy, &blind_strategy,
    &starts_strategy, &undisturbed_strategy, &long_strategy,
};
_Static_assert(COUNT_OF(strategies) <= MOST_STRATEGIES, "one account for each strategy");

enum { MOST_TRIPPED = 8 };
/* What is preferred may have had no part in the failure. */
static const double PRESSING_SHARE = 0.7;

struct search *search_open(struct runner *runner, uint64_t seed)
{
    struct search *search = allocate(sizeof *search);
    *search = (struct search){.runner = runner,
                              .program = &runner->program,
                              .random = {hash_mix(seed, 0)},
                              .instructions = runner->cell->perturb != PERTURB_CALLS,
                              .learning = true,
                              .phases = 1,
                              .began = clock_seconds()};
    return search;
}

void search_close(struct search *search)
{
    watching_release(search);
    EACH (site, search->sites)
        arrfree(site->conflicts);
    arrfree(search->sites);
    arrfree(search->seen);
    arrfree(search->suspects);
    arrfree(search->threads);
    conflicts_release(search);
    free(search);
}

void search_rest(struct search *search)
{
    watching_rest(search);
}

void search_wake(struct search *search, double seconds_of_rest)
{
    search->began += seconds_of_rest;
    watching_wake(search);
}

int search_width(const struct search *search)
{
    /* A long trial that starts just before the first survey ends would hold its worker in vain. */
    bool survey_is_due = runner_is_long(search->runner) && search->surveys_started &&
                         !search->surveys_done && search->completed > 1;
    return survey_is_due || clock_seconds() < search->alone_until ? 1 : search->runner->jobs;
}

bool search_has_surveyed(const struct search *search)
{
    return search->surveys_done > 0;
}

bool search_has_aimed(const struct search *search)
{
    if (!runner_can_perturb(search->runner))
        return true;
    bool found_none = !search->conflicts && search->surveys_done >= search->surveys_wanted;
    return search->surveys_done && (search->aimed_trials || found_none);
}

bool search_has_phases(const struct search *search)
{
    return search->phases > 1;
}

bool search_is_learning(const struct search *search)
{
    return search->learning;
}

/* What a trial is charged until it ends, so that parallel workers do not all choose alike. */
static double advance(const struct search *search)
{
    return search->runner->usual_seconds;
}

struct trial search_next(struct search *search)
{
    bool can_perturb = runner_can_perturb(search->runner);
    search->pressing = random_chance(&search->random, PRESSING_SHARE);
    size_t chosen = 0;
    double earliest = INFINITY;
    for (size_t i = 0; i < COUNT_OF(strategies); i++) {
        if (!can_perturb && strategies[i] != &undisturbed_strategy)
            continue;
        const struct account *account = &search->accounts[i];
        /* What has found failures earns up to twice its share. */
        double share = strategies[i]->share(search) *
                       (1 + (double)account->failures / (double)(account->failures + 4));
        double due = share > 0 ? (account->seconds + advance(search)) / share : INFINITY;
        if (due < earliest) {
            earliest = due;
            chosen = i;
        }
    }
    struct trial trial = {.strategy = (int)chosen + 1, .advance = advance(search)};
    strategies[chosen]->propose(search, &trial);
    search->accounts[chosen].seconds += trial.advance;
    return trial;
}

/* A death at one of our traps means that the program blocks SIGTRAP out of our sight. */
static void avoid_probes_of(struct search *search, const struct trial *trial)
{
    EACH (pause, trial->plan.pauses)
        if (pause->site != NO_SITE && search->program->sites[pause->site].kind == SITE_INSTRUCTION)
            site_knowledge(search, pause->site)->banned = true;
    if (++search->tripped < MOST_TRIPPED && !(trial->orders & ORDER_TRACE))
        return;
    search->instructions = false;
    search->learning = search->watched_is_stale = true;
}

static void charge(struct account *account, const struct outcome *outcome, double advanced)
{
    account->seconds += outcome->reply.seconds - advanced;
    account->trials++;
    account->failures += outcome->kind != FAILURE_NONE;
}

void search_learn(struct search *search, const struct outcome *outcome)
{
    const struct trial *trial = &outcome->trial;
    if (outcome->tripped)
        avoid_probes_of(search, trial);
    if (!outcome->spoiled && !outcome->filtered && !outcome->skipped) {
        search->completed++;
        for (int i = 0; i < trial->aim_count; i++)
            search->conflicts[trial->aims[i].conflict].completed++;
    }
    watching_note_modules(search, &outcome->log);
    if ((trial->orders & ORDER_MODULES) && !search->surveys_started)
        watching_note_pages(search, &outcome->log);
    if ((trial->orders & ORDER_TRACE) && !outcome->spoiled) {
        watching_learn(search, outcome);
        trace_note_cost(search, outcome);
        analysis_learn(search, outcome);
    }
    if (!trial->strategy)
        return;
    charge(&search->accounts[trial->strategy - 1], outcome, trial->advance);
    const struct strategy *strategy = strategies[trial->strategy - 1];
    if (arrlen(trial->plan.pauses) && strategy != &survey_strategy && strategy != &long_strategy)
        charge(trial->plan.pauses[0].patient ? &search->patient : &search->impatient, outcome, 0);
    search->sleepers_matter |= (outcome->log.facts & FACT_SLEEPER_MISSED) != 0;
    search->limits_matter |= (outcome->log.facts & FACT_LIMIT_REACHED) != 0;
    if (strategy->learn)
        strategy->learn(search, outcome);
}
