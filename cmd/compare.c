/* compare: two commands, or two variants in a scenario file. */
#include "cmd/invocation.h"

#include "harness/common/memory.h"
#include "harness/common/names.h"
#include "harness/common/values.h"
#include "harness/compare/compare.h"
#include "harness/recipe/recipe.h"
#include "harness/scenario/scenario.h"
#include "harness/scenario/services.h"

enum { DEFAULT_SECONDS = 60 };

static bool add_command(struct cell **cells, const char *variant, const char *text,
                        struct error *error)
{
    arrput(*cells, (struct cell){.variant = string_copy(variant)});
    struct cell *cell = &arrlast(*cells);
    char **words = NULL;
    /* With the variables in front of the words again, a PATH among them is heeded. */
    bool ok = parse_command(text, &words, &words, error) &&
              workload_from_words(&cell->workload, words, error);
    strings_free(words);
    if (ok)
        cell->scenario = workload_name(&cell->workload);
    return ok || fail(error, "the %s command: %s", variant, error->text);
}

static char *full_name(const struct cell *cell)
{
    return cell->variant ? string_format("%s/%s", cell->scenario, cell->variant)
                         : string_copy(cell->scenario);
}

static bool is_named(const struct cell *cell, const char *name)
{
    AUTO_FREE char *full = full_name(cell);
    return string_equal(full, name);
}

static bool check_name(const struct cell *cells, const char *name, const char *file,
                       struct error *error)
{
    char **names = NULL;
    EACH (cell, cells)
        arrput(names, full_name(cell));
    arrput(names, NULL);
    bool known = names_find((const char *const *)names, name) >= 0;
    const char *nearest = known ? NULL : names_nearest((const char *const *)names, name);
    if (!known)
        fail(error, "%s has no variant \"%s\"; %s %s", file, name,
             nearest ? "the nearest is" : "name one such as", nearest ?: names[0]);
    strings_free(names);
    return known;
}

static bool same_setting(const struct options *options, const struct cell *a, const struct cell *b)
{
    return a->threads == b->threads &&
           (options->placement != NOT_CHOSEN || a->placement == b->placement);
}

/* Pairs the variants at each thread count and placement that they share. */
static struct matchup *match_variants(const struct options *options, const struct cell *cells,
                                      struct error *error)
{
    char *const *names = options->operands;
    if (!check_name(cells, names[OLD], options->file, error) ||
        !check_name(cells, names[NEW], options->file, error))
        return NULL;
    EACH (cell, cells) {
        if (cell->tests.is_suite && (is_named(cell, names[OLD]) || is_named(cell, names[NEW]))) {
            fail(error, "%s is a whole suite; compare the command of one of its tests",
                 cell->scenario);
            return NULL;
        }
    }
    struct matchup *matchups = NULL;
    EACH (old, cells) {
        if (!is_named(old, names[OLD]))
            continue;
        EACH (new, cells) {
            bool repeats = matchups && same_setting(options, old, arrlast(matchups).cells[OLD]);
            if (!repeats && same_setting(options, old, new) && is_named(new, names[NEW]))
                arrput(matchups, ((struct matchup){{old, new}}));
        }
    }
    if (!matchups)
        fail(error, "%s and %s share no thread count and placement", names[OLD], names[NEW]);
    return matchups;
}

/* The operand takes the place of the service at this index, or of the command if that is -1. */
static void adopt_workload(struct workload *workload, const struct workload *recipe, int service)
{
    if (service >= 0) {
        struct workload typed = *workload;
        *workload = workload_copy(recipe);
        services_replace(workload, service, &typed);
        workload_release(&typed);
        return;
    }
    for (long i = arrlen(recipe->env); i--;)
        arrins(workload->env, 0, string_copy(recipe->env[i]));
    workload->input = string_copy(recipe->input);
    workload->services = services_copy(recipe->services);
    workload->has_placeholders |= recipe->has_placeholders;
}

/* What the recipe's command ran with, where the operand does not say otherwise. */
static void adopt_settings(struct cell *cell, const struct cell *recipe, int service)
{
    adopt_workload(&cell->workload, &recipe->workload, service);
    cell->reset = strings_copy(recipe->reset);
    cell->placement = recipe->placement;
    cell->timeout = recipe->timeout;
    cell->jobs = recipe->jobs;
    cell->serial = recipe->serial;
}

static int run_matchups(const struct options *options, struct cell *cells,
                        const struct matchup *matchups, const struct recipe *recipe,
                        struct error *error)
{
    struct invocation invocation;
    if (!invocation_open(&invocation, options, matchups->cells[NEW]->workload.directory, error))
        return EXIT_UNTESTED;
    char *const *old = matchups->cells[OLD]->workload.command;
    int service = recipe ? services_find_like(&recipe->cell.workload, old) : -1;
    EACH (cell, cells) {
        /* The file's budgets suit a nightly run, and are too short for a proof. */
        cell->time = 0;
        cell->trials = 0;
        if (!is_named(cell, options->operands[OLD]))
            expectation_release(&cell->expect); /* the new build is to pass, whatever it inherits */
        if (recipe && !options->file)
            adopt_settings(cell, &recipe->cell, service);
        invocation_configure(&invocation, cell, DEFAULT_SECONDS / (double)arrlen(matchups));
    }
    compare_builds(invocation.engine, matchups,
                   options->time || options->trials || options->keep_going, recipe,
                   &invocation.result);
    return invocation_close(&invocation, error);
}

int compare_main(const struct options *options, struct error *error)
{
    struct recipe recipe = {0};
    if (options->recipe && !recipe_read(options->recipe, &recipe, error))
        return EXIT_UNTESTED;
    struct cell *cells = NULL;
    struct matchup *matchups = NULL;
    if (options->file) {
        cells = scenario_load(options->file, error);
        matchups = cells ? match_variants(options, cells, error) : NULL;
    } else if (add_command(&cells, "old", options->operands[OLD], error) &&
               add_command(&cells, "new", options->operands[NEW], error)) {
        arrput(matchups, ((struct matchup){{&cells[OLD], &cells[NEW]}}));
    }
    int status =
        matchups ? run_matchups(options, cells, matchups, options->recipe ? &recipe : NULL, error)
                 : EXIT_UNTESTED;
    arrfree(matchups);
    cells_free(cells);
    recipe_release(&recipe);
    return status;
}
