#include "harness/recipe/recipe.h"

#include "harness/common/files.h"
#include "harness/common/memory.h"
#include "harness/recipe/candidates.h"

static struct cell copy_what_a_recipe_keeps(const struct cell *cell)
{
    return (struct cell){
        .scenario = string_copy(cell->scenario),
        .variant = string_copy(cell->variant),
        .test = string_copy(cell->test),
        .threads = cell->threads,
        .placement = cell->placement,
        .workload = workload_copy(&cell->workload),
        .reset = strings_copy(cell->reset),
        .timeout = cell->timeout,
        .jobs = cell->jobs,
        .failure = string_copy(cell->failure),
        .ignore = string_copy(cell->ignore),
        .serial = cell->serial || cell->locks, /* in a replay, only its own copies want the locks */
        .setups = commands_copy(cell->setups),
        .cleanups = commands_copy(cell->cleanups),
    };
}

struct recipe recipe_make(const struct cell *cell, const struct plan *plan, struct program *program,
                          const struct finding *finding)
{
    struct recipe recipe = {.cell = copy_what_a_recipe_keeps(cell), .plan = plan_copy(plan)};
    struct workload *workload = &recipe.cell.workload;
    AUTO_FREE char *here = realpath(".", NULL);
    if (!workload->directory)
        workload->directory = string_copy(here);
    if (workload->input && here) {
        AUTO_FREE char *input = workload->input;
        workload->input = path_join(here, input);
    }
    if (finding) {
        recipe.finding = string_copy(finding->id);
        recipe.kind = finding->kind;
        recipe.summary = string_copy(finding->summary);
    }
    EACH (step, recipe.plan.pauses) {
        arrput(recipe.anchors, anchor_make(program, step->site));
        step->site = NO_SITE;
    }
    return recipe;
}

void recipe_release(struct recipe *recipe)
{
    cell_release(&recipe->cell);
    free(recipe->finding);
    free(recipe->summary);
    plan_release(&recipe->plan);
    EACH (anchor, recipe->anchors)
        anchor_release(anchor);
    arrfree(recipe->anchors);
    *recipe = (struct recipe){0};
}

struct cell recipe_cell(const struct recipe *recipe)
{
    return copy_what_a_recipe_keeps(&recipe->cell);
}

int recipe_plan(const struct recipe *recipe, struct program *program, struct plan *plan,
                bool *found)
{
    int count = 0;
    *plan = plan_copy(&recipe->plan);
    for (long i = 0; i < arrlen(plan->pauses); i++) {
        plan->pauses[i].site = anchor_find(&recipe->anchors[i], program);
        count += plan->pauses[i].site != NO_SITE;
        if (found)
            found[i] = plan->pauses[i].site != NO_SITE;
    }
    return count;
}

struct frame recipe_describe_pause(const struct recipe *recipe, int index)
{
    const struct anchor *anchor = &recipe->anchors[index];
    return (struct frame){
        .function = string_copy(anchor_owner(anchor)),
        .file = string_copy(anchor->file),
        .line = anchor->line,
        .module = string_copy(anchor->module),
        .offset = anchor->offset,
        .source = string_copy(anchor->source),
        .inlined = anchor->inlined,
    };
}
