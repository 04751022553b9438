/* The parts of a sweep that know no process: claims, the forecast, and who is admitted. */
#include "harness/common/memory.h"
#include "harness/sweep/entrant.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static struct claim random_claim(struct random *random)
{
    struct claim claim = {.machine = random_chance(random, 0.05),
                          .any_name = random_chance(random, 0.1)};
    if (random_chance(random, 0.3))
        claim_add_name(&claim, random_below(random, 4));
    if (random_chance(random, 0.2))
        claim_add_lock(&claim, random_chance(random, 0.5) ? "gpu" : "database");
    return claim;
}

static void a_sum_of_claims_clashes_when_one_of_them_does(void **state)
{
    (void)state;
    struct random random = {1};
    for (int round = 0; round < 5000; round++) {
        struct claim a = random_claim(&random), b = random_claim(&random);
        struct claim other = random_claim(&random), sum = {0};
        claim_add(&sum, &a);
        claim_add(&sum, &b);
        assert_int_equal(claims_clash(&a, &other), claims_clash(&other, &a));
        assert_int_equal(claims_clash(&sum, &other),
                         claims_clash(&a, &other) || claims_clash(&b, &other));
        struct claim *all[] = {&a, &b, &other, &sum};
        for (size_t i = 0; i < COUNT_OF(all); i++)
            claim_release(all[i]);
    }
}

static void unknown_names_clash_with_names_but_not_with_locks(void **state)
{
    (void)state;
    struct claim unknown = {.any_name = true}, port = {0}, lock = {0}, nothing = {0};
    claim_add_name(&port, 80);
    claim_add_lock(&lock, "gpu");
    assert_true(claims_clash(&unknown, &port));
    assert_false(claims_clash(&unknown, &lock));
    assert_false(claims_clash(&unknown, &nothing));
    assert_true(claims_clash(&(struct claim){.machine = true}, &nothing));
    claim_release(&port);
    claim_release(&lock);
}

/* Turns end in a random order. No two that run clash, the machine is not overfull, all get a turn.
 */
static void admission_is_safe_and_starves_nobody(void **state)
{
    (void)state;
    enum { COUNT = 60, CPUS = 4 };
    static const struct cell cell;
    for (uint64_t seed = 0; seed < 200; seed++) {
        struct random random = {hash_mix(seed, 0)};
        struct sweep sweep = {.lane = 1.0 / CPUS};
        struct entrant entrants[COUNT];
        for (int i = 0; i < COUNT; i++) {
            entrants[i] = (struct entrant){.cell = &cell,
                                           .round = (enum round)random_below(&random, 2),
                                           .place.due = random_unit(&random),
                                           .claim = random_claim(&random)};
            queue_add(&sweep, &entrants[i]);
        }
        struct entrant *first = arrlast(sweep.queues[ROUND_PLAIN]);
        for (int i = 0; i < COUNT; i++)
            assert_true(entrants[i].round || entrants[i].place.due >= first->place.due);
        for (int ended = 0; ended < COUNT; ended++) {
            for (struct entrant *next; (next = queues_take(&sweep));) {
                assert_true(ended || arrlen(sweep.running) || next == first);
                EACH (other, sweep.running)
                    assert_false(claims_clash(&(*other)->claim, &next->claim));
                arrput(sweep.running, next);
            }
            assert_in_range(arrlen(sweep.running), 1, CPUS);
            uint64_t done = random_below(&random, arrlenu(sweep.running));
            claim_release(&sweep.running[done]->claim);
            arrdel(sweep.running, done);
        }
        assert_int_equal(queues_count(&sweep), 0);
        for (int round = 0; round < ROUNDS; round++)
            arrfree(sweep.queues[round]);
        arrfree(sweep.running);
    }
}

/* Of 100 cells, half have run for a second each, and every other one is to be disturbed. */
static struct forecast half_way(double budget)
{
    struct forecast forecast = {.budget = budget, .cells = 100};
    for (int i = 0; i < 50; i++)
        forecast_note_plain_run(&forecast, 1, i % 2);
    return forecast;
}

static void the_forecast_goes_by_what_was_measured(void **state)
{
    (void)state;
    struct forecast forecast = half_way(600);
    assert_float_equal(forecast_plain_runs(&forecast), 50, 1e-3);
    for (int i = 0; i < 20; i++)
        forecast_note_first_round(&forecast, 1, 8);
    assert_float_equal(forecast_first_rounds(&forecast), 50 + 30 * 8, 1);
}

static void explaining_keeps_to_its_share_and_leaves_the_first_rounds_their_time(void **state)
{
    (void)state;
    struct forecast tight = half_way(200), ample = half_way(1000);
    assert_true(forecast_explaining(&tight, 50) == 0);
    double elapsed = 50;
    for (int finding = 0; finding < 1000; finding++) {
        double seconds = forecast_explaining(&ample, elapsed);
        assert_true(seconds > 1 || finding >= 10);
        ample.explaining += seconds;
        elapsed += seconds;
    }
    assert_true(ample.explaining <= 300.001);
    assert_true(elapsed + forecast_first_rounds(&ample) <= ample.budget);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_sum_of_claims_clashes_when_one_of_them_does),
        cmocka_unit_test(unknown_names_clash_with_names_but_not_with_locks),
        cmocka_unit_test(admission_is_safe_and_starves_nobody),
        cmocka_unit_test(the_forecast_goes_by_what_was_measured),
        cmocka_unit_test(explaining_keeps_to_its_share_and_leaves_the_first_rounds_their_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
