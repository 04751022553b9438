#include "harness/scenario/selection.h"

#include "harness/common/memory.h"
#include "harness/common/names.h"

#include <fnmatch.h>
#include <string.h>

typedef bool matcher(const char *glob, const struct cell *cell);

/* A name such as test[1] selects itself, though as a glob it would not. */
static bool name_matches(const char *glob, const char *name)
{
    return string_equal(glob, name) || !fnmatch(glob, name, 0);
}

static bool scenario_matches(const char *glob, const struct cell *cell)
{
    AUTO_FREE char *full = string_format("%s/%s", cell->scenario, cell->variant ?: "");
    return name_matches(glob, cell->scenario) || (cell->variant && name_matches(glob, full));
}

static bool test_matches(const char *glob, const struct cell *cell)
{
    /* A suite that could not be listed may hold any test, and its verdict must not be lost. */
    if (!cell->test)
        return cell->tests.is_suite;
    AUTO_FREE char *full = string_format("%s/%s%s%s", cell->scenario, cell->variant ?: "",
                                         cell->variant ? "/" : "", cell->test);
    size_t stem = strlen(cell->scenario) + 1;
    return name_matches(glob, cell->test) ||
           (!strncmp(glob, full, stem) && name_matches(glob, full));
}

static bool any_cell(matcher *matches, const char *glob, const struct cell *cells)
{
    EACH (cell, cells)
        if (matches(glob, cell))
            return true;
    return false;
}

static bool any_glob(matcher *matches, char *const *globs, const struct cell *cell)
{
    EACH (glob, globs)
        if (matches(*glob, cell))
            return true;
    return false;
}

struct selection selection_open(char *const *globs, const struct cell *cells)
{
    struct selection selection = {0};
    EACH (glob, globs) {
        char ***kind = any_cell(scenario_matches, *glob, cells) ? &selection.scenario_globs
                                                                : &selection.test_globs;
        arrput(*kind, *glob);
    }
    return selection;
}

void selection_close(struct selection *selection)
{
    arrfree(selection->scenario_globs);
    arrfree(selection->test_globs);
}

static void keep_selected(const struct selection *selection, struct cell *cells)
{
    long kept = 0;
    EACH (cell, cells) {
        if (any_glob(scenario_matches, selection->scenario_globs, cell) ||
            any_glob(test_matches, selection->test_globs, cell))
            cells[kept++] = *cell;
        else
            cell_release(cell);
    }
    arrsetlen(cells, kept);
}

void selection_keep_scenarios(const struct selection *selection, struct cell *cells)
{
    if (selection->scenario_globs && !selection->test_globs)
        keep_selected(selection, cells);
}

static bool refuse(const char *glob, const struct cell *cells, struct error *error)
{
    const char **names = NULL;
    bool has_tests = false;
    EACH (cell, cells) {
        arrput(names, cell->scenario);
        if (cell->test)
            arrput(names, cell->test);
        has_tests = has_tests || cell->test;
    }
    arrput(names, NULL);
    const char *nearest = names_nearest(names, glob);
    arrfree(names);
    fail(error, "--only %s matches no %sscenario or scenario/variant", glob,
         has_tests ? "test, " : "");
    return nearest && fail(error, "%s; the nearest %s is %s", error->text,
                           has_tests ? "name" : "scenario", nearest);
}

bool selection_keep_tests(const struct selection *selection, struct cell *cells,
                          struct error *error)
{
    EACH (glob, selection->test_globs)
        if (!any_cell(test_matches, *glob, cells))
            return refuse(*glob, cells, error);
    if (selection->test_globs)
        keep_selected(selection, cells);
    return true;
}
