/* The search's clock, and how a budget is kept. */
#include "harness/engine/session.h"

#include "harness/common/clock.h"

#include <math.h>

/* A default time is made for short tests. A long one gets so many trials that can be aimed. */
enum { LEAST_TRIALS = 10 };
/* For trials under way when the time is up. One that may be a hang gets to its usual timeout. */
static const double GRACE = 0.5, GRACE_OF_A_HANG = 12;
static const double LOOK_INTERVAL = 0.25;
/* For the first trial: starting a guardian and a program can take so long on a loaded machine. */
static const double LEAST_FIRST_TRIAL = 0.25, GRACE_TO_REACH_TIMEOUT = 1;

void session_step_aside(struct session *session)
{
    if (!session->asides++)
        session->aside_since = clock_seconds();
}

void session_step_back(struct session *session)
{
    if (!--session->asides)
        session->seconds_aside += clock_seconds() - session->aside_since;
}

double session_seconds(const struct session *session)
{
    double now = session->asides ? session->aside_since : clock_seconds();
    return now - session->began - session->seconds_aside;
}

double session_time_left(const struct session *session, struct budget budget)
{
    return fmin(budget.seconds ? budget.seconds - session_seconds(session) : INFINITY,
                session->deadline - clock_seconds());
}

struct budget budget_of(const struct cell *cell)
{
    return (struct budget){.seconds = cell->time, .trials = cell->trials};
}

bool budget_allows_trial(struct session *session, struct budget budget)
{
    const struct runner *runner = &session->runner;
    long started = session->result->trials + runner_busy(runner);
    if (budget.trials && started >= budget.trials)
        return false;
    if (budget.turn && session_seconds(session) >= budget.turn && search_has_aimed(session->search))
        return false;
    if (runner_can_perturb(runner) && !search_has_surveyed(session->search) && !session->replayed)
        session->least_trials = started;
    /* The first conflicts may come late, if the early surveys failed before they got to them. */
    bool is_to_aim = !session->replayed && !search_has_aimed(session->search);
    if (session->cell->time_is_default &&
        (started < session->least_trials + LEAST_TRIALS || is_to_aim))
        return true;
    double left = session_time_left(session, budget);
    session->coverage.out_of_time = left <= 0 || runner->usual_seconds > left + GRACE;
    return !session->coverage.out_of_time;
}

/* When the running trials must be stopped. It may move on once it has come. */
static double cutoff(const struct session *session, struct budget budget)
{
    const struct cell *cell = session->cell;
    if (cell->time_is_default)
        return INFINITY;
    double now = clock_seconds();
    double start = now - session_seconds(session), end = now + session_time_left(session, budget);
    if (session->runner.finished)
        return end + (runner_is_overdue(&session->runner) ? GRACE_OF_A_HANG : GRACE);
    bool times_out = cell->timeout && cell->timeout <= end - start + GRACE_TO_REACH_TIMEOUT;
    return times_out ? INFINITY : fmax(end, start + LEAST_FIRST_TRIAL);
}

/* A sweep may bring the session's deadline forward meanwhile. */
static double next_look(const struct session *session, struct budget budget)
{
    return fmin(cutoff(session, budget), clock_seconds() + LOOK_INTERVAL);
}

bool session_await(struct session *session, struct budget budget, struct outcome *outcome)
{
    while (!session_next(session, next_look(session, budget), outcome)) {
        if (!runner_busy(&session->runner) || runner_interrupted(&session->runner))
            return false;
        session_advise_if_server(session);
        if (clock_seconds() >= cutoff(session, budget)) {
            session->coverage.out_of_time = true;
            session_stop(session);
        }
    }
    return true;
}
