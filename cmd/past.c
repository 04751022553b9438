/* What a baseline tells tonight's search: which cells come first, and what to replay in them. */
#include "cmd/invocation.h"

#include "harness/common/files.h"
#include "harness/common/memory.h"

struct namesakes {
    char *key;
    struct cell **value; /* an stb_ds array: they differ in threads or placement */
};

static struct cell **look_up(struct namesakes **index, const char *scenario, const char *variant,
                             const char *test)
{
    AUTO_FREE char *key = result_key(scenario, variant, test);
    return shget(*index, key);
}

static void recall_effort(struct cell *cell, const struct cell_result *old)
{
    if (old->threads != cell->threads ||
        !string_equal(old->placement, placement_names[cell->placement]))
        return;
    free(cell->past.build);
    cell->past.build = string_copy(old->build);
    free(cell->past.ledger);
    cell->past.ledger = string_copy(old->ledger);
    cell->past.perturbed = old->perturbed_before + old->perturbed;
    cell->past.only_repeated = old->coverage && old->coverage->only_repeated;
}

void past_recall(struct invocation *invocation, struct cell *const *cells)
{
    if (!invocation->options->baseline)
        return;
    struct namesakes *index = NULL;
    sh_new_arena(index);
    EACH (cell, cells) {
        AUTO_FREE char *key = result_key((*cell)->scenario, (*cell)->variant, (*cell)->test);
        struct cell **known = shget(index, key);
        arrput(known, *cell);
        shput(index, key, known);
    }
    EACH (old, invocation->baseline.cells) {
        struct cell **namesakes = look_up(&index, old->scenario, old->variant, old->test);
        EACH (cell, namesakes)
            recall_effort(*cell, old);
    }
    EACH (past, invocation->baseline.history) {
        struct cell **namesakes = look_up(&index, past->scenario, past->variant, past->test);
        if (past->id)
            engine_remember_id(invocation->engine, past->scenario, past->variant, past->id);
        for (long i = 0; past->recipe && i < arrlen(namesakes); i++)
            arrput(namesakes[i]->past.recipes, path_join(invocation->out, past->recipe));
    }
    for (long i = 0; i < shlen(index); i++)
        arrfree(index[i].value);
    shfree(index);
}
