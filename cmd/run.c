/* run, and demo, which is run on the bundled file. */
#include "cmd/flow.h"

#include "harness/common/files.h"
#include "harness/common/memory.h"
#include "harness/common/names.h"
#include "harness/scenario/scenario.h"

#include <fnmatch.h>
#include <unistd.h>

enum { DEFAULT_SECONDS = 5 };

static bool matches(const char *glob, const struct cell *cell)
{
    AUTO_FREE char *full = string_format("%s/%s", cell->scenario, cell->variant ?: "");
    return string_equal(glob, cell->scenario) || !fnmatch(glob, cell->scenario, 0) ||
           (cell->variant && !fnmatch(glob, full, 0));
}

static bool check_matches(const char *glob, const struct cell *cells, struct error *error)
{
    const char **names = NULL;
    EACH (cell, cells)
        if (matches(glob, cell))
            return true;
    EACH (cell, cells)
        arrput(names, cell->scenario);
    arrput(names, NULL);
    const char *nearest = names_nearest(names, glob);
    arrfree(names);
    fail(error, "--only %s matches no scenario or scenario/variant", glob);
    return nearest && fail(error, "%s; the nearest scenario is %s", error->text, nearest);
}

static bool is_wanted(const struct options *options, const struct cell *cell,
                      const struct cell *last_kept)
{
    /* --placement would make the same cell out of each placement that the file lists. */
    if (options->placement != NOT_CHOSEN && last_kept && last_kept->threads == cell->threads &&
        string_equal(last_kept->scenario, cell->scenario) &&
        string_equal(last_kept->variant, cell->variant))
        return false;
    EACH (glob, options->only)
        if (matches(*glob, cell))
            return true;
    return !options->only;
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
    struct cell *cells = scenario_load(path, error), *kept = NULL;
    bool ok = cells;
    if (!ok && is_program(path))
        fail(error, "%s is not a scenario file; " HUNT_ADVICE, path);
    EACH (glob, options->only)
        ok = ok && check_matches(*glob, cells, error);
    EACH (cell, cells) {
        if (ok && is_wanted(options, cell, kept ? &arrlast(kept) : NULL))
            arrput(kept, *cell);
        else
            cell_release(cell);
    }
    arrfree(cells);
    int status = kept ? flow_search(options, kept, DEFAULT_SECONDS, error) : EXIT_UNTESTED;
    cells_free(kept);
    return status;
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
