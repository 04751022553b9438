#include "harness/suite/fixtures.h"

#include "harness/common/memory.h"
#include "harness/common/text.h"
#include "harness/supervise/chore.h"

/* Ctrl-C does not end a clean-up, so its limit is the shorter. */
static const double SETUP_TIMEOUT = CHORE_BUILD_TIMEOUT, CLEANUP_TIMEOUT = 300;

/* Both are entries of stb_ds maps, which keep their order. The key is the quoted command. */
struct setup {
    char *key;
    struct chore_end end;
    struct worker *keeper;
};

struct cleanup {
    char *key;
    char **command;
};

/* Backwards, since they run from the last noted to the first. */
static void note_cleanups(struct fixtures *fixtures, const struct cell *cell)
{
    for (long i = arrlen(cell->cleanups) - 1; i >= 0; i--) {
        AUTO_FREE char *key = text_quote_command(cell->cleanups[i]);
        if (shgeti(fixtures->cleanups, key) >= 0)
            continue;
        struct cleanup cleanup = {string_copy(key), strings_copy(cell->cleanups[i])};
        shputs(fixtures->cleanups, cleanup);
    }
}

bool fixtures_set_up(struct fixtures *fixtures, struct supervisor *supervisor,
                     const struct cell *cell, char **output, struct error *error)
{
    note_cleanups(fixtures, cell);
    EACH (command, cell->setups) {
        AUTO_FREE char *key = text_quote_command(*command);
        if (shgeti(fixtures->setups, key) < 0) {
            struct chore chore = {.workload.command = *command, .timeout = SETUP_TIMEOUT};
            struct setup setup = {.key = string_copy(key)};
            setup.end = chore_run_and_keep(supervisor, &chore, &setup.keeper);
            shputs(fixtures->setups, setup);
        }
        const struct chore_end *end = &shgetp(fixtures->setups, key)->end;
        if (!end->ok) {
            *output = string_copy(end->output);
            return fail(error, "a fixture's set-up %s: %s", end->how.text, key);
        }
    }
    return true;
}

void fixtures_clean_up(struct fixtures *fixtures, struct supervisor *supervisor, char ***problems)
{
    for (long i = shlen(fixtures->cleanups) - 1; i >= 0; i--) {
        struct cleanup *cleanup = &fixtures->cleanups[i];
        struct chore chore = {
            .workload.command = cleanup->command, .timeout = CLEANUP_TIMEOUT, .must_finish = true};
        struct chore_end end = chore_run(supervisor, &chore);
        if (!end.ok)
            arrput(*problems, string_format("not cleaned up: a fixture's clean-up %s: %s",
                                            end.how.text, cleanup->key));
        free(end.output);
        free(cleanup->key);
        strings_free(cleanup->command);
    }
    for (long i = 0; i < shlen(fixtures->setups); i++) {
        struct setup *setup = &fixtures->setups[i];
        if (setup->keeper)
            worker_close(setup->keeper);
        free(setup->end.output);
        free(setup->key);
    }
    shfree(fixtures->cleanups);
    shfree(fixtures->setups);
}
