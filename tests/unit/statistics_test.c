#include "harness/common/memory.h"
#include "harness/common/random.h"
#include "harness/evidence/statistics.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define assert_near(actual, wanted, tolerance) assert_true(fabs((actual) - (wanted)) <= (tolerance))

/* From SciPy 1.10.1's binomtest(k, n).proportion_ci(); the first is the example in its manual. */
static void rates_match_scipy(void **state)
{
    (void)state;
    static const struct {
        struct tally tally;
        double low, high;
    } cases[] = {
        {{50, 7}, 0.058191700340, 0.267396002497},
        {{263, 81}, 0.252736745585, 0.367621922601},
        {{148, 15}, 0.057844010083, 0.161650490349},
        {{29, 1}, 0.000872646884, 0.177644295488},
        {{20, 0}, 0, 0.168433470983},
        {{20, 20}, 0.831566529017, 1},
        {{100000, 3}, 0.000006186764, 0.000087670203},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct estimate rate = statistics_rate(cases[i].tally);
        assert_near(rate.low, cases[i].low, 1e-10);
        assert_near(rate.high, cases[i].high, 1e-10);
    }
    assert_near(statistics_rate((struct tally){0, 0}).high, 1, 0);
    assert_near(statistics_rate((struct tally){100000, 0}).high, 1 - pow(0.025, 1e-5), 1e-12);
}

/* From its fisher_exact(table, alternative="greater"). */
static void p_matches_scipy(void **state)
{
    (void)state;
    assert_near(statistics_fisher((struct tally){5000, 40}, (struct tally){4000, 12}),
                0.001123588281, 1e-10);
    assert_near(statistics_fisher((struct tally){4, 4}, (struct tally){4, 0}), 1.0 / 70, 1e-12);
    assert_near(statistics_fisher((struct tally){4, 3}, (struct tally){4, 1}), 17.0 / 70, 1e-12);
    assert_near(statistics_fisher((struct tally){13, 10}, (struct tally){17, 2}), 619.0 / 1330665,
                1e-12);
    assert_near(statistics_fisher((struct tally){9, 0}, (struct tally){9, 5}), 1, 1e-12);
    assert_near(statistics_fisher((struct tally){0, 0}, (struct tally){0, 0}), 1, 1e-12);
}

static void a_fix_needs_a_clean_record_and_a_small_p(void **state)
{
    (void)state;
    assert_true(statistics_show_a_fix((struct tally){1000, 10}, (struct tally){1000, 0}));
    assert_false(statistics_show_a_fix((struct tally){1000, 9}, (struct tally){1000, 0}));
    assert_false(statistics_show_a_fix((struct tally){1000, 1000}, (struct tally){1000, 1}));
}

static void medians_use_the_ranks_of_the_sign_test(void **state)
{
    (void)state;
    static const long ranks[][3] = {{6, 1, 6}, {10, 2, 9}, {17, 5, 13}, {100, 40, 61}};
    for (size_t i = 0; i < COUNT_OF(ranks); i++) {
        double values[100];
        long count = ranks[i][0];
        for (long j = 0; j < count; j++)
            values[j] = (double)(count - j);
        struct estimate median = statistics_median(values, count);
        assert_near(median.value, (double)(count + 1) / 2, 0);
        assert_int_equal(median.low, ranks[i][1]);
        assert_int_equal(median.high, ranks[i][2]);
    }
}

static struct tally draw(struct random *random, double rate, long trials, long failures)
{
    struct tally tally = {0};
    for (; tally.trials < trials && tally.failed < failures; tally.trials++)
        tally.failed += random_chance(random, rate);
    return tally;
}

/* How many of so many whole experiments, each with its pilot, end in "fixed". */
static long count_fixed(double old_rate, double new_rate, long most_trials, long experiments)
{
    struct random random = {1};
    long fixed = 0;
    while (experiments--) {
        long trials = statistics_trials_needed(draw(&random, old_rate, 1000, 8), most_trials);
        struct tally old = draw(&random, old_rate, trials, trials);
        fixed += statistics_show_a_fix(old, draw(&random, new_rate, trials, trials));
    }
    return fixed;
}

static void an_unchanged_build_is_all_but_never_fixed(void **state)
{
    (void)state;
    /* A budget that leaves about five failures a side is the worst case. */
    assert_in_range(count_fixed(0.05, 0.05, 100, 5000), 0, 5);
    assert_in_range(count_fixed(0.5, 0.5, 12, 5000), 0, 5);
    assert_in_range(count_fixed(0.2, 0.2, 100000, 2000), 0, 2);
}

static void a_real_fix_is_nearly_always_shown(void **state)
{
    (void)state;
    assert_in_range(count_fixed(0.9, 0, 100000, 500), 495, 500);
    assert_in_range(count_fixed(0.02, 0, 100000, 500), 495, 500);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rates_match_scipy),
        cmocka_unit_test(p_matches_scipy),
        cmocka_unit_test(a_fix_needs_a_clean_record_and_a_small_p),
        cmocka_unit_test(medians_use_the_ranks_of_the_sign_test),
        cmocka_unit_test(an_unchanged_build_is_all_but_never_fixed),
        cmocka_unit_test(a_real_fix_is_nearly_always_shown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
