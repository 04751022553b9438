/* A use of a freed block that every run has, as some allocators do on purpose, is only a warning.
 */
#include "harness/engine/session.h"

#include "harness/common/clock.h"
#include "harness/common/memory.h"

/* A race that is lost four times in five passes for a habit once in a hundred searches. */
enum { RUNS_OF_A_HABIT = 20, LEAST_RUNS_OF_A_HABIT = 4, TRACES_TO_LOOK = 4 };
static const double SECONDS_TO_ASK = 5;

static bool is_habit(struct session *session, const struct outcome *outcome, struct plan *plain,
                     struct tally *tally)
{
    struct sought sought = {0};
    sought_add(&sought, outcome->failures);
    /* Most such failures are no habit, which the first trial shows. */
    struct question question = {
        .plan = plain, .sought = &sought, .fresh = true, .passes = 1, .trials = 1};
    *tally = estimate(&session->source, &question);
    question.trials = RUNS_OF_A_HABIT - 1;
    question.least = LEAST_RUNS_OF_A_HABIT - 1;
    question.deadline =
        clock_seconds() + SECONDS_TO_ASK + (double)question.least * session->runner.usual_seconds;
    if (tally->failed == tally->trials)
        tally_add(tally, estimate(&session->source, &question));
    sought_release(&sought);
    return tally->failed == tally->trials && tally->trials >= LEAST_RUNS_OF_A_HABIT;
}

/* The warning has the three stacks if a detailed run of the plan stops at the same use. */
static void warn(struct session *session, const struct outcome *outcome, const struct plan *plain,
                 struct tally tally)
{
    struct program *program = &session->runner.program;
    struct outcome detailed = {0};
    session_run(session,
                (struct trial){.plan = plan_copy(plain), .fresh = true, .orders = ORDER_DETAIL},
                &detailed);
    const struct outcome *shown =
        detailed.kind && outcome_late_use(&detailed, program) == plain->pauses->site ? &detailed
                                                                                     : outcome;
    struct finding warning = {.replay = tally, .count = 1};
    explain_symptom(program, shown, &warning);
    uint64_t *keys = explain_cause(program, shown, &(struct circumstances){0}, &warning);
    arrfree(keys);
    if (warning.cause)
        string_append(&arrlast(warning.cause), ";");
    arrput(warning.cause,
           string_format("all of %ld runs with no pause did this, so it may be on purpose. Freed "
                         "blocks were not overwritten from then on",
                         tally.trials));
    session_add_warning(session, WARNING_LATE_USE, plain, shown, warning);
    outcome_release(&detailed);
}

bool session_warn_of_late_use(struct session *session, const struct outcome *outcome)
{
    struct runner *runner = &session->runner;
    int site = outcome->kind ? outcome_late_use(outcome, &runner->program) : NO_SITE;
    if (site == NO_SITE || runner->program.sites[site].may_use_freed)
        return site != NO_SITE;
    struct plan plain = {.poison = true, .variables = outcome->reply.variables};
    arrput(plain.pauses, pause_marking(site));
    struct tally tally;
    bool is_warning = is_habit(session, outcome, &plain, &tally);
    if (is_warning) {
        warn(session, outcome, &plain, tally);
        runner->program.sites[site].may_use_freed = runner->keeps_freed = true;
    }
    plan_release(&plain);
    return is_warning;
}

bool session_blames_poison(struct session *session, const struct outcome *outcome)
{
    struct runner *runner = &session->runner;
    if (!outcome->trial.plan.poison || runner->bears_poison ||
        session->cell->perturb != PERTURB_AUTO || !runner_can_perturb(runner))
        return false;
    bool blames = runner->keeps_freed && !outcome->kept_freed, looks = !runner->keeps_freed;
    for (int i = 0; looks && i < TRACES_TO_LOOK; i++) {
        struct outcome traced = {0};
        estimate(&session->source, &(struct question){.plan = &(struct plan){.poison = true},
                                                      .fresh = true,
                                                      .traced = true,
                                                      .trials = 1,
                                                      .example = &traced});
        blames = session_warn_of_late_use(session, &traced);
        looks =
            traced.kind && !traced.failures->caught_early && search_is_learning(session->search);
        outcome_release(&traced);
    }
    return blames;
}
