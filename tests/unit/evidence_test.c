/* The evidence layer against a simulated runner: no process, and a clock that the test owns. */
#include "harness/common/memory.h"
#include "harness/evidence/stall.h"
#include "harness/evidence/verdict.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static const double TRIAL_SECONDS = 0.1, MAX_STALL = 0.05, HOLD = 0.25;

static const struct identity assertion = {FAILURE_CRASH, .place = 1, .assertion = 9};
static const struct identity locked_out = {FAILURE_EXIT, .place = 2};
static const struct identity fault = {FAILURE_CRASH, .place = 3, .memory_error = true};
static const struct identity other_fault = {FAILURE_CRASH, .place = 4, .memory_error = true};
static const struct identity first_case = {FAILURE_EXIT, .place = 5, .test = 1};
static const struct identity second_case = {FAILURE_EXIT, .place = 5, .test = 2};

struct simulation {
    /* Says how a trial ends, by adding to `failures` or setting `spoiled`. */
    void (*program)(struct simulation *simulation, struct outcome *outcome);
    struct random random;
    double rate, limit; /* for the programs */
    int width, most_at_once;
    long started, proposed;
    double clock;
    struct trial *running;
};

static int width(void *context)
{
    return ((struct simulation *)context)->width;
}

static struct trial propose(void *context)
{
    ((struct simulation *)context)->proposed++;
    return (struct trial){0};
}

static void trace(void *context, struct trial *trial)
{
    (void)context;
    trial->orders |= ORDER_TRACE;
}

static void start(void *context, struct trial trial)
{
    struct simulation *simulation = context;
    arrput(simulation->running, trial);
    simulation->most_at_once =
        (int)fmax(simulation->most_at_once, (double)arrlen(simulation->running));
}

static bool next(void *context, struct outcome *outcome)
{
    struct simulation *simulation = context;
    if (!arrlen(simulation->running))
        return false;
    *outcome = (struct outcome){.trial = simulation->running[0]};
    arrdel(simulation->running, 0);
    simulation->started++;
    simulation->clock += TRIAL_SECONDS;
    simulation->program(simulation, outcome);
    outcome->kind = outcome->failures ? outcome->failures->kind : FAILURE_NONE;
    if (!arrlen(simulation->running))
        arrfree(simulation->running);
    return true;
}

static double now(void *context)
{
    return ((struct simulation *)context)->clock;
}

static struct trial_source source_of(struct simulation *simulation)
{
    return (struct trial_source){simulation, width, propose, trace, start, next, now};
}

static struct tally ask(struct simulation *simulation, struct question question,
                        const struct identity *about)
{
    struct sought sought = {0};
    sought_add(&sought, about);
    question.sought = &sought;
    question.plan = question.plan ?: &(struct plan){0};
    struct trial_source source = source_of(simulation);
    struct tally tally = estimate(&source, &question);
    sought_release(&sought);
    return tally;
}

static void fails_by_chance(struct simulation *simulation, struct outcome *outcome)
{
    if (random_chance(&simulation->random, simulation->rate))
        arrput(outcome->failures, assertion);
}

static void crashes_and_leaves_a_lock(struct simulation *simulation, struct outcome *outcome)
{
    arrput(outcome->failures, simulation->started == 1 ? assertion : locked_out);
}

static void fails_both_cases(struct simulation *simulation, struct outcome *outcome)
{
    (void)simulation;
    arrput(outcome->failures, first_case);
    arrput(outcome->failures, second_case);
}

static void spoils_every_other(struct simulation *simulation, struct outcome *outcome)
{
    outcome->spoiled = simulation->started % 2;
}

static void only_the_same_failure_counts(void **state)
{
    (void)state;
    struct simulation simulation = {crashes_and_leaves_a_lock, .width = 2};
    struct outcome *others = NULL;
    struct tally tally =
        ask(&simulation, (struct question){.trials = 20, .others = &others}, &assertion);
    assert_int_equal(tally.trials, 20);
    assert_int_equal(tally.failed, 1);
    assert_int_equal(arrlen(others), 1);
    assert_int_equal(others->kind, FAILURE_EXIT);
    outcome_release(others);
    arrfree(others);
}

static void one_trial_can_fail_two_tests(void **state)
{
    (void)state;
    struct simulation simulation = {fails_both_cases, .width = 1};
    struct outcome example = {0};
    assert_int_equal(
        ask(&simulation, (struct question){.trials = 3, .example = &example}, &second_case).failed,
        3);
    assert_int_equal(example.failures->test, second_case.test);
    assert_int_equal(arrlen(example.failures), 2);
    outcome_release(&example);
}

static void spoiled_trials_are_no_evidence(void **state)
{
    (void)state;
    struct simulation simulation = {spoils_every_other, .width = 3};
    assert_int_equal(ask(&simulation, (struct question){.trials = 10}, &assertion).trials, 5);
}

