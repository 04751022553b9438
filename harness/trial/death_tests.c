/*
 * A descendant's crash is a failure even if the command exits 0, unless every plain trial has it:
 * then the test makes its child crash on purpose.
 */
#include "harness/trial/judging.h"

#include "harness/common/memory.h"

enum { TELLING_FRAMES = 8 };

static bool is_descendants_crash(const struct log *log, const struct event *event)
{
    return event->kind == EVENT_CRASH && event->crash.pid != log->top_pid;
}

/* The program does not change during a hunt, so offsets tell its crashes apart. */
static struct death_test describe(const struct log *log, const struct event *crash)
{
    struct death_test test = {.signal = crash->crash.signal};
    size_t depth;
    const uint64_t *stack = log_words(log, crash, &depth);
    for (size_t i = 0; i < depth && i < TELLING_FRAMES; i++) {
        struct place place = log_place(log, crash, stack[i]);
        if (place.module != NO_MODULE)
            test.place = hash_mix(test.place, hash_mix((uint64_t)place.module, place.offset));
    }
    return test;
}

/*
 * Pairs each death test with one crash, and with `strike` takes those out. A child that is killed,
 * or overflows its stack, dies somewhere else each time, so in a second round its signal will do.
 */
static bool *pair_up(const struct death_test *tests, struct log *log, bool strike)
{
    bool *paired = allocate(arrlenu(tests));
    AUTO_FREE bool *taken = allocate(arrlenu(log->events));
    for (int round = 0; round < 2; round++) {
        EACH (event, log->events) {
            if (!is_descendants_crash(log, event) || taken[event - log->events])
                continue;
            struct death_test seen = describe(log, event);
            for (long i = 0; i < arrlen(tests) && !taken[event - log->events]; i++)
                if (!paired[i] && tests[i].signal == seen.signal &&
                    (round || tests[i].place == seen.place))
                    paired[i] = taken[event - log->events] = true;
            if (strike && taken[event - log->events])
                event->kind = EVENT_NONE;
        }
    }
    return paired;
}

/* What a passing plain trial goes without is no death test. */
static void keep_those_in(struct runner *runner, struct log *log, bool strike)
{
    AUTO_FREE bool *paired = pair_up(runner->death_tests, log, strike);
    for (long i = arrlen(runner->death_tests); i--;)
        if (!paired[i])
            arrdel(runner->death_tests, i);
}

void death_tests_excuse(struct runner *runner, struct outcome *outcome)
{
    if (!runner->death_tests)
        return;
    if (outcome_passed(outcome) && outcome_is_plain(outcome))
        keep_those_in(runner, &outcome->log, true);
    else
        free(pair_up(runner->death_tests, &outcome->log, true));
}

void runner_learn_death_tests(struct runner *runner, struct outcome *plain_trials)
{
    bool first = true;
    EACH (outcome, plain_trials) {
        if (!outcome_passed(outcome))
            continue;
        EACH (event, outcome->log.events)
            if (first && is_descendants_crash(&outcome->log, event))
                arrput(runner->death_tests, describe(&outcome->log, event));
        keep_those_in(runner, &outcome->log, false);
        first = false;
    }
    runner->knows_death_tests = true;
    EACH (outcome, plain_trials)
        outcome_judge_descendants(runner, outcome);
}
