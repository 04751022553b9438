/* What is worth telling, and no failure of the test, such as a stall that it cannot bear. */
#include "harness/engine/session.h"

#include "harness/common/clock.h"
#include "harness/common/memory.h"
#include "harness/evidence/stall.h"
#include "harness/failure/transcript.h"

#include <math.h>
#include <signal.h>

#define SERVER_ADVICE                                                                              \
    "To test a server, list it under \"services\" in a scenario, with a client as the command"

enum { MOST_WARNINGS = 100 };
/* For measuring the stall, in lengths of the trial that failed. */
static const double MEASURING_TRIALS = 8;

static char *id_of(const struct session *session, enum failure_kind kind,
                   const struct outcome *outcome, const struct finding *symptom)
{
    return explain_id(
        hash_mix(kind, explain_key_of_symptom(outcome->failures, symptom, session->cell->test)));
}

void session_add_warning(struct session *session, enum failure_kind kind, const struct plan *plan,
                         const struct outcome *outcome, struct finding warning)
{
    char *id = id_of(session, kind, outcome, &warning);
    free(warning.id);
    warning.id = id;
    if (plan) {
        struct plan saved = *plan; /* it borrows the pauses */
        saved.variables = outcome->reply.variables;
        session_save(session, &saved, outcome, &warning);
    }
    warning.kind = kind;
    warning.accepted = session_accepts(session, warning.id);
    arrput(session->result->warnings, warning);
}

/* Where the failure is to be counted. One past the last warning means a new one. */
static long take_index(struct session *session, uint64_t key)
{
    long known = hmgeti(session->warned, key), count = arrlen(session->result->warnings);
    long index = known >= 0              ? session->warned[known].finding
                 : count < MOST_WARNINGS ? count
                                         : count - 1;
    hmputs(session->warned, ((struct recognised){key, (int)index, 0}));
    return index;
}

static void add_timing_warning(struct session *session, const struct plan *plan,
                               const struct outcome *outcome, struct finding warning)
{
    session_add_warning(session, WARNING_TIMING, plan, outcome, warning);
    struct finding *added = &arrlast(session->result->warnings);
    AUTO_FREE char *symptom = added->summary;
    added->summary =
        string_format("it cannot bear a stall of %.0f ms: %s", added->stall * 1e3, symptom);
}

static void warn_of_timing(struct session *session, const struct outcome *outcome,
                           const struct stall_verdict *verdict)
{
    struct program *program = &session->runner.program;
    struct finding warning = {.stall = verdict->unbearable, .replay = verdict->replay};
    explain_symptom(program, outcome, &warning);
    warning.pauses = explain_longest_hold(program, outcome);
    arrput(warning.cause,
           string_format("one of its own sleeps or time limits ran out while a thread was held. It "
                         "did not fail when its clock stood still after --max-stall (%g ms)",
                         runner_max_stall(&session->runner) * 1e3));
    add_timing_warning(session, &outcome->trial.plan, outcome, warning);
}

bool session_warn_of_tracing(struct session *session, const struct outcome *outcome)
{
    struct runner *runner = &session->runner;
    if (!stall_suspects_tracing(outcome, runner_max_stall(runner)))
        return false;
    uint64_t key = hash_mix(identity_key(outcome->failures), ORDER_TRACE);
    if (hmgeti(session->warned, key) < 0 && !stall_blames_tracing(&session->source, outcome))
        return false;
    long index = take_index(session, key);
    if (index == arrlen(session->result->warnings)) {
        struct finding warning = {.stall = outcome_slowdown(outcome, runner->concurrent_seconds)};
        explain_symptom(&runner->program, outcome, &warning);
        arrput(warning.cause,
               string_copy("it fails whenever it is slowed down by being traced, and "
                           "not under the same pauses alone"));
        add_timing_warning(session, NULL, outcome, warning);
        search_stop_tracing(session->search);
    }
    session->result->warnings[index].count++;
    return true;
}

