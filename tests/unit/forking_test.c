#include "harness/trial/judging.h"

#include "harness/common/memory.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

/* Each digit is how many threads the next trial of that kind starts; the last repeats. */
static enum launch launch_after(const char *fresh, const char *forked)
{
    struct runner runner = {
        .cell = &(struct cell){0}, .launch = LAUNCH_LATE_FORK, .finished = 2, .facts = FACT_LOADED};
    for (int trial = 0; trial < 40 && runner.launch == LAUNCH_LATE_FORK; trial++) {
        bool is_fresh = !trial || runner_wants_fresh_trial(&runner);
        const char **threads = is_fresh ? &fresh : &forked;
        struct outcome outcome = {.reply.launch = is_fresh ? LAUNCH_FRESH : LAUNCH_LATE_FORK,
                                  .server_trials = trial + 1};
        arrsetlen(outcome.log.threads, (size_t)(**threads - '0'));
        *threads += (*threads)[1] != '\0';
        forking_learn(&runner, outcome.reply.launch, "", &outcome);
        outcome_release(&outcome);
    }
    return runner.launch;
}

static void late_forks_end_only_if_their_trials_keep_differing(void **state)
{
    (void)state;
    assert_int_equal(launch_after("3", "3"), LAUNCH_LATE_FORK);
    assert_int_equal(launch_after("32", "2"), LAUNCH_LATE_FORK);
    assert_int_equal(launch_after("3", "32222322223"), LAUNCH_LATE_FORK);
    assert_int_equal(launch_after("3", "2"), LAUNCH_EARLY_FORK);
    assert_int_equal(launch_after("3", "3332"), LAUNCH_EARLY_FORK);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(late_forks_end_only_if_their_trials_keep_differing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
