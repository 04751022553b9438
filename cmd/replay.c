#include "cmd/invocation.h"

#include "harness/common/files.h"
#include "harness/common/memory.h"
#include "harness/recipe/recipe.h"
#include "harness/scenario/services.h"

enum { DEFAULT_TRIALS = 20 };

/* A command typed here is meant from the current directory. The recipe's variables still apply. */
static bool replace_command(struct workload *workload, char *const *words, struct error *error)
{
    struct workload typed = {0};
    bool ok = workload_from_words(&typed, words, error);
    int service = ok ? services_find_like(workload, typed.command) : -1;
    if (service >= 0)
        services_replace(workload, service, &typed);
    workload_release(&typed);
    if (!ok || service >= 0)
        return ok;
    strings_free(workload->command);
    free(workload->directory);
    workload->command = NULL;
    workload->directory = NULL;
    workload->hosted = false;
    return workload_from_words(workload, words, error);
}

static bool require_gdb(struct error *error)
{
    AUTO_FREE char *path = program_locate("gdb", getenv("PATH"), error);
    return path;
}

int replay_main(const struct options *options, struct error *error)
{
    struct recipe recipe;
    if (!recipe_read(options->operands[0], &recipe, error))
        return EXIT_UNTESTED;
    struct cell cell = recipe_cell(&recipe);
    cell.scenario = cell.scenario ?: workload_name(&cell.workload);
    struct invocation invocation;
    int status = EXIT_UNTESTED;
    if ((!options->command || replace_command(&cell.workload, options->command, error)) &&
        (!options->gdb || require_gdb(error)) &&
        invocation_open(&invocation, options, cell.workload.directory, error)) {
        struct cell_result outcome = {0};
        cell.trials = DEFAULT_TRIALS;
        invocation_configure(&invocation, &cell, 0);
        engine_replay(invocation.engine, &cell, &recipe, options->gdb, &outcome);
        arrput(invocation.result.cells, outcome);
        status = invocation_close(&invocation, error);
    }
    cell_release(&cell);
    recipe_release(&recipe);
    return status;
}
