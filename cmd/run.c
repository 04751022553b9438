/* run, and demo, which is run on the bundled file. */
#include "cmd/invocation.h"

#include "harness/common/files.h"
#include "harness/common/memory.h"
#include "harness/common/text.h"
#include "harness/scenario/scenario.h"
#include "harness/scenario/selection.h"
#include "harness/suite/suite.h"

#include <fnmatch.h>
#include <string.h>
#include <unistd.h>

enum { DEFAULT_SECONDS = 5 };

/* --placement would make the same cell out of each placement that the file lists. */
static void keep_one_placement(struct cell *cells)
{
    long kept = 0;
    EACH (cell, cells) {
        const struct cell *last = kept ? &cells[kept - 1] : NULL;
        if (last && last->threads == cell->threads &&
            string_equal(last->scenario, cell->scenario) &&
            string_equal(last->variant, cell->variant))
            cell_release(cell);
        else
            cells[kept++] = *cell;
    }
    arrsetlen(cells, kept);
}

static void show_listing(const struct cell *suite, void *line)
{
    progress_line_show(line, suite->scenario, ": listing the tests");
}

/* Returns the signal that cut it short, or 0. */
static int list_tests(const struct options *options, struct cell **cells)
{
    struct progress_line line = {0};
    EACH (cell, *cells)
        cell->timeout = options->timeout ?: cell->timeout;
    int interruption = suite_expand(cells, show_listing, &line);
    progress_line_clear(&line);
    return interruption;
}

/* If the only suite could not be listed, there is nothing to run or to report. */
static bool check_listed(const struct cell *cells, struct error *error)
{
    if (arrlen(cells) > 1 || !cells->tests.is_suite || !cells->error_reason)
        return true;
    AUTO_FREE char *output = text_clean(cells->error_output);
    if (*output)
        fprintf(stderr, "%s%s", output, output[strlen(output) - 1] == '\n' ? "" : "\n");
    return fail(error, "%s", cells->error_reason);
}

int run_cells(const struct options *options, struct cell *cells, struct error *error)
{
    if (options->placement != NOT_CHOSEN)
        keep_one_placement(cells);
    /* The user gave no name to the scenario of `suite`, so there a glob means tests. */
    bool is_named = strcmp(options->subcommand, "suite") != 0;
    struct selection selection = selection_open(options->only, is_named ? cells : NULL);
    selection_keep_scenarios(&selection, cells);
    int interruption = list_tests(options, &cells);
    int status = interruption ? EXIT_BY_SIGNAL + interruption : EXIT_UNTESTED;
    if (!interruption && check_listed(cells, error) &&
        selection_keep_tests(&selection, cells, error))
        status = invocation_search(options, cells, DEFAULT_SECONDS, error);
    selection_close(&selection);
    cells_free(cells);
    return status;
}

static bool is_program(const char *path)
{
    struct error unused;
    AUTO_FREE char *here = path_join(".", path);
    AUTO_FREE char *found = program_locate(here, NULL, &unused);
    return found && fnmatch("*.json", path, 0) != 0; /* on some mounts all files are executable */
}

static int run_file(const char *path, const struct options *options, struct error *error)
{
    struct cell *cells = scenario_load(path, error);
    if (!cells && is_program(path))
        fail(error, "%s is not a scenario file; " HUNT_ADVICE, path);
    return cells ? run_cells(options, cells, error) : EXIT_UNTESTED;
}

int run_main(const struct options *options, struct error *error)
{
    if (options->operands || access(DEFAULT_SCENARIO_FILE, F_OK) == 0)
        return run_file(options->operands ? *options->operands : DEFAULT_SCENARIO_FILE, options,
                        error);
    fail(error, "there is no " DEFAULT_SCENARIO_FILE " here; name a file, write one with "
                "jostle init, or try jostle demo");
    return EXIT_UNTESTED;
}

int demo_main(const struct options *options, struct error *error)
{
    AUTO_FREE char *path = path_of_part("scenarios.json");
    return run_file(path, options, error);
}