static void every_limit_of_a_question_holds(void **state)
{
    (void)state;
    struct random random = {1};
    for (int round = 0; round < 2000; round++) {
        struct simulation simulation = {fails_by_chance,
                                        {random_next(&random)},
                                        random_unit(&random),
                                        .width = 1 + (int)random_below(&random, 6)};
        struct question question = {.trials = 1 + (long)random_below(&random, 40),
                                    .jobs = (int)random_below(&random, 4),
                                    .failures = (long)random_below(&random, 5),
                                    .passes = (long)random_below(&random, 9),
                                    .deadline = (double)random_below(&random, 4),
                                    .least = (long)random_below(&random, 3) * 20,
                                    .mixed = round % 2};
        struct tally tally = ask(&simulation, question, &assertion);
        long at_once =
            question.jobs && question.jobs < simulation.width ? question.jobs : simulation.width;
        long passes = tally.trials - tally.failed;
        assert_in_range(simulation.most_at_once, 1, at_once);
        assert_in_range(tally.trials, 1, question.trials);
        assert_int_equal(tally.trials, simulation.started);
        assert_int_equal(simulation.proposed, question.mixed ? tally.trials / 2 : 0);
        assert_true(!question.failures || tally.failed < question.failures + at_once);
        assert_true(!question.passes || passes < question.passes + at_once);
        assert_true(!question.deadline || tally.trials <= question.least ||
                    simulation.clock < question.deadline + (double)(at_once + 1) * TRIAL_SECONDS);
        assert_true(tally.trials == question.trials ||
                    (question.failures && tally.failed >= question.failures) ||
                    (question.passes && passes >= question.passes) ||
                    (question.deadline && simulation.clock >= question.deadline &&
                     tally.trials >= question.least));
    }
}

static enum match match(struct identity known, struct identity seen, bool takes_stand_ins)
{
    struct sought sought = {.takes_stand_ins = takes_stand_ins};
    sought_add(&sought, &known);
    enum match found = sought_match(&sought, &seen);
    sought_release(&sought);
    return found;
}

static void a_stand_in_keeps_to_the_kind_the_test_and_the_words(void **state)
{
    (void)state;
    struct identity moved = assertion, reworded = assertion, in_a_case = other_fault;
    moved.place = reworded.place = 8;
    reworded.assertion = 10;
    in_a_case.test = 1;
    assert_int_equal(match(fault, fault, false), MATCH_SAME);
    assert_int_equal(match(fault, other_fault, false), MATCH_NONE);
    assert_int_equal(match(fault, other_fault, true), MATCH_STAND_IN);
    assert_int_equal(match(assertion, moved, true), MATCH_STAND_IN);
    assert_int_equal(match(assertion, reworded, true), MATCH_NONE);
    assert_int_equal(match(fault, assertion, true), MATCH_NONE);
    assert_int_equal(match(fault, in_a_case, true), MATCH_NONE);
    assert_int_equal(match(first_case, second_case, true), MATCH_NONE);
    assert_int_equal(match((struct identity){.kind = FAILURE_EXIT}, first_case, false), MATCH_SAME);
    assert_int_equal(match((struct identity){.kind = FAILURE_EXIT}, fault, true), MATCH_NONE);
}

/* Fails, at its rate, if its own clock shows the stall to be longer than its limit. */
static void has_a_time_limit(struct simulation *simulation, struct outcome *outcome)
{
    if (fmin(HOLD, outcome->trial.stands_after ?: HOLD) > simulation->limit)
        fails_by_chance(simulation, outcome);
}

static void needs_poison(struct simulation *simulation, struct outcome *outcome)
{
    if (outcome->trial.plan.poison)
        has_a_time_limit(simulation, outcome);
}

static struct stall_verdict judge(struct simulation simulation, uint32_t facts)
{
    struct outcome seen = {.stall = HOLD, .log.facts = facts, .trial.plan.poison = true};
    arrput(seen.failures, assertion);
    assert_true(stall_is_suspect(&seen, MAX_STALL));
    simulation.width = 2;
    struct trial_source source = source_of(&simulation);
    struct stall_verdict verdict =
        stall_judge(&source, &(struct stall_case){&seen, MAX_STALL, .deadline = INFINITY});
    outcome_release(&seen);
    return verdict;
}

static void a_stall_is_blamed_only_past_the_limit_and_is_measured(void **state)
{
    (void)state;
    for (int milliseconds = 5; milliseconds < 250; milliseconds += 10) {
        double limit = milliseconds * 1e-3;
        struct stall_verdict verdict =
            judge((struct simulation){has_a_time_limit, .rate = 1, .limit = limit}, 0);
        assert_int_equal(verdict.to_blame, limit > MAX_STALL);
        assert_true(!verdict.to_blame ||
                    (verdict.unbearable > limit && verdict.unbearable < limit + 0.013));
    }
}

