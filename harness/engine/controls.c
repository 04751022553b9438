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

/* Counts the trials that fail in the same way on the outcome's worker, stopping at `enough`. */
static int failures_on_server(struct session *session, const struct question *question,
                              const struct outcome *seen, bool renew, int enough)
{
    struct runner *runner = &session->runner;
    int failures = 0;
    /* A new server must grow as old as the one that failed: a deadline may be what it remembers. */
    double until = renew ? clock_seconds() + seen->server_age + runner->usual_seconds : 0;
    for (int i = 0; failures < enough && (i < SERVER_TRIALS || clock_seconds() < until); i++) {
        struct outcome outcome;
        if (runner_interrupted(runner))
            break;
        runner_start_on(
            runner, seen->worker, seen->reply.launch, renew && !i,
            (struct trial){.plan = plan_copy(question->plan), .timeout = question->timeout});
        if (!session_next(session, INFINITY, &outcome))
            break;
        failures += outcome_shows(&outcome, question->sought) != MATCH_NONE;
        outcome_release(&outcome);
    }
    return failures;
}

/* One bad server is not enough: the program may have drawn an unlucky seed before it forked. */
static bool forking_is_to_blame(struct session *session, const struct question *question,
                                const struct outcome *outcome)
{
    bool blamed = outcome->reply.launch != LAUNCH_FRESH &&
                  failures_on_server(session, question, outcome, false, 2) == 2 &&
                  failures_on_server(session, question, outcome, true, 1) == 1;
    if (blamed)
        runner_step_back(&session->runner, outcome->reply.launch);
    return blamed;
}

/* A load that the user chose is part of the test. */
static bool could_collide(const struct session *session, const struct outcome *outcome)
{
    const struct runner *runner = &session->runner;
    return outcome->accompanied && !session->cell->jobs &&
           (runner->names.latest || facts_lack_runtime(runner->facts) ||
            outcome->kind == FAILURE_TIMEOUT);
}

static bool company_is_to_blame(struct session *session, const struct question *lone)
{
    struct runner *runner = &session->runner;
    /* Side by side it was stopped already, and a second sighting from then needs no new proof. */
    if (runner->jobs == 1)
        return true;
    struct outcome again = {0};
    /* The pause that kept the port or the file busy may have been in the other trial. */
    struct question together = {
        .plan = lone->plan,
        .sought = lone->sought,
        .mixed = !session->replayed,
        .trials = 100 + 20 * session->result->trials,
        .failures = COLLISIONS,
        .timeout = lone->timeout,
        .example = &again,
        .deadline =
            deadline_after(session, fmin(1 + 6 * session_seconds(session), MOST_SECONDS), 8)};
    struct tally crowded = estimate(&session->source, &together);
    /* The search may have come upon a plan that needs no company. */
    struct question alone = *lone;
    alone.plan = &again.trial.plan;
    alone.trials = COLLISIONS;
    alone.deadline = 0;
    bool needs_company = again.kind && !estimate(&session->source, &alone).failed;
    outcome_release(&again);
    if (!needs_company || crowded.failed < COLLISIONS - 1)
        return false;
    alone.plan = lone->plan;
    alone.mixed = together.mixed;
    alone.trials = LONE_TRIALS + 5 * crowded.trials;
    alone.deadline = deadline_after(session, 2, (double)crowded.trials * 2);
    if (estimate(&session->source, &alone).failed || runner_interrupted(runner))
        return false;
    runner_note_collision(runner);
    return true;
}

/* Does its plan fail again in a fresh process? */
static struct question lone_question(const struct session *session, const struct outcome *outcome,
                                     const struct sought *sought)
{
    return (struct question){.plan = &outcome->trial.plan,
                             .sought = sought,
                             .fresh = true,
                             .trials = LONE_TRIALS,
                             .failures = 1,
                             .timeout = session_short_timeout(session, outcome),
                             .deadline = deadline_after(session, 1, 4)};
}

bool session_is_to_blame(struct session *session, const struct outcome *outcome)
{
    bool doubtful = could_collide(session, outcome);
    if (outcome->reply.launch == LAUNCH_FRESH && !doubtful)
        return false;
    session_set_activity(session, "confirming");
    struct sought sought = {.takes_stand_ins = true};
    sought_add(&sought, outcome->failures);
    struct outcome *others = NULL;
    struct question lone = lone_question(session, outcome, &sought);
    lone.jobs = doubtful ? 1 : 0;
    lone.others = &others;
    bool stays_away = !estimate(&session->source, &lone).failed;
    /* What we break fails in many ways, so where the test has no failure of its own, any will do.
     */
    if (!others)
        lone.sought = NULL;
    bool blamed = stays_away && !runner_interrupted(&session->runner) &&
                  (forking_is_to_blame(session, &lone, outcome) ||
                   (doubtful && company_is_to_blame(session, &lone)));
    /* What failed in another way, alone and fresh, must not be lost with the one that was ours. */
    EACH (other, others) {
        if (blamed && !lone.timeout)
            session_count(session, other);
        else
            outcome_release(other);
    }
    arrfree(others);
    sought_release(&sought);
    return blamed;
}

/* Other processes can take a name or the CPU from a test, but cannot touch its memory or locks. */
bool session_get_away_from_neighbours(struct session *session, const struct outcome *outcome)
{
    enum failure_kind kind = outcome->kind;
    bool gave_up =
        (kind == FAILURE_EXIT || kind == FAILURE_CRASH) && !outcome->failures->memory_error;
    /* Not every way to make a file is seen, so one that uses names doubts any neighbour. */
    bool minds_any = kind == FAILURE_TIMEOUT || (gave_up && session->runner.names.latest);
    bool doubtful = (minds_any && outcome->neighbours != NEIGHBOURS_NONE) ||
                    (gave_up && outcome->neighbours == NEIGHBOURS_WITH_NAMES);
    if (doubtful)
        session->sharing->wait_until_alone(session->sharing->context);
    return doubtful;
}

bool session_blames_neighbours(struct session *session, const struct outcome *outcome)
{
    if (!session_get_away_from_neighbours(session, outcome))
        return false;
    session_set_activity(session, "confirming");
    struct sought sought = {.takes_stand_ins = true};
    sought_add(&sought, outcome->failures);
    struct question lone = lone_question(session, outcome, &sought);
    struct tally alone = estimate(&session->source, &lone);
    sought_release(&sought);
    if (alone.failed || runner_interrupted(&session->runner))
        return false;
    session->minds_neighbours = true;
    session_warn_of_neighbours(session, outcome, alone);
    return true;
}
