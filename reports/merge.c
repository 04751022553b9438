/*
 * Merging stored results. Shards of one run meet by the index of each cell, other results by its
 * name and command. Whatever does not belong is named as a problem, and its failures are kept.
 */
#include "harness/common/memory.h"
#include "harness/common/text.h"
#include "harness/result/schema.h"
#include "reports/attachments.h"
#include "reports/history.h"
#include "reports/reports.h"
#include "reports/topics.h"
#include "reports/wording.h"

#include <string.h>

#define MISSING "missing: "

struct position {
    char *key;
    long value;
};

struct merge {
    struct result *result; /* which describes the first input until the end */
    const char *first;     /* that input's folder */
    bool several;
    struct position *cells, *findings, *notes, *seeds;
    struct {
        char *key;
        const char *value;
    } * runs, *shards; /* the folder in which each was first seen */
    int *indexes;      /* of the shards that belong */
    long own_cells;    /* how many different cells those hold */
};

#define add_problem(merge, ...) arrput((merge)->result->problems, string_format(__VA_ARGS__))

#define SWAP(a, b)                                                                                 \
    do {                                                                                           \
        __typeof__(a) swapped = (a);                                                               \
        (a) = (b);                                                                                 \
        (b) = swapped;                                                                             \
    } while (0)

/* Where `key` was first put, which is `next` if this is the first time. Takes over `key`. */
static long find_or_add(struct position **map, char *key, long next)
{
    if (shgeti(*map, key) < 0)
        shput(*map, key, next);
    long position = shget(*map, key);
    free(key);
    return position;
}

/* Of two findings with one id and test, the better explained one speaks for both. */
static void add_findings(struct merge *merge, long position, struct finding **list,
                         struct finding *findings)
{
    ptrdiff_t which_list = (char *)list - (char *)&merge->result->cells[position];
    EACH (finding, findings) {
        long next = arrlen(*list), at = next;
        if (finding->id)
            at = find_or_add(&merge->findings,
                             string_format("%ld %td %s %s", position, which_list, finding->id,
                                           finding->test ?: ""),
                             next);
        if (at == next)
            arrput(*list, (struct finding){0});
        struct finding *kept = &(*list)[at];
        long count = kept->count + finding->count;
        /* A shard that did not accept it has failed the cell. */
        bool accepted = finding->accepted && (at == next || kept->accepted);
        if (at == next || finding_explains_better(finding, kept))
            SWAP(*kept, *finding);
        kept->accepted = accepted;
        kept->count = count;
    }
}

static void add_note(struct merge *merge, long position, const char *note)
{
    char ***notes = &merge->result->cells[position].notes;
    long next = arrlen(*notes);
    if (note && find_or_add(&merge->notes, string_format("%ld %s", position, note), next) == next)
        arrput(*notes, string_copy(note));
}

/* Shards search alike, so what they tried overlaps, and only the most of it is certain. */
static void add_coverage(struct cell_result *cell, struct cell_result *part)
{
    if (!cell->coverage ||
        (part->coverage && part->coverage->conflicts.tried > cell->coverage->conflicts.tried))
        SWAP(cell->coverage, part->coverage);
    for (long i = 0; part->coverage && i < arrlen(part->coverage->gaps); i++)
        strings_add_once(&cell->coverage->gaps, part->coverage->gaps[i]);
}

/* Adds one more search of the same cell. */
static void add_search(struct merge *merge, long position, struct cell_result *part)
{
    static const int weights[] = {
        [VERDICT_SKIP] = 0,       [VERDICT_PASS] = 1,  [VERDICT_MISSED] = 2, [VERDICT_UNTESTED] = 3,
        [VERDICT_REPRODUCED] = 4, [VERDICT_ERROR] = 5, [VERDICT_FAIL] = 6};
    struct cell_result *cell = &merge->result->cells[position];
    if (weights[part->verdict] > weights[cell->verdict]) {
        SWAP(cell->verdict, part->verdict);
        SWAP(cell->broken, part->broken);
        SWAP(cell->reason, part->reason);
        SWAP(cell->output, part->output);
    }
    if (part->verdict != VERDICT_MISSED && !string_equal(part->reason, cell->reason))
        add_note(merge, position, part->reason);
    add_coverage(cell, part);
    if (!cell->build)
        SWAP(cell->build, part->build);
    if (part->ledger) /* whoever reads it takes the highest count of each conflict */
        string_append(&cell->ledger, "%s", part->ledger);
    if (part->perturbed_before > cell->perturbed_before) /* the shards share their earlier nights */
        cell->perturbed_before = part->perturbed_before;
    cell->trials += part->trials;
    cell->failed += part->failed;
    cell->perturbed += part->perturbed;
    cell->seconds += part->seconds;
    if (part->first_failure_seconds >= 0 &&
        (cell->first_failure_seconds < 0 ||
         part->first_failure_seconds < cell->first_failure_seconds)) {
        cell->first_failure_seconds = part->first_failure_seconds;
        cell->first_failure_trial = part->first_failure_trial;
    }
    for (long i = 0; i < arrlen(cell->pauses) && i < arrlen(part->pauses); i++)
        cell->pauses[i].fired += part->pauses[i].fired;
}

