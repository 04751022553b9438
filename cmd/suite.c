#include "cmd/invocation.h"

#include "harness/common/memory.h"
#include "harness/scenario/scenario.h"
#include "harness/suite/suite.h"

#include <string.h>

bool suite_from_options(struct cell *cell, const struct options *options, struct error *error)
{
    *cell = (struct cell){
        .tests = {.is_suite = true,
                  .list = options->list ? command_for_shell(options->list) : NULL},
    };
    if (!workload_from_words(&cell->workload, options->command, error))
        return false;
    bool is_program = strstr(basename(cell->workload.command[0]), TEST_PLACEHOLDER);
    cell->scenario = is_program ? string_copy("tests") : workload_name(&cell->workload);
    return true;
}

int suite_main(const struct options *options, struct error *error)
{
    struct cell *cells = NULL;
    if (suite_from_options(arraddnptr(cells, 1), options, error))
        return run_cells(options, cells, error);
    cells_free(cells);
    return EXIT_UNTESTED;
}
