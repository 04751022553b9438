/* The search, against a program that is only a log. */
#include "harness/search/search.h"

#include "harness/common/random.h"
#include "tests/unit/recording.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum { VARIABLES = 6, TRIALS = 200, SEEDS = 20, VARIABLE_BYTES = 64 };

static const struct pace PACE = {.jobs = 1,
                                 .usual_seconds = 1e-3,
                                 .concurrent_seconds = 1e-3,
                                 .pause_budget = 0.25,
                                 .can_perturb = true,
                                 .has_threads = true};

/* The main thread writes each variable, and the other reads it, each at a site of its own. */
struct subject {
    struct recording run;
    struct cell cell;
    struct search *search;
    int writes[VARIABLES], reads[VARIABLES];
};

static int add_site(struct program *program, uint8_t flags)
{
    enum { FUNCTION_BYTES = 4096 };
    uint32_t offset = (uint32_t)arrlen(program->sites) * FUNCTION_BYTES;
    return program_site(
        program, (struct site){.instruction = {.offset = offset, .flags = flags, .size = 4}});
}

static void open_subject(struct subject *subject, uint64_t seed, char *ledger)
{
    *subject = (struct subject){.cell.past.ledger = ledger};
    begin(&subject->run);
    int other = start(&subject->run, 0, 1);
    for (int i = 0; i < VARIABLES; i++) {
        subject->writes[i] = add_site(&subject->run.program, INSTRUCTION_WRITES);
        subject->reads[i] = add_site(&subject->run.program, INSTRUCTION_READS);
        touch(&subject->run, 0, subject->writes[i], DATA + i * VARIABLE_BYTES);
        touch(&subject->run, other, subject->reads[i], DATA + i * VARIABLE_BYTES);
    }
    subject->search = search_open(&subject->run.program, &subject->cell, seed);
}

static void close_subject(struct subject *subject)
{
    search_close(subject->search);
    end(&subject->run);
}

/* Every trial passes, and each of its pauses holds a thread. The caller releases the plan. */
static struct trial run_trial(struct subject *subject, struct pace pace)
{
    struct outcome outcome = {.trial = search_next(subject->search, pace), .reply.seconds = 1e-3};
    long recorded = arrlen(subject->run.log.events);
    for (int i = 0; i < arrlen(outcome.trial.plan.pauses); i++)
        record(&subject->run, 0, EVENT_PAUSE,
               (struct event){.pause = {.site = NO_SITE, .index = i}});
    outcome.log = subject->run.log;
    search_learn(subject->search, &outcome, pace);
    arrsetlen(subject->run.log.events, recorded);
    return outcome.trial;
}

static uint64_t hash_of_search(uint64_t seed)
{
    struct subject subject;
    open_subject(&subject, seed, NULL);
    uint64_t hash = 0;
    for (int i = 0; i < TRIALS; i++) {
        struct trial trial = run_trial(&subject, PACE);
        hash = hash_mix(hash_mix(hash, trial.orders), trial.plan.seed + trial.plan.poison);
        EACH (pause, trial.plan.pauses)
            hash = hash_mix(hash_mix(hash, pause->site), hash_mix(pause->visit, pause->limit_us));
        plan_release(&trial.plan);
    }
    close_subject(&subject);
    return hash;
}

static void the_same_seed_and_outcomes_give_the_same_search(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        assert_int_equal(hash_of_search(seed), hash_of_search(seed));
        assert_int_not_equal(hash_of_search(seed), hash_of_search(seed + 1));
    }
}

/* The site that the plan's aim lets through first. */
static int first_through(const struct subject *subject, const struct plan *plan)
{
    const struct pause *pause = plan->pauses;
    while (pause_is_at_start(&subject->run.program, pause))
        pause++;
    return pause->site;
}

static void each_conflict_is_tried_in_both_orders_before_any_is_tried_often(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct subject subject;
        open_subject(&subject, seed, NULL);
        int leads[2 * VARIABLES] = {0}, aimed = 0;
        for (int i = 0; i < TRIALS && aimed < 3 * VARIABLES; i++) {
            struct trial trial = run_trial(&subject, PACE);
            aimed += trial.aim_count;
            if (trial.aim_count)
                leads[first_through(&subject, &trial.plan) - subject.writes[0]]++;
            plan_release(&trial.plan);
        }
        for (size_t i = 0; i < COUNT_OF(leads); i++)
            assert_in_range(leads[i], 1, 2);
        struct coverage_record coverage = {0};
        search_report(subject.search, &coverage);
        assert_int_equal(coverage.conflicts.found, VARIABLES);
        assert_int_equal(coverage.conflicts.tried, VARIABLES);
        coverage_release(&coverage);
        close_subject(&subject);
    }
}

static void short_nights_go_on_where_the_last_ended(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        char *ledger = NULL;
        int nights_tried[VARIABLES] = {0};
        for (int night = 0; night < VARIABLES; night++) {
            struct subject subject;
            open_subject(&subject, seed * VARIABLES + night, ledger);
            for (bool aimed = false; !aimed;) {
                struct trial trial = run_trial(&subject, PACE);
                aimed = trial.aim_count;
                if (aimed)
                    nights_tried[(first_through(&subject, &trial.plan) - subject.writes[0]) / 2]++;
                plan_release(&trial.plan);
            }
            free(ledger);
            ledger = search_write_ledger(subject.search);
            close_subject(&subject);
        }
        for (int i = 0; i < VARIABLES; i++)
            assert_int_equal(nights_tried[i], 1);
        free(ledger);
    }
}

static void a_program_that_cannot_be_perturbed_is_only_repeated(void **state)
{
    (void)state;
    struct subject subject;
    struct pace pace = PACE;
    pace.can_perturb = false;
    open_subject(&subject, 1, NULL);
    for (int i = 0; i < TRIALS; i++) {
        struct trial trial = run_trial(&subject, pace);
        assert_true(!trial.plan.pauses && !trial.orders);
    }
    assert_int_equal(search_prospect(subject.search), PROSPECT_NONE);
    close_subject(&subject);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_same_seed_and_outcomes_give_the_same_search),
        cmocka_unit_test(each_conflict_is_tried_in_both_orders_before_any_is_tried_often),
        cmocka_unit_test(short_nights_go_on_where_the_last_ended),
        cmocka_unit_test(a_program_that_cannot_be_perturbed_is_only_repeated),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
