#include "harness/suite/suite.h"

#include "harness/common/files.h"
#include "harness/common/memory.h"
#include "harness/common/text.h"
#include "harness/scenario/per_trial.h"
#include "harness/suite/arguments.h"
#include "harness/suite/listing.h"

#include <string.h>

/* GoogleTest is last, since only it has to read the program. */
static const struct test_runner *const known_runners[] = {
    &ctest_runner, &meson_runner, &cargo_runner, &pytest_runner, &gtest_runner,
};

struct expansion {
    struct supervisor *supervisor;
    void (*on_progress)(const struct cell *suite, void *context);
    void *context;
    const struct cell *current;
    char **builds; /* those that have succeeded */
    struct cell *cells;
};

static const struct test_runner *find_runner(const struct cell *suite, struct error *error)
{
    if (suite->tests.list) {
        if (list_runner.recognises(&suite->workload))
            return &list_runner;
        fail(error, "the command has no " TEST_PLACEHOLDER " to stand for each listed name");
        return NULL;
    }
    for (size_t i = 0; i < COUNT_OF(known_runners); i++)
        if (known_runners[i]->recognises(&suite->workload))
            return known_runners[i];
    fail(error,
         "%s is not a GoogleTest program, ctest, meson test, cargo test or pytest; for another "
         "runner give --list 'CMD', or \"tests\": {\"list\": CMD} in a scenario, and "
         "put " TEST_PLACEHOLDER " in the command",
         suite->workload.command[0]);
    return NULL;
}

bool suite_check(const struct cell *suite, struct error *error)
{
    return find_runner(suite, error);
}

static bool list_tests(struct listing *listing)
{
    const struct test_runner *runner = find_runner(listing->suite, listing->error);
    if (!runner || !(listing->scratch = supervisor_make_scratch(listing->error)))
        return false;
    bool ok = runner->list(listing);
    folder_remove(listing->scratch);
    if (!ok || listing->tests)
        return ok;
    AUTO_FREE char *command =
        text_quote_command(listing->suite->tests.list ?: listing->suite->workload.command);
    return fail(listing->error, "no test is selected by: %s", command);
}

/* What the user set for the suite counts for more than what the runner says of one test. */
static void settle(struct cell *test, const struct cell *suite)
{
    test->timeout = suite->timeout ?: test->timeout;
    if (test->workload.has_placeholders) { /* a test's name is never one */
        per_trial_protect(test->workload.command, test->test);
        per_trial_protect(test->workload.env, test->test);
    }
    if (test->reset && !string_equal(test->workload.directory, suite->workload.directory)) {
        char **moved = NULL;
        arguments_add(&moved, "env", "-C", suite->workload.directory, NULL);
        arguments_take(&moved, test->reset);
        test->reset = moved;
    }
}

/* Gives the suite's tests, or else the suite itself with the reason why there are none. */
static struct cell *expand(struct expansion *expansion, const struct cell *suite, long room)
{
    struct error error = {0};
    struct listing listing = {
        .supervisor = expansion->supervisor, .suite = suite, .room = room, .error = &error};
    struct cell *tests = NULL;
    char **notes = NULL;
    const char *lack = chore_find_lack(expansion->supervisor, suite, &notes);
    if (!lack &&
        chore_build(expansion->supervisor, suite, &expansion->builds, &listing.output, &error) &&
        list_tests(&listing)) {
        tests = listing_take_tests(&listing);
        EACH (test, tests)
            settle(test, suite);
    } else {
        arrput(tests, cell_copy(suite));
        tests->skip_reason = string_copy(lack);
        EACH (note, notes)
            string_append(&tests->skip_reason, "; %s", *note);
        tests->error_reason = lack ? NULL : string_copy(error.text);
        tests->error_output = string_copy(listing.output);
    }
    strings_free(notes);
    listing_release(&listing);
    return tests;
}

/* How many cells from `first` on differ only in placement, and so share one listing. */
static long count_placements(const struct cell *first, const struct cell *end)
{
    const struct cell *cell = first + 1;
    while (cell < end && cell->threads == first->threads &&
           string_equal(cell->scenario, first->scenario) &&
           string_equal(cell->variant, first->variant))
        cell++;
    return cell - first;
}

static void add_tests(struct expansion *expansion, const struct cell *suite, long placements,
                      long others)
{
    expansion->current = suite;
    struct cell *tests = expand(expansion, suite, (SCENARIO_MAX_CELLS - others) / placements);
    EACH (test, tests) {
        arrput(expansion->cells, *test);
        for (long i = 1; i < placements; i++) {
            arrput(expansion->cells, cell_copy(test));
            arrlast(expansion->cells).placement = suite[i].placement;
        }
    }
    arrfree(tests);
}

static void report_progress(void *context)
{
    const struct expansion *expansion = context;
    if (expansion->current)
        expansion->on_progress(expansion->current, expansion->context);
}

int suite_expand(struct cell **cells, void (*on_progress)(const struct cell *suite, void *context),
                 void *context)
{
    struct error error;
    struct expansion expansion = {.on_progress = on_progress, .context = context};
    struct supervisor *supervisor = supervisor_open(report_progress, &expansion, &error);
    expansion.supervisor = supervisor;
    const struct cell *end = *cells + arrlen(*cells);
    for (struct cell *cell = *cells; cell < end;) {
        if (cell->tests.is_suite && supervisor && !supervisor_interruption(supervisor)) {
            long placements = count_placements(cell, end);
            add_tests(&expansion, cell, placements,
                      arrlen(expansion.cells) + (end - cell) - placements);
            cell += placements;
            continue;
        }
        if (cell->tests.is_suite && !supervisor)
            cell->error_reason = string_copy(error.text);
        arrput(expansion.cells, *cell);
        *cell++ = (struct cell){0};
    }
    int interruption = supervisor ? supervisor_interruption(supervisor) : 0;
    if (supervisor)
        supervisor_close(supervisor);
    strings_free(expansion.builds);
    cells_free(*cells);
    *cells = expansion.cells;
    return interruption;
}
