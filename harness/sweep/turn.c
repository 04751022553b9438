/* One turn of an entrant, in a fiber beside those of others. */
#include "harness/sweep/entrant.h"

#include "harness/common/clock.h"
#include "harness/common/memory.h"

#include <math.h>

/* Each turn starts workers and fork servers anew, which must be a small part of it. */
static const double SHORTEST_TURN = 0.1, LONGEST_TURN = 5, TURN_IN_STARTS = 4, INSTANT = 1e-6;
/* Strategies that aim at no conflict need some trials too. */
enum { LEAST_TRIALS_TO_END_EARLY = 100 };

static void meet(struct entrant *entrant, const struct entrant *other)
{
    enum neighbours kind =
        claim_uses_names(&other->claim) ? NEIGHBOURS_WITH_NAMES : NEIGHBOURS_PRIVATE;
    entrant->neighbours = kind > entrant->neighbours ? kind : entrant->neighbours;
    if (entrant->session)
        entrant->session->runner.neighbours = entrant->neighbours;
}

static bool has_company(const struct entrant *entrant)
{
    EACH (other, entrant->sweep->running)
        if (*other != entrant && !(*other)->waits_to_be_alone)
            return true;
    return false;
}

static void take_terms(struct entrant *entrant)
{
    entrant->session->deadline = entrant->sweep->deadline;
    entrant->session->runner.neighbours = entrant->neighbours;
    runner_set_share(&entrant->session->runner, entrant->load);
}

static void wait_until_alone(void *context)
{
    struct entrant *entrant = context;
    struct session *session = entrant->session;
    double began = clock_seconds();
    session_step_aside(session);
    entrant->waits_to_be_alone = true;
    while (has_company(entrant))
        supervisor_wait(session->engine->supervisor, INFINITY);
    entrant->waits_to_be_alone = false;
    session_step_back(session);
    entrant->seconds_waited += clock_seconds() - began;
    entrant->claim.machine = true;
    entrant->neighbours = NEIGHBOURS_NONE;
    entrant->load = 1;
    take_terms(entrant);
}

static double time_to_explain(void *context)
{
    const struct entrant *entrant = context;
    const struct sweep *sweep = entrant->sweep;
    double now = clock_seconds();
    double most = sweep->deadline + forecast_overtime(&sweep->forecast) - now;
    if (isinf(most) || !queues_count(sweep)) /* so that it takes time from nobody */
        return most;
    return fmin(most, forecast_explaining(&sweep->forecast, now - sweep->began) / entrant->load);
}

static bool is_worth_more(const struct entrant *entrant)
{
    const struct session *session = entrant->session;
    const struct cell *cell = entrant->cell;
    const struct cell_result *result = entrant->result;
    if (result->verdict != VERDICT_PASS || result->broken || session->coverage.obstacle ||
        session->coverage.out_of_time || (cell->trials && result->trials >= cell->trials) ||
        (verdict_is_decided(result, cell) && !session->engine->options.keep_going))
        return false;
    if (!cell->test || cell->perturb == PERTURB_NONE || cell->expect.fails)
        return true;
    enum prospect prospect = search_prospect(session->search);
    if (prospect == PROSPECT_NONE && !cell->past.recipes && !result->findings)
        return false;
    return !cell->time_is_default || prospect > PROSPECT_SETTLED ||
           result->trials < LEAST_TRIALS_TO_END_EARLY;
}

static void close_session(struct entrant *entrant)
{
    session_close(entrant->session);
    free(entrant->session);
    entrant->session = NULL;
}

static enum round conclude(struct entrant *entrant)
{
    session_conclude(entrant->session);
    close_session(entrant);
    entrant->sweep->progress.failed += entrant->result->verdict == VERDICT_FAIL;
    return ROUND_NONE;
}

/* Until it is known to use no name, it is stopped at its first, since another may be using it. */
static enum round run_plainly(struct entrant *entrant)
{
    struct session *session = allocate(sizeof *session);
    bool opened = session_open(session, entrant->sweep->engine, entrant->cell, entrant->result);
    if (entrant->cell->build) { /* which is not taken from this sweep's share */
        double seconds = clock_seconds() - entrant->began;
        entrant->began += seconds;
        entrant->sweep->began += seconds;
        entrant->sweep->deadline += seconds;
    }
    if (!opened) {
        free(session);
        return ROUND_NONE;
    }
    entrant->session = session;
    session->sharing = &entrant->sharing;
    session->runner.avoids_names = !entrant->claim.any_name && !entrant->claim.machine;
    take_terms(entrant);
    bool goes_on = session_begin(session);
    if (session->runner.facts & FACT_WANTS_NAME) {
        close_session(entrant);
        cell_result_release(entrant->result);
        entrant->uses_names = true;
        return ROUND_PLAIN;
    }
    entrant->plain_cost = session->runner.usual_seconds * runner_load_within(&session->runner, 0);
    entrant_note_build(entrant);
    if (!goes_on || !is_worth_more(entrant))
        return conclude(entrant);
    session_take_census(session);
    return ROUND_FIRST;
}