bool session_warn_of_timing(struct session *session, const struct outcome *outcome)
{
    double max_stall = runner_max_stall(&session->runner);
    if (!stall_is_suspect(outcome, max_stall))
        return false;
    uint64_t key = identity_key(outcome->failures);
    const struct cell *cell = session->cell;
    double left = cell->time_is_default ? INFINITY : session_time_left(session, budget_of(cell));
    struct stall_case doubt = {.outcome = outcome,
                               .max_stall = max_stall,
                               .known = hmgeti(session->warned, key) >= 0,
                               .deadline = clock_seconds() +
                                           fmin(left, MEASURING_TRIALS * outcome->reply.seconds)};
    session_set_activity(session, "confirming");
    struct stall_verdict verdict = stall_judge(&session->source, &doubt);
    if (!verdict.to_blame)
        return false;
    long index = take_index(session, key);
    if (index == arrlen(session->result->warnings))
        warn_of_timing(session, outcome, &verdict);
    session->result->warnings[index].count++;
    return true;
}

/*
 * A helper, such as an echo server, may give up when its test leaves without a goodbye. Only the
 * test's word tells that from its own abort behind a wrapper that drops the status.
 */
static bool is_disregarded_abort(const struct cell *cell, const struct outcome *outcome)
{
    if (!cell->test || outcome->services || !outcome->only_descendant ||
        outcome->failures->memory_error)
        return false;
    EACH (event, outcome->log.events)
        if (event->kind == EVENT_CRASH && event->crash.signal != SIGABRT)
            return false;
    return transcript_ends_in_pass(outcome->output);
}

bool session_warn_of_child(struct session *session, const struct outcome *outcome)
{
    if (!is_disregarded_abort(session->cell, outcome))
        return false;
    long index = take_index(session, identity_key(outcome->failures));
    if (index == arrlen(session->result->warnings)) {
        struct finding warning = {0};
        explain_symptom(&session->runner.program, outcome, &warning);
        arrput(warning.cause, string_copy("the test said that it passed, so its runner would not "
                                          "notice this. With --strict, it fails the test"));
        session_add_warning(session, WARNING_CHILD, &outcome->trial.plan, outcome, warning);
    }
    session->result->warnings[index].count++;
    return true;
}

void session_warn_of_neighbours(struct session *session, const struct outcome *outcome,
                                struct tally alone)
{
    struct finding warning = {.count = 1, .control = alone};
    explain_symptom(&session->runner.program, outcome, &warning);
    arrput(warning.cause,
           string_format("it failed beside other tests, and in none of %ld trials of the same plan "
                         "alone. They may share a file or a port. It ran alone from then on",
                         alone.trials));
    session_add_warning(session, WARNING_NEIGHBOURS, NULL, outcome, warning);
}

void session_advise_if_server(struct session *session)
{
    const struct engine_options *options = &session->engine->options;
    if (session->was_advised || !options->on_advice || !runner_seems_to_serve(&session->runner))
        return;
    session->was_advised = true;
    AUTO_FREE char *advice =
        string_format("%s listens on a socket and sits idle, so it may never end. " SERVER_ADVICE
                      ". If it is only a long test, wait; Ctrl-C shows its stacks",
                      session->cell->test ?: session->cell->scenario);
    options->on_advice(advice, options->context);
}

void session_warn_unfinished(struct session *session, struct outcome *cancelled)
{
    struct program *program = &session->runner.program;
    const char *which = session->runner.finished == 1 ? "the first trial" : "a trial";
    struct finding warning = {.count = 1};
    cancelled->kind = FAILURE_TIMEOUT;
    explain_identify(program, cancelled);
    explain_symptom(program, cancelled, &warning);
    warning.kind = WARNING_UNFINISHED;
    warning.id = id_of(session, WARNING_UNFINISHED, cancelled, &warning);
    arrput(warning.cause,
           string_format("%s was stopped after %.3g s. If it is only slow, give it a longer %s. If "
                         "it hangs, set a --timeout below that, and the hang becomes a finding. %s",
                         which, cancelled->reply.seconds,
                         session->cell->time || !session->sharing ? "--time" : "--suite-time",
                         SERVER_ADVICE));
    arrput(session->result->warnings, warning);
    coverage_add_obstacle(&session->coverage, "%s had not ended when %s", which,
                          runner_interrupted(&session->runner) ? "the run was interrupted"
                                                               : "the time was up");
}
