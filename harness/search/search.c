/*
 * The choice among strategies. No one of them wins everywhere, so each is due a share of the time,
 * and the one that is furthest behind proposes next.
 */
#include "harness/search/knowledge.h"

#include <math.h>

static const struct strategy *const strategies[] = {
    &survey_strategy, &aimed_strategy,       &shuffle_strategy, &blind_strategy,
    &starts_strategy, &undisturbed_strategy, &long_strategy,
};
_Static_assert(COUNT_OF(strategies) <= MOST_STRATEGIES, "one account for each strategy");

enum { MOST_TRIPPED = 8 };
/* What is preferred may have had no part in the failure. */
static const double PRESSING_SHARE = 0.7;

struct search *search_open(struct program *program, const struct cell *cell, uint64_t seed)
{
    struct search *search = allocate(sizeof *search);
    *search = (struct search){.program = program,
                              .cell = cell,
                              .random = {hash_mix(seed, 0)},
                              .instructions = cell->perturb != PERTURB_CALLS,
                              .learning = true,
                              .phases = 1};
    ledger_read(search, cell->past.ledger);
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
    hmfree(search->proposals);
    ledger_release(search);
    conflicts_release(search);
    free(search);
}

void search_rest(struct search *search)
{
    watching_rest(search);
}

void search_wake(struct search *search)
{
    watching_wake(search);
}

bool search_wants_one_trial(const struct search *search)
{
    /* A long trial that starts just before the first survey ends would hold its worker in vain. */
    bool survey_is_due = search->pace.is_long && search->surveys_started && !search->surveys_done &&
                         search->completed > 1;
    return survey_is_due || search->lone_trials_wanted;
}

bool search_has_surveyed(const struct search *search)
{
    return search->surveys_done > 0;
}

bool search_has_aimed(const struct search *search)
{
    if (!search->pace.can_perturb)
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
    return search->pace.usual_seconds;
}

struct proposal *proposal_of(struct search *search, const struct trial *trial)
{
    return trial->proposal ? hmgetp_null(search->proposals, trial->proposal) : NULL;
}

struct trial search_next(struct search *search, struct pace pace)
{
    search->pace = pace;
    search->pressing = random_chance(&search->random, PRESSING_SHARE);
    size_t chosen = 0;
    double earliest = INFINITY;
    for (size_t i = 0; i < COUNT_OF(strategies); i++) {
        if (!pace.can_perturb && strategies[i] != &undisturbed_strategy)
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
    struct trial trial = {.proposal = ++search->proposed};
    hmputs(search->proposals,
           ((struct proposal){trial.proposal, strategies[chosen], &search->accounts[chosen],
                              .advance = advance(search)}));
    strategies[chosen]->propose(search, &trial);
    search->accounts[chosen].seconds += proposal_of(search, &trial)->advance;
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

void search_learn(struct search *search, const struct outcome *outcome, struct pace pace)
{
    const struct trial *trial = &outcome->trial;
    search->pace = pace;
    search->seconds += outcome->reply.seconds / pace.jobs;
    if (outcome->tripped)
        avoid_probes_of(search, trial);
    search->completed += outcome_ran_its_course(outcome);
    watching_note_modules(search, &outcome->log);
    if ((trial->orders & ORDER_MODULES) && !search->surveys_started)
        watching_note_pages(search, &outcome->log);
    if ((trial->orders & ORDER_TRACE) && !outcome->spoiled) {
        watching_learn(search, outcome);
        trace_note_cost(search, outcome);
        analysis_learn(search, outcome);
    }
    const struct proposal *proposal = proposal_of(search, trial);
    if (!proposal)
        return;
    charge(proposal->account, outcome, proposal->advance);
    const struct strategy *strategy = proposal->strategy;
    if (arrlen(trial->plan.pauses) && strategy != &survey_strategy && strategy != &long_strategy)
        charge(trial->plan.pauses[0].patient ? &search->patient : &search->impatient, outcome, 0);
    search->sleepers_matter |= (outcome->log.facts & FACT_SLEEPER_MISSED) != 0;
    search->limits_matter |= (outcome->log.facts & FACT_LIMIT_REACHED) != 0;
    if (strategy->learn)
        strategy->learn(search, outcome);
    (void)hmdel(search->proposals, trial->proposal);
}
