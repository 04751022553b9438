/* From how a trial ended to whether, and how, it failed. */
#include "harness/trial/judging.h"

#include "harness/common/memory.h"
#include "harness/common/values.h"
#include "harness/host/host.h"

enum { EXIT_SKIP = 77 }; /* as Automake, Meson and GLib have it */

static const struct event *crash_in(const struct log *log, int pid, int signal)
{
    EACH (event, log->events)
        if (event->kind == EVENT_CRASH && event->crash.signal > 0 && event->crash.signal < NSIG &&
            (!pid || event->crash.pid == pid) && (!signal || event->crash.signal == signal))
            return event;
    return NULL;
}

static bool ended_as_by_sigkill(const struct reply *reply)
{
    return (reply->ending == ENDED_SIGNALLED && reply->code == SIGKILL) ||
           (reply->ending == ENDED_EXITED && reply->code == 128 + SIGKILL);
}

/* A wrapper passes on its child's death by killing itself, so that alone explains nothing. */
static bool was_killed_from_within(const struct outcome *outcome, int pid)
{
    EACH (event, outcome->log.events)
        if (event->kind == EVENT_KILL && (event->kill.pid <= 0 || event->kill.pid == pid) &&
            !(event->kill.is_own && ended_as_by_sigkill(&outcome->reply)))
            return true;
    return false;
}

/* Whether the top process, or the last child that was seen to, died of a stranger's SIGKILL. */
static bool was_killed_from_outside(const struct outcome *outcome)
{
    const struct reply *reply = &outcome->reply;
    if (reply->ending == ENDED_SIGNALLED)
        return reply->code == SIGKILL && !was_killed_from_within(outcome, outcome->log.top_pid);
    int victim = 0;
    EACH (event, outcome->log.events)
        if (event->kind == EVENT_REAPED && event->reaped.signal == SIGKILL)
            victim = event->reaped.pid;
    bool failed = reply->ending != ENDED_EXITED || reply->code;
    return failed && victim && !crash_in(&outcome->log, 0, 0) &&
           !was_killed_from_within(outcome, victim);
}

/* Words count only in the first trials, so that they can hide no failure of a test that runs. */
static bool skipped_itself(const struct runner *runner, int status, const char *output)
{
    const struct cell *cell = runner->cell;
    if (status && (status == EXIT_SKIP || status == cell->skip_status))
        return status != cell->expect.exit_status;
    return cell->skip_output && !runner->knows_death_tests &&
           pattern_matches(cell->skip_output, output);
}

static void classify_exit(const struct runner *runner, const char *output, struct outcome *outcome)
{
    bool hosted = runner->cell->workload.hosted;
    if (outcome->reply.services.blamed) /* whatever its status */
        outcome->kind = FAILURE_EXIT;
    else if (hosted && outcome->code == HOST_EXIT_UNUSABLE)
        outcome->trouble = string_copy("the library workload cannot be loaded");
    else if (skipped_itself(runner, outcome->code, output))
        outcome->skipped = true;
    else if (outcome->code)
        outcome->kind = hosted && outcome->code == HOST_EXIT_LEAK ? FAILURE_LEAK : FAILURE_EXIT;
}

static void apply_filters(const struct cell *cell, struct outcome *outcome)
{
    if (outcome->kind &&
        ((cell->failure && !outcome->reply.matches_failure) || outcome->reply.matches_ignore)) {
        outcome->filtered = true;
        outcome->kind = FAILURE_NONE;
    }
}

bool outcome_passed(const struct outcome *outcome)
{
    return outcome->only_descendant || (!outcome->kind && !outcome->spoiled && !outcome->trouble &&
                                        !outcome->filtered && !outcome->skipped);
}

bool outcome_is_plain(const struct outcome *outcome)
{
    return !arrlen(outcome->trial.plan.pauses) && !(outcome->trial.orders & ~ORDER_MODULES);
}

void outcome_judge_descendants(struct runner *runner, struct outcome *outcome)
{
    death_tests_excuse(runner, outcome);
    if (!outcome_passed(outcome))
        return;
    const struct event *crash = crash_in(&outcome->log, 0, 0);
    outcome->only_descendant = crash != NULL;
    outcome->kind = crash ? FAILURE_CRASH : FAILURE_NONE;
    outcome->code = crash ? crash->crash.signal : 0;
    if (runner->knows_death_tests)
        apply_filters(runner->cell, outcome);
}

/* A failure that shows no more than that we were there. */
static void excuse_own_doing(bool has_probes, struct outcome *outcome)
{
    const struct log *log = &outcome->log;
    bool trapped = (log->facts & FACT_TRAP_ASTRAY) ||
                   (outcome->kind == FAILURE_CRASH && outcome->code == SIGTRAP) ||
                   (outcome->kind == FAILURE_EXIT && outcome->code == 128 + SIGTRAP);
    outcome->tripped =
        (trapped && has_probes && !crash_in(log, 0, SIGTRAP)) || (log->facts & FACT_OWN_FAULT);
    bool crowded_out = (log->facts & FACT_OUT_OF_TASKS) && outcome->accompanied;
    if (outcome->tripped || crowded_out) {
        outcome->spoiled = true;
        outcome->kind = FAILURE_NONE;
    }
}

void outcome_classify(struct runner *runner, const struct capture *capture, bool has_probes,
                      struct outcome *outcome)
{
    const struct log *log = &outcome->log;
    enum ending ending = outcome->reply.ending;
    outcome->code = outcome->reply.code;
    /* While one thread records its crash, another may get to end the process in some other way. */
    const struct event *crash = log->top_pid ? crash_in(log, log->top_pid, 0) : NULL;
    if (ending == ENDED_CANCELLED) {
        outcome->spoiled = true;
    } else if (ending == ENDED_UNLAUNCHED) {
        outcome->trouble = string_copy(capture->output);
        return;
    } else if (crash) {
        outcome->kind = FAILURE_CRASH;
        outcome->code = crash->crash.signal;
    } else if (was_killed_from_outside(outcome)) {
        outcome->trouble = string_copy("a trial was killed from outside by SIGKILL, as happens "
                                       "when the machine runs out of memory");
    } else if (ending == ENDED_EXITED) {
        classify_exit(runner, capture->output, outcome);
    } else {
        static const enum failure_kind kinds[] = {[ENDED_SIGNALLED] = FAILURE_CRASH,
                                                  [ENDED_DEADLOCKED] = FAILURE_DEADLOCK,
                                                  [ENDED_TIMED_OUT] = FAILURE_TIMEOUT,
                                                  [ENDED_PARKED] = FAILURE_EXIT};
        outcome->kind = kinds[ending];
    }
    /* A passing program without a sanitizer is only quoting one. */
    if (*capture->sanitizer_report && !outcome->spoiled &&
        (outcome->kind || (log->facts & FACT_SANITIZER) || !(log->facts & FACT_LOADED))) {
        outcome->kind = FAILURE_SANITIZER;
        outcome->sanitizer_report = string_copy(capture->sanitizer_report);
    }
    excuse_own_doing(has_probes, outcome);
    if (!outcome_passed(outcome) || (log->facts & FACT_CRASHED) || runner->keeps_output)
        outcome->output = string_copy(capture->output);
    apply_filters(runner->cell, outcome);
    outcome_judge_descendants(runner, outcome);
}
