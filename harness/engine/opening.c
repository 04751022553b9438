/*
 * The first trials, which run undisturbed and alone. They tell a flaky test from one that is broken
 * or skips itself, and a child that crashes by chance from a death test.
 */
#include "harness/engine/session.h"

#include "harness/common/memory.h"
#include "harness/failure/transcript.h"

#include <math.h>

/* A test that fails half of its runs fails 20 in a row once in a million hunts. */
enum { BROKEN_AFTER = 20, DEATH_TEST_AFTER = 8, FEWEST_TO_TELL = 3 };
/* A crash is reported either way, so a long test need not keep its report waiting for longer. */
static const double PATIENCE = 2;

static bool only_exited(const struct outcome *outcome)
{
    const struct service_report *services = &outcome->reply.services;
    /* A service that is never ready has most often been given the wrong sign of it. */
    return outcome->kind == FAILURE_EXIT ||
           (outcome_hung(outcome) && services->blamed && services->phase == SERVICE_STARTING) ||
           (outcome->filtered && outcome->reply.ending == ENDED_EXITED && outcome->reply.code);
}

static bool is_expected(struct session *session, const struct outcome *outcome)
{
    const struct expectation *expect = &session->cell->expect;
    bool names_exit = expect->kind || expect->exit_status || expect->output || expect->test;
    if (!expect->fails || !outcome->kind || (only_exited(outcome) && !names_exit))
        return false;
    struct finding finding = {0};
    explain_symptom(&session->runner.program, outcome, &finding);
    bool met = expectation_fits_symptom(expect, &finding);
    finding_release(&finding);
    return met;
}

/* A status that nobody asked for is most often a wrong command or a missing file. */
static bool is_mere_exit(struct session *session, const struct outcome *outcome)
{
    bool named = session->cell->failure || session->exit_is_named || is_expected(session, outcome);
    return only_exited(outcome) && (outcome->filtered || !named);
}

static bool needs_another(struct session *session, const struct outcome *trials)
{
    const struct outcome *last = &arrlast(trials);
    long count = arrlen(trials);
    bool exited = is_mere_exit(session, last);
    if (!exited && !last->only_descendant &&
        (!last->kind || session->replayed || is_expected(session, last)))
        return false;
    struct budget budget = budget_of(session->cell);
    double patience = exited && !session->sharing ? budget.seconds ?: INFINITY : PATIENCE;
    return count < (last->only_descendant ? DEATH_TEST_AFTER : BROKEN_AFTER) &&
           count != budget.trials &&
           (count < FEWEST_TO_TELL || session_seconds(session) < patience) &&
           budget_allows_trial(session, budget);
}

/* An stb_ds array. Spoiled trials are left out. */
static struct outcome *run_plain_trials(struct session *session)
{
    struct outcome *trials = NULL, outcome;
    bool more = true;
    while (more && !runner_interrupted(&session->runner)) {
        runner_start(&session->runner, (struct trial){.fresh = true, .orders = ORDER_MODULES});
        if (!session_await(session, budget_of(session->cell), &outcome))
            break;
        if (outcome.log.facts & FACT_WANTS_NAME) { /* the sweep will begin anew */
            outcome_release(&outcome);
            break;
        }
        if (outcome.spoiled || outcome.trouble) {
            more = session_count(session, &outcome);
        } else {
            arrput(trials, outcome);
            more = needs_another(session, trials);
            if (more && !outcome.only_descendant)
                session_get_away_from_neighbours(session, &outcome);
        }
    }
    return trials;
}

static void learn_death_tests(struct session *session, struct outcome *trials)
{
    struct runner *runner = &session->runner;
    struct finding seen = {0};
    struct outcome first = trials[0];
    first.only_descendant = false; /* for the words of the crash alone */
    if (trials->only_descendant)
        explain_symptom(&runner->program, &first, &seen);
    runner_learn_death_tests(runner, trials);
    EACH (outcome, trials)
        explain_identify(&runner->program, outcome);
    long count = arrlen(runner->death_tests);
    if (count == 1)
        runner_note(runner, "a child crashes in every undisturbed trial, as in a death test%s%s",
                    seen.summary && !trials->kind ? ": " : "", trials->kind ? "" : seen.summary ?: "");
    else if (count)
        runner_note(runner, "%ld children crash in every undisturbed trial, as in death tests",
                    count);
    finding_release(&seen);
}

static void skip(struct session *session, const struct outcome *outcome)
{
    AUTO_FREE char *why = transcript_skip_reason(outcome->output);
    session->result->verdict = VERDICT_SKIP;
    session->result->reason = string_format("it skipped itself%s%s", why ? ": " : "", why ?: "");
}

/* Gives the error for a trial with services, with the output of them all. */
static void fail_with_services(struct session *session, const struct outcome *outcome, long count)
{
    struct finding seen = {0};
    explain_symptom(&session->runner.program, outcome, &seen);
    session_fail(session, seen.output,
                 "not flaky but broken: it failed in every undisturbed trial (%ld of %ld): %s",
                 count, count, seen.summary);
    finding_release(&seen);
}

/* Returns whether the trials are to be taken for failures of the test. */
static bool judge(struct session *session, struct outcome *trials)
{
    struct cell_result *result = session->result;
    long count = arrlen(trials), failed = 0, exited = 0;
    EACH (outcome, trials) {
        failed += outcome->kind || outcome->filtered;
        exited += is_mere_exit(session, outcome);
    }
    if (trials->skipped)
        skip(session, trials);
    bool cut_short = runner_interrupted(&session->runner) || session->coverage.obstacle ||
                     result->verdict == VERDICT_ERROR;
    if (cut_short || failed < count || (exited < count && count < FEWEST_TO_TELL))
        return true;
    result->broken = true;
    if (exited < count) {
        result->reason =
            string_format("not flaky but broken: it failed in every undisturbed trial (%ld of %ld)",
                          count, count);
        return true;
    }
    if (arrlast(trials).services && arrlast(trials).kind) /* the first error is the one kept */
        fail_with_services(session, &arrlast(trials), count);
    session_fail(
        session, arrlast(trials).output,
        "not flaky but broken: it exited with status %d in every undisturbed trial (%ld of "
        "%ld)",
        arrlast(trials).reply.code, count, count);
    result->trials = count;
    EACH (outcome, trials)
        result->failed += outcome->kind != FAILURE_NONE;
    return false;
}

bool session_begin(struct session *session)
{
    struct outcome *trials = run_plain_trials(session);
    if (trials)
        learn_death_tests(session, trials);
    bool counts = trials && judge(session, trials);
    EACH (outcome, trials) {
        if (counts)
            session_count(session, outcome);
        else
            outcome_release(outcome);
    }
    arrfree(trials);
    session_take_pending(session);
    return counts && session->result->verdict == VERDICT_PASS && !session->coverage.obstacle &&
           !runner_interrupted(&session->runner);
}
