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

void expectation_release(struct expectation *expect)
{
    free(expect->signal);
    free(expect->output);
    free(expect->function);
    free(expect->diagnosis);
    free(expect->test);
    *expect = (struct expectation){0};
}

void requirements_free(struct requirement *requirements)
{
    EACH (requirement, requirements) {
        free(requirement->file);
        free(requirement->program);
        strings_free(requirement->probe);
        free(requirement->reason);
    }
    arrfree(requirements);
}

void cell_release(struct cell *cell)
{
    free(cell->scenario);
    free(cell->variant);
    free(cell->test);
    workload_release(&cell->workload);
    requirements_free(cell->requirements);
    strings_free(cell->build);
    strings_free(cell->reset);
    expectation_release(&cell->expect);
    free(cell->failure);
    free(cell->ignore);
    strings_free(cell->focus);
    free(cell->recipes);
    *cell = (struct cell){0};
}