static void an_order_bug_or_a_memory_error_is_not_put_down_to_the_stall(void **state)
{
    (void)state;
    assert_false(
        judge((struct simulation){fails_by_chance, .rate = 1}, FACT_TIME_RAN_OUT).to_blame);
    assert_false(
        judge((struct simulation){needs_poison, .rate = 1, .limit = 0.1}, FACT_TIME_RAN_OUT)
            .to_blame);
    /* One that never comes back is the test's, unless time was seen to run out. */
    assert_false(judge((struct simulation){fails_by_chance, .rate = 0}, 0).to_blame);
    assert_true(judge((struct simulation){fails_by_chance, .rate = 0}, FACT_TIME_RAN_OUT).to_blame);
    int excused = 0;
    for (uint64_t seed = 0; seed < 1000; seed++)
        excused += judge((struct simulation){fails_by_chance, {seed << 20}, .rate = 0.5},
                         FACT_TIME_RAN_OUT)
                       .to_blame;
    assert_in_range(excused, 0, 25);

    const struct identity never[] = {
        fault, {.kind = FAILURE_DEADLOCK}, {.kind = FAILURE_SANITIZER}};
    for (size_t i = 0; i < COUNT_OF(never); i++)
        assert_false(stall_is_suspect(
            &(struct outcome){.stall = HOLD, .failures = (struct identity *)&never[i]}, MAX_STALL));
}

static void fails_if_traced(struct simulation *simulation, struct outcome *outcome)
{
    if (outcome->trial.orders & ORDER_TRACE)
        fails_by_chance(simulation, outcome);
}

static void fails_if_traced_or_is_spoiled(struct simulation *simulation, struct outcome *outcome)
{
    fails_if_traced(simulation, outcome);
    outcome->spoiled = !outcome->failures;
}

static bool blames_tracing(struct simulation simulation, struct identity failure)
{
    struct outcome seen = {.trial.orders = ORDER_TRACE, .reply.seconds = TRIAL_SECONDS};
    arrput(seen.failures, failure);
    simulation.width = 2;
    struct trial_source source = source_of(&simulation);
    bool blames = stall_suspects_tracing(&seen, MAX_STALL) && stall_blames_tracing(&source, &seen);
    outcome_release(&seen);
    return blames;
}

static void tracing_is_blamed_only_for_a_limit_that_it_alone_always_runs_out(void **state)
{
    (void)state;
    assert_true(blames_tracing((struct simulation){fails_if_traced, .rate = 1}, assertion));
    assert_false(blames_tracing((struct simulation){fails_if_traced, .rate = 1}, locked_out));
    assert_false(blames_tracing((struct simulation){fails_if_traced, .rate = 0}, assertion));
    assert_false(blames_tracing((struct simulation){fails_by_chance, .rate = 1}, assertion));
    assert_false(
        blames_tracing((struct simulation){fails_if_traced_or_is_spoiled, .rate = 1}, assertion));

    struct identity failure = {.kind = FAILURE_TIMEOUT};
    struct outcome seen = {
        .trial.orders = ORDER_TRACE, .reply.seconds = TRIAL_SECONDS, .failures = &failure};
    assert_true(stall_suspects_tracing(&seen, MAX_STALL));
    const struct identity never[] = {
        fault, {.kind = FAILURE_DEADLOCK}, {.kind = FAILURE_SANITIZER}};
    for (size_t i = 0; i < COUNT_OF(never); i++) {
        failure = never[i];
        assert_false(stall_suspects_tracing(&seen, MAX_STALL));
    }
}

enum { THREADED = FACT_LOADED | FACT_THREADS, DISTURBED = THREADED | FACT_THREAD_STOPPED };

static struct coverage_record covered(uint32_t facts, int threads)
{
    struct coverage_record record = {0};
    struct outcome outcome = {.log = {.facts = facts, .thread_count = threads}};
    outcome.log.fired[0] = (facts & FACT_THREAD_STOPPED) != 0;
    coverage_note(&record, &outcome);
    coverage_count(&record, &outcome);
    return record;
}

/* Releases the record. */
static enum verdict verdict_of(struct coverage_record record, struct cell cell)
{
    struct cell_result result = {.trials = 1};
    verdict_give(&result, &cell, &record, false);
    enum verdict verdict = result.verdict;
    assert_int_equal(result.reason != NULL, verdict == VERDICT_UNTESTED);
    cell_result_release(&result);
    coverage_release(&record);
    return verdict;
}