static double length_of_turn(const struct entrant *entrant)
{
    const struct sweep *sweep = entrant->sweep;
    const struct runner *runner = &entrant->session->runner;
    double grown = fmin(fmax(SHORTEST_TURN, session_seconds(entrant->session) / 2), LONGEST_TURN);
    double even = (sweep->deadline - clock_seconds()) / entrant->load /
                  (double)(queues_count(sweep) + arrlen(sweep->running));
    double start = runner->usual_seconds - runner->concurrent_seconds;
    return fmax(fmax(fmin(grown, even), TURN_IN_STARTS * start), INSTANT);
}

static enum round search(struct entrant *entrant)
{
    struct session *session = entrant->session;
    session_wake(session);
    take_terms(entrant);
    bool is_first = entrant->round == ROUND_FIRST;
    if (is_first)
        session_run_stored_recipes(session);
    struct budget budget = budget_of(entrant->cell);
    budget.turn = session_seconds(session) + (is_first ? INSTANT : length_of_turn(entrant));
    session_search(session, budget, session->engine->options.keep_going);
    return is_worth_more(entrant) ? ROUND_LATER : conclude(entrant);
}

static void take_turn(void *context)
{
    struct entrant *entrant = context;
    struct sweep *sweep = entrant->sweep;
    enum round next = entrant->session ? search(entrant) : run_plainly(entrant);
    double seconds = clock_seconds() - entrant->began - entrant->seconds_waited;
    double explaining = entrant->seconds_explaining * entrant->load;
    double cost = seconds * entrant->load - explaining;
    entrant->cost += cost;
    sweep->forecast.explaining += explaining;
    if (entrant->round == ROUND_FIRST)
        forecast_note_first_round(&sweep->forecast, entrant->plain_cost, cost);
    else if (entrant->round == ROUND_PLAIN && next != ROUND_PLAIN)
        forecast_note_plain_run(&sweep->forecast, entrant->plain_cost, next == ROUND_FIRST);
    for (long i = arrlen(sweep->running); i--;)
        if (sweep->running[i] == entrant)
            arrdel(sweep->running, i);
    sweep->has_changed = true;
    entrant->round = next;
    if (next == ROUND_NONE)
        return;
    entrant_rank(entrant);
    queue_add(sweep, entrant);
    if (entrant->session)
        session_rest(entrant->session);
}

static void note_explaining(void *context, double seconds)
{
    ((struct entrant *)context)->seconds_explaining += seconds;
}

void turn_start(struct entrant *entrant)
{
    struct sweep *sweep = entrant->sweep;
    entrant->began = clock_seconds();
    entrant->seconds_waited = entrant->seconds_explaining = 0;
    entrant->neighbours = NEIGHBOURS_NONE;
    entrant->sharing =
        (struct sharing){entrant, wait_until_alone, time_to_explain, note_explaining};
    EACH (other, sweep->running) {
        meet(*other, entrant);
        meet(entrant, *other);
    }
    arrput(sweep->running, entrant);
    supervisor_start_fiber(sweep->engine->supervisor, take_turn, entrant);
}

double turn_load(const struct entrant *entrant)
{
    bool may_sleep = entrant->session && !entrant->cell->jobs;
    return entrant->load * (may_sleep ? runner_first_trial_busyness(&entrant->session->runner) : 1);
}

void entrant_conclude(struct entrant *entrant)
{
    struct cell_result *result = entrant->result;
    bool interrupted = engine_interruption(entrant->sweep->engine);
    if (entrant->session) {
        session_wake(entrant->session);
        entrant->session->coverage.out_of_time = true;
        conclude(entrant);
    } else if (interrupted) {
        *result = cell_result_interrupted(entrant->cell);
    } else {
        *result = cell_result_begin(entrant->cell);
        result->verdict = VERDICT_UNTESTED;
        result->reason =
            string_copy("the time ran out before it was run; allow more with --suite-time");
    }
}