static char *name_and_command(const struct cell_result *cell)
{
    AUTO_FREE char *name = say_cell(cell), *command = text_quote_command(cell->command);
    return string_format("%s\n%s", name, command);
}

/* `stranger` is the folder of an input that does not belong, whose cells stay apart. */
static void add_cell(struct merge *merge, struct cell_result *part, const char *stranger)
{
    struct result *result = merge->result;
    char *key = stranger              ? string_format("%s\n%d", stranger, part->index)
                : result->shard.count ? string_format("%d", part->index)
                                      : name_and_command(part);
    long next = arrlen(result->cells), position = find_or_add(&merge->cells, key, next);
    struct cell_result lists = {.findings = part->findings,
                                .warnings = part->warnings,
                                .gone = part->gone,
                                .notes = part->notes};
    part->findings = part->warnings = part->gone = NULL;
    part->notes = NULL;
    if (position == next) {
        if (stranger || !result->shard.count)
            part->index = result->shard.cells + (int)next;
        merge->own_cells += !stranger;
        arrput(result->cells, *part);
        *part = (struct cell_result){0};
    } else {
        add_search(merge, position, part);
    }
    add_findings(merge, position, &result->cells[position].findings, lists.findings);
    add_findings(merge, position, &result->cells[position].warnings, lists.warnings);
    add_findings(merge, position, &result->cells[position].gone, lists.gone);
    EACH (note, lists.notes)
        add_note(merge, position, *note);
    cell_result_release(&lists);
}

/* What sets `part` apart from the run being merged, or NULL. */
static const char *mismatch(const struct result *run, const struct result *part)
{
    if (run->shard.count != part->shard.count)
        return "number of shards";
    if (!run->shard.count)
        return NULL;
    if (run->shard.cells != part->shard.cells || !string_equal(run->shard.suite, part->shard.suite))
        return "set of cells";
    if (!string_equal(run->commit, part->commit))
        return "commit";
    return string_equal(run->version, part->version) ? NULL : "version of jostle";
}

/* The same for copies of one result, wherever they lie. */
static char *fingerprint(const struct result *part)
{
    AUTO_FREE char *provenance = say_provenance(part);
    size_t hash = stbds_hash_string(provenance, 0);
    EACH (cell, part->cells) {
        AUTO_FREE char *name = say_cell(cell);
        AUTO_FREE char *text =
            string_format("%s %d %ld %a", name, cell->verdict, cell->trials, cell->seconds);
        hash = stbds_hash_string(text, hash);
    }
    return string_format("%d-%012zx", part->shard.index, hash & 0xffffffffffff);
}

static void note_shard(struct merge *merge, const struct shard *shard, const char *folder)
{
    AUTO_FREE char *index = string_format("%d", shard->index);
    const char *earlier = shget(merge->shards, index);
    if (earlier) {
        add_problem(merge, "repeated: shard %d/%d is in both %s and %s", shard->index, shard->count,
                    earlier, folder);
        return;
    }
    shput(merge->shards, index, folder);
    arrput(merge->indexes, shard->index);
}

static void take_description(struct merge *merge, const struct result *part, const char *folder)
{
    struct result description = *part;
    char **problems = merge->result->problems;
    description.cells = NULL;
    description.history = NULL;
    description.problems = NULL;
    description.seed = NULL;
    record_copy(&result_record, merge->result, &description);
    merge->result->problems = problems;
    merge->first = folder;
}

static void add_run_details(struct merge *merge, const struct result *part, const char *folder)
{
    struct result *result = merge->result;
    long seeds = shlen(merge->seeds);
    if (part->seed && find_or_add(&merge->seeds, string_copy(part->seed), seeds) == seeds)
        string_append(&result->seed, "%s%s", seeds ? " " : "", part->seed);
    EACH (problem, part->problems) /* what a lone shard lacked is worked out anew */
        if (!part->shard.count || strncmp(*problem, MISSING, strlen(MISSING)) != 0)
            arrput(result->problems, string_copy(*problem));
    if (part->interrupted && merge->several)
        add_problem(merge, "incomplete: %s cut short the run in %s", part->interrupted, folder);
}