static enum verdict verdict_after_census(uint32_t facts, struct census census)
{
    struct coverage_record record = covered(facts | FACT_OUT_OF_REACH, 1);
    assert_true(coverage_needs_census(&record, &(struct cell){0}));
    coverage_take_census(&record, &census);
    return verdict_of(record, (struct cell){0});
}

static void a_pass_needs_the_tests_own_threads_to_be_disturbed(void **state)
{
    (void)state;
    const struct cell usual = {0};
    assert_int_equal(verdict_of(covered(DISTURBED, 3), usual), VERDICT_PASS);
    assert_int_equal(verdict_of(covered(THREADED, 3), usual), VERDICT_UNTESTED);
    assert_int_equal(verdict_of(covered(THREADED, 3), (struct cell){.expect.fails = true}),
                     VERDICT_UNTESTED);
    assert_int_equal(verdict_of(covered(THREADED, 3), (struct cell){.perturb = PERTURB_NONE}),
                     VERDICT_PASS);
    assert_int_equal(verdict_of(covered(FACT_LOADED, 1), usual), VERDICT_PASS);
    assert_int_equal(verdict_of(covered(FACT_LOADED | FACT_FORKS, 2), usual), VERDICT_UNTESTED);
    assert_int_equal(verdict_of(covered(FACT_LOADED | FACT_UNSEEN_THREADS, 1), usual),
                     VERDICT_UNTESTED);
    assert_int_equal(verdict_of((struct coverage_record){0}, usual), VERDICT_UNTESTED);

    assert_int_equal(verdict_after_census(0, (struct census){.complete = true}), VERDICT_PASS);
    assert_int_equal(verdict_after_census(0, (struct census){.complete = false}), VERDICT_UNTESTED);
    assert_int_equal(verdict_after_census(DISTURBED, (struct census){true, .threaded = "a"}),
                     VERDICT_UNTESTED);
    assert_int_equal(verdict_after_census(DISTURBED, (struct census){true, .forking = "sh"}),
                     VERDICT_PASS);
}

static void a_filter_that_leaves_nothing_is_no_pass(void **state)
{
    (void)state;
    const struct cell cell = {.failure = "a", .ignore = "b"};
    struct outcome unmatched = {.filtered = true},
                   ignored = {.filtered = true, .reply.matches_ignore = true};
    struct coverage_record record = covered(DISTURBED, 3);
    coverage_count(&record, &ignored);
    assert_int_equal(verdict_of(record, cell), VERDICT_PASS);
    record = covered(THREADED, 3);
    coverage_count(&record, &ignored);
    assert_int_equal(verdict_of(record, cell), VERDICT_UNTESTED);
    record = covered(DISTURBED, 3);
    coverage_count(&record, &unmatched);
    assert_int_equal(verdict_of(record, cell), VERDICT_UNTESTED);
}

static bool is_less(struct coverage_record old, struct coverage_record new)
{
    AUTO_FREE char *why = coverage_why_less(&old, &new);
    return why;
}

static void a_fix_must_be_covered_as_well(void **state)
{
    (void)state;
    struct coverage_record old = covered(DISTURBED, 3), hasty = old, smaller = old;
    old.conflicts = (struct conflict_counts){9, 4};
    hasty.conflicts = (struct conflict_counts){9, 3};
    smaller.conflicts = (struct conflict_counts){2, 2};
    assert_false(is_less(old, old));
    assert_false(is_less(old, smaller));
    assert_false(is_less(covered(DISTURBED, 17), covered(DISTURBED | FACT_HOT_TRAP, 15)));
    assert_true(is_less(old, hasty));
    assert_true(is_less(old, covered(DISTURBED, 2)));
    assert_true(is_less(old, covered(FACT_LOADED, 1)));
    assert_true(is_less(old, covered(DISTURBED | FACT_RETIRED, 3)));
    assert_true(is_less(old, covered(DISTURBED | FACT_OUT_OF_REACH, 3)));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_same_failure_counts),
        cmocka_unit_test(one_trial_can_fail_two_tests),
        cmocka_unit_test(spoiled_trials_are_no_evidence),
        cmocka_unit_test(every_limit_of_a_question_holds),
        cmocka_unit_test(a_stand_in_keeps_to_the_kind_the_test_and_the_words),
        cmocka_unit_test(a_stall_is_blamed_only_past_the_limit_and_is_measured),
        cmocka_unit_test(an_order_bug_or_a_memory_error_is_not_put_down_to_the_stall),
        cmocka_unit_test(tracing_is_blamed_only_for_a_limit_that_it_alone_always_runs_out),
        cmocka_unit_test(a_pass_needs_the_tests_own_threads_to_be_disturbed),
        cmocka_unit_test(a_filter_that_leaves_nothing_is_no_pass),
        cmocka_unit_test(a_fix_must_be_covered_as_well),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
