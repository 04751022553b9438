#include "cmd/invocation.h"

#include "harness/common/memory.h"
#include "harness/scenario/scenario.h"

enum { DEFAULT_SECONDS = 30 };

int hunt_main(const struct options *options, struct error *error)
{
    struct cell *cells = NULL;
    arrput(cells, (struct cell){0});
    int status = EXIT_UNTESTED;
    if (workload_from_words(&cells->workload, options->command, error)) {
        cells->scenario = workload_name(&cells->workload);
        status = invocation_search(options, cells, DEFAULT_SECONDS, error);
    }
    cells_free(cells);
    return status;
}
