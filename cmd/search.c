/* Searching in this shard's cells: one after the other, or in sweeps that share the machine. */
#include "cmd/invocation.h"

#include "harness/common/clock.h"
#include "harness/common/memory.h"
#include "harness/common/random.h"
#include "harness/sweep/sweep.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* Names only: the shards of one run may have their checkouts at different paths. */
static char *suite_hash(const struct cell *cells)
{
    uint64_t hash = 0;
    EACH (cell, cells) {
        AUTO_FREE char *name = string_format("%s\n%s\n%d\n%d", cell->scenario, cell->variant ?: "",
                                             cell->threads, cell->placement);
        if (cell->test)
            string_append(&name, "\n%s", cell->test);
        hash = hash_mix(hash, hash_bytes(name, strlen(name)));
    }
    return string_format("%016" PRIx64, hash);
}

/* With more shards than cells, those that repeat a cell divide its trials among them. */
static long share_of_trials(long trials, long cells, struct shard_option shard)
{
    long position = shard.index - 1, rank = position / cells;
    long sharers = (shard.count - position % cells + cells - 1) / cells;
    return trials ? (trials / sharers + (rank < trials % sharers)) ?: 1 : 0;
}

static bool is_swept(const struct options *options, const struct cell *cell)
{
    return options->suite_time || cell->test;
}

/* A build step may replace what earlier cells run, so a new one ends the sweep before it. */
static long count_swept(const struct options *options, struct cell *const *cells, long count)
{
    AUTO_FREE char *first = cell_build_key(*cells);
    long swept = 0;
    while (swept < count && is_swept(options, cells[swept])) {
        AUTO_FREE char *build = cell_build_key(cells[swept]);
        if (build && !string_equal(build, first))
            break;
        swept++;
    }
    return swept;
}

static void search_all(struct invocation *invocation, struct cell *const *cells,
                       struct cell_result *results)
{
    const struct options *options = invocation->options;
    double deadline = clock_seconds() + (options->suite_time ?: INFINITY);
    for (long done = 0, count = arrlen(cells); done < count;) {
        long swept = count_swept(options, cells + done, count - done);
        double share = (deadline - clock_seconds()) * (double)swept / (double)(count - done);
        invocation->cell = (int)done + 1;
        if (swept)
            sweep_run(invocation->engine, (const struct cell *const *)cells + done, results + done,
                      swept, fmax(share, 0));
        else if (engine_interruption(invocation->engine))
            results[done] = cell_result_interrupted(cells[done]);
        else
            engine_hunt(invocation->engine, cells[done], &results[done]);
        done += swept ?: 1;
    }
}

int invocation_search(const struct options *options, struct cell *cells, double default_time,
                      struct error *error)
{
    if (options->slurm)
        return cluster_search(options, error);
    struct invocation invocation;
    if (!invocation_open(&invocation, options, cells->workload.directory, error))
        return EXIT_UNTESTED;
    struct shard_option shard = options->shard.count ? options->shard : (struct shard_option){1, 1};
    long count = arrlen(cells) ?: 1;
    EACH (cell, cells)
        invocation_configure(&invocation, cell, default_time);
    if (options->shard.count)
        invocation.result.shard =
            (struct shard){(int)shard.index, (int)shard.count, (int)count, suite_hash(cells)};
    struct cell **own = NULL;
    for (long i = (shard.index - 1) % count; i < count; i += shard.count) {
        cells[i].trials = share_of_trials(cells[i].trials, count, shard);
        arrput(own, &cells[i]);
    }
    invocation.cells = (int)arrlen(own);
    past_recall(&invocation, own);
    struct cell_result *results = arraddnptr(invocation.result.cells, arrlen(own));
    search_all(&invocation, own, results);
    for (long i = 0; i < arrlen(own); i++) {
        results[i].index = (int)(own[i] - cells);
        if (own[i]->threads_unused)
            arrput(results[i].notes, string_copy("\"threads\" had no effect: the command and its "
                                                 "environment have no {threads}"));
    }
    arrfree(own);
    return invocation_close(&invocation, error);
}
