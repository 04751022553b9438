/* Where an entrant stands in its round, and what it claims. */
#include "harness/sweep/entrant.h"

#include "harness/common/files.h"
#include "harness/common/memory.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

/*
 * In later rounds, a cell's time is in proportion to these. Most tests soon have tried their few
 * conflicts in every way, and together they must not take most of the budget.
 */
static const double weights[] = {
    [PROSPECT_NONE] = 1.0 / 256, [PROSPECT_SETTLED] = 1.0 / 64, [PROSPECT_VARIED] = 1.0 / 32,
    [PROSPECT_TRIED] = 1.0 / 4,  [PROSPECT_UNTRIED] = 1,
};
static const double WEIGHT_OF_CHANGE = 4;
enum { LARGEST_SCRIPT = 1 << 20 };
enum { RANK_NEEDS_NO_TRIAL, RANK_FAILED_BEFORE, RANK_CHANGED, RANK_USUAL, RANK_ONLY_REPEATED };

/* Of the file that a word names, as a script or as pytest's FILE::TEST does; or 0. */
static uint64_t hash_of_script(const struct workload *workload, const char *word)
{
    AUTO_FREE char *name = string_copy(word);
    *(strstr(name, "::") ?: strchr(name, '\0')) = '\0';
    AUTO_FREE char *path = path_join(workload->directory ?: ".", name);
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size > LARGEST_SCRIPT)
        return 0;
    struct error unused;
    size_t length;
    AUTO_FREE char *text = file_read(path, LARGEST_SCRIPT, &length, &unused);
    return text ? hash_bytes(text, length) : 0;
}

void entrant_note_build(struct entrant *entrant)
{
    const struct cell *cell = entrant->cell;
    struct cell_result *result = entrant->result;
    uint64_t sum = 0;
    bool is_searched = runner_can_perturb(&entrant->session->runner), first_is_module = false;
    EACH (module, entrant->session->runner.program.modules) {
        /* A module's key covers its headers, and with them its build id. */
        sum += (*module)->ours || module_is_system((*module)->path) ? 0 : (*module)->key;
        first_is_module |= string_equal((*module)->name, basename(cell->workload.command[0]));
    }
    for (long i = first_is_module; is_searched && i < arrlen(cell->workload.command); i++)
        sum += hash_of_script(&cell->workload, cell->workload.command[i]);
    free(result->build);
    result->build = string_format("%016" PRIx64, sum);
    entrant->is_changed = !string_equal(result->build, cell->past.build);
    if (entrant->is_changed)
        result->perturbed_before = 0;
}

static double weight_of(const struct entrant *entrant)
{
    enum prospect prospect = search_prospect(entrant->session->search);
    return weights[prospect] * (entrant->is_changed ? WEIGHT_OF_CHANGE : 1);
}

static struct place_in_queue place_of(const struct entrant *entrant)
{
    const struct cell *cell = entrant->cell;
    if (entrant->round == ROUND_LATER)
        return (struct place_in_queue){.due = entrant->cost / weight_of(entrant)};
    if (cell->skip_reason || cell->error_reason)
        return (struct place_in_queue){.rank = RANK_NEEDS_NO_TRIAL};
    if (cell->past.recipes)
        return (struct place_in_queue){RANK_FAILED_BEFORE, entrant->plain_cost};
    if (entrant->is_changed || !cell->past.build)
        return (struct place_in_queue){RANK_CHANGED, entrant->plain_cost};
    return (struct place_in_queue){cell->past.only_repeated ? RANK_ONLY_REPEATED : RANK_USUAL,
                                   (double)cell->past.perturbed};
}

static struct claim claim_of(const struct entrant *entrant)
{
    const struct cell *cell = entrant->cell;
    const struct session *session = entrant->session;
    /* A placement, or the load of a scenario's `jobs`, is part of what is tested. */
    struct claim claim = {
        .machine = cell->serial || cell->placement != PLACEMENT_FREE || (cell->jobs && !cell->test),
        .any_name = cell->reset || (!session && entrant->uses_names),
    };
    EACH (lock, cell->locks)
        claim_add_lock(&claim, *lock);
    if (!session) {
        if (cell->build || cell->setups) /* which must not be run by two at once */
            claim_add_lock(&claim, "");
        return claim;
    }
    const struct runner *runner = &session->runner;
    const struct names *names = &runner->names;
    claim.machine |= session->minds_neighbours;
    claim.any_name |= runner->collides || facts_lack_runtime(runner->facts);
    for (long i = 0; (names->fixed || names->undecided) && i < hmlen(names->latest); i++)
        claim_add_name(&claim, names->latest[i].key);
    for (long i = 0; i < hmlen(names->fixed); i++)
        claim_add_name(&claim, names->fixed[i].key);
    return claim;
}

void entrant_rank(struct entrant *entrant)
{
    entrant->place = place_of(entrant);
    claim_release(&entrant->claim);
    entrant->claim = claim_of(entrant);
}
