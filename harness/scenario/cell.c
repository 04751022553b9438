#include "harness/scenario/cell.h"

#include "harness/common/memory.h"

const char *const placement_names[] = {"free", "spread", "packed", "single", "cross-numa", NULL};
const char *const perturb_names[] = {"auto", "none", "calls", NULL};

void workload_release(struct workload *workload)
{
    strings_free(workload->command);
    strings_free(workload->env);
    free(workload->directory);
    free(workload->input);
    *workload = (struct workload){0};
}

struct workload workload_copy(const struct workload *workload)
{
    return (struct workload){
        .command = strings_copy(workload->command),
        .env = strings_copy(workload->env),
        .directory = string_copy(workload->directory),
        .input = string_copy(workload->input),
        .hosted = workload->hosted,
    };
}

void cell_release(struct cell *cell)
{
    free(cell->scenario);
    free(cell->variant);
    workload_release(&cell->workload);
    EACH (requirement, cell->requirements) {
        free(requirement->file);
        free(requirement->program);
        strings_free(requirement->probe);
        free(requirement->reason);
    }
    arrfree(cell->requirements);
    strings_free(cell->build);
    free(cell->expect.signal);
    free(cell->expect.output);
    free(cell->expect.function);
    free(cell->expect.diagnosis);
    free(cell->failure);
    free(cell->ignore);
    strings_free(cell->focus);
    free(cell->recipes);
    *cell = (struct cell){0};
}