static bool add_part(struct merge *merge, struct result *part, const char *folder, const char *out,
                     struct error *error)
{
    if (part->comparison && merge->several)
        return fail(error, "%s holds a comparison, which cannot be merged", folder);
    if (!merge->first)
        take_description(merge, part, folder);
    AUTO_FREE char *print = fingerprint(part);
    const char *original = shget(merge->runs, print), *difference = mismatch(merge->result, part);
    if (difference)
        add_problem(merge, "mismatched: %s has a different %s from %s", folder, difference,
                    merge->first);
    else if (part->shard.count)
        note_shard(merge, &part->shard, folder);
    else if (original)
        add_problem(merge, "repeated: %s and %s hold the same run", original, folder);
    if (original)
        return true;
    shput(merge->runs, print, folder);

    AUTO_FREE char *from = attachments_folder(folder);
    if (!attachments_copy(part, from, out, merge->several ? print : NULL, error) ||
        !history_merge(merge->result, part, from, out, error))
        return false;
    add_run_details(merge, part, folder);
    if (!merge->several) {
        merge->own_cells = arrlen(part->cells);
        SWAP(merge->result->cells, part->cells);
    }
    EACH (cell, part->cells)
        add_cell(merge, cell, difference ? folder : NULL);
    return true;
}

static int compare_ints(const void *a, const void *b)
{
    int left = *(const int *)a, right = *(const int *)b;
    return (left > right) - (left < right);
}

static int compare_cells(const void *a, const void *b)
{
    return compare_ints(&((const struct cell_result *)a)->index,
                        &((const struct cell_result *)b)->index);
}

static void name_what_is_missing(struct merge *merge)
{
    const struct shard *shard = &merge->result->shard;
    long present = arrlen(merge->indexes), next = 1;
    AUTO_FREE char *gaps = NULL;
    qsort(merge->indexes, present, sizeof(int), compare_ints);
    for (long i = 0; i <= present; i++) {
        long found = i < present ? merge->indexes[i] : shard->count + 1L;
        if (found > next)
            string_append(&gaps, "%s%ld", gaps ? ", " : "", next);
        if (found > next + 1)
            string_append(&gaps, "%s%ld", found > next + 2 ? "-" : ", ", found - 1);
        next = found + 1;
    }
    if (gaps)
        add_problem(merge, MISSING "shard%s %s of %d", shard->count - present > 1 ? "s" : "", gaps,
                    shard->count);
    else if (merge->own_cells < shard->cells)
        add_problem(merge, MISSING "no shard ran %ld of the %d cells",
                    shard->cells - merge->own_cells, shard->cells);
}

static void finish(struct merge *merge)
{
    struct result *result = merge->result;
    if (merge->indexes)
        name_what_is_missing(merge);
    if (!merge->several)
        return;
    if (result->cells)
        qsort(result->cells, arrlen(result->cells), sizeof *result->cells, compare_cells);
    free(result->interrupted);
    free(result->shard.suite);
    result->interrupted = NULL;
    result->shard = (struct shard){0};
}

bool reports_merge(char *const *folders, int count, const char *out, struct result *result,
                   struct error *error)
{
    *result = (struct result){0};
    struct merge merge = {.result = result, .several = count > 1};
    struct position **maps[] = {&merge.cells, &merge.findings, &merge.notes, &merge.seeds};
    for (size_t i = 0; i < COUNT_OF(maps); i++)
        sh_new_arena(*maps[i]);
    sh_new_arena(merge.runs);
    sh_new_arena(merge.shards);

    struct error unread = {"there is no result to report"};
    bool ok = true;
    for (int i = 0; ok && i < count; i++) {
        struct result part;
        if (reports_read(folders[i], &part, &unread))
            ok = add_part(&merge, &part, folders[i], out, error);
        else
            add_problem(&merge, "unreadable: %s", unread.text);
        result_release(&part);
    }
    if (ok && !merge.first)
        ok = fail(error, "%s", unread.text);
    if (ok)
        finish(&merge);
    else
        result_release(result);

    for (size_t i = 0; i < COUNT_OF(maps); i++)
        shfree(*maps[i]);
    shfree(merge.runs);
    shfree(merge.shards);
    arrfree(merge.indexes);
    return ok;
}
