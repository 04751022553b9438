/* A recipe is either refused with a message, or is safe to hand to the runtime. */
#include "harness/recipe/recipe.h"
#include "harness/common/json.h"
#include "harness/common/memory.h"
#include "harness/program/program.h"

#include <assert.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check(const struct recipe *recipe)
{
    struct program program = {0};
    struct plan plan;
    recipe_plan(recipe, &program, &plan, NULL);
    assert(recipe->cell.workload.command && arrlen(plan.pauses) <= PLAN_MAX_PAUSES);
    EACH (step, plan.pauses) {
        assert(step->site >= NO_SITE && step->site < arrlen(program.sites));
        assert(step->until >= UNTIL_QUIET && step->until < arrlen(plan.pauses));
        assert(!step->thread.text[THREAD_NAME_BYTES - 1]);
    }
    plan_release(&plan);
    program_release(&program);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct json json;
    struct recipe recipe;
    struct error error = {""};
    json_parse(&json, "recipe.json", (const char *)data, size, &error);
    if (recipe_from_json(&json, &recipe))
        check(&recipe);
    else
        assert(*error.text);
    recipe_release(&recipe);
    json_close(&json);
    return 0;
}
