/*
 * Control runs. A failure in a forked trial, or in one that had company, may be of our making. It
 * is put down to us only if it stays away from lone, fresh processes and comes back without them.
 */
#include "harness/engine/session.h"

#include "harness/common/clock.h"
#include "harness/common/memory.h"

#include <math.h>

enum { LONE_TRIALS = 20, SERVER_TRIALS = 6, COLLISIONS = 3 };
static const double MOST_SECONDS = 6;

static double deadline_after(const struct session *session, double least, double trials)
{
    return clock_seconds() + fmax(least, trials * session->runner.usual_seconds);
}

/* Counts the trials that fail on the outcome's worker, stopping at `enough`. */
static int failures_on_server(struct session *session, const struct outcome *seen, bool renew,
                              int enough)
{
    int failures = 0;
    /* A new server must grow as old as the one that failed: a deadline may be what it remembers. */
    double until = renew ? clock_seconds() + seen->server_age + session->runner.usual_seconds : 0;
    for (int i = 0; failures < enough && (i < SERVER_TRIALS || clock_seconds() < until); i++) {
        struct trial trial = {.plan = plan_copy(&seen->trial.plan),
                              .timeout = session_short_timeout(session, seen)};
        struct outcome outcome;
        if (!runner_run_on(&session->runner, seen->worker, renew && !i, trial, &outcome))
            break;
        failures += outcome.kind == seen->kind;
        outcome_release(&outcome);
    }
    return failures;
}

/* One bad server is not enough: the program may have drawn an unlucky seed before it forked. */
static bool forking_is_to_blame(struct session *session, const struct outcome *outcome)
{
    struct runner *runner = &session->runner;
    if (outcome->reply.launch == LAUNCH_FRESH)
        return false;
    enum launch current = runner->launch;
    runner->launch = outcome->reply.launch;
    bool blamed = failures_on_server(session, outcome, false, 2) == 2 &&
                  failures_on_server(session, outcome, true, 1) == 1;
    if (blamed && runner->launch == outcome->reply.launch)
        runner_step_back(runner);
    runner->launch = current < runner->launch ? current : runner->launch;
    return blamed;
}

static bool could_collide(const struct session *session, const struct outcome *outcome)
{
    uint32_t facts = session->runner.facts;
    return outcome->accompanied && ((facts & FACT_SHARED_NAMES) || !(facts & FACT_LOADED) ||
                                    outcome->kind == FAILURE_TIMEOUT);
}

static bool company_is_to_blame(struct session *session, const struct outcome *outcome,
                                struct outcome *alone_too)
{
    struct runner *runner = &session->runner;
    if (!could_collide(session, outcome))
        return false;
    /* Side by side it was stopped already, and a second sighting from then needs no new proof. */
    if (runner->jobs == 1)
        return true;
    struct outcome again = {0};
    /* The pause that kept the port or the file busy may have been in the other trial. */
    struct repetition together = {
        .plan = &outcome->trial.plan,
        .mixed = !session->replayed,
        .jobs = runner->jobs,
        .trials = 100 + 20 * session->result->trials,
        .failures = COLLISIONS,
        .timeout = session_short_timeout(session, outcome),
        .example = &again,
        .deadline =
            deadline_after(session, fmin(1 + 6 * session_seconds(session), MOST_SECONDS), 8)};
    struct tally crowded = session_repeat(session, &together), lone = {0};
    struct repetition alone = together;
    alone.jobs = 1;
    alone.failures = 1;
    alone.fresh = true;
    alone.example = alone_too;
    /* The search may have come upon a plan that needs no company. */
    if (again.kind) {
        struct repetition same = alone;
        same.plan = &again.trial.plan;
        same.mixed = false;
        same.trials = COLLISIONS;
        same.deadline = 0;
        lone = session_repeat(session, &same);
    }
    outcome_release(&again);
    if (lone.failed || crowded.failed < COLLISIONS - 1)
        return false;
    alone.trials = LONE_TRIALS + 5 * crowded.trials;
    alone.deadline = deadline_after(session, 2, (double)crowded.trials * 2);
    if (session_repeat(session, &alone).failed || runner_interrupted(runner))
        return false;
    runner->jobs = 1;
    runner_note(runner, "ran one trial at a time: it fails only beside copies of itself, as with "
                        "a fixed port or file");
    return true;
}

bool session_is_to_blame(struct session *session, struct outcome *outcome)
{
    if (outcome->reply.launch == LAUNCH_FRESH && !could_collide(session, outcome))
        return false;
    session_set_activity(session, "confirming");
    bool doubtful = could_collide(session, outcome);
    struct outcome alone = {0};
    struct repetition lone = {.plan = &outcome->trial.plan,
                              .fresh = true,
                              .jobs = doubtful ? 1 : 0,
                              .trials = LONE_TRIALS,
                              .failures = 1,
                              .example = &alone,
                              .timeout = session_short_timeout(session, outcome),
                              .deadline = deadline_after(session, 1, 4)};
    bool blamed =
        !session_repeat(session, &lone).failed &&
        (forking_is_to_blame(session, outcome) || company_is_to_blame(session, outcome, &alone));
    /* A real bug that shows alone does not prove that what was seen in company was one too. */
    if (doubtful && alone.kind) {
        outcome_release(outcome);
        *outcome = alone;
    } else {
        outcome_release(&alone);
    }
    return blamed;
}
