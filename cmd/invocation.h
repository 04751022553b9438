/* What the commands that run trials share, from the output folder to the exit status. */
#pragma once

#include "cmd/commands.h"
#include "harness/engine/engine.h"
#include "reports/reports.h"

struct invocation {
    const struct options *options;
    char *out;   /* the output folder, as the user would type it */
    char *input; /* replaces every cell's standard input, if set */
    struct topology *topology;
    struct engine *engine;
    struct result result, baseline;
    struct progress_line line;
    int cell, cells; /* for progress: the cell at work, from 1, and how many there are */
};

/* `directory` holds the code under test; NULL is the current one. Cleans up if it fails. */
bool invocation_open(struct invocation *invocation, const struct options *options,
                     const char *directory, struct error *error);

/* Lays the options over a cell. `default_time` is for a cell that is left with no budget. */
void invocation_configure(const struct invocation *invocation, struct cell *cell,
                          double default_time);

/* Stores and prints the result, releases everything, and returns the subcommand's status. */
int invocation_close(struct invocation *invocation, struct error *error);

/* The whole invocation, hunting in this shard's part of an stb_ds array of cells. */
int invocation_search(const struct options *options, struct cell *cells, double default_time,
                      struct error *error);

/* The same under --slurm, where each task finds the cells for itself. */
int cluster_search(const struct options *options, struct error *error);

/*
 * The whole invocation of `run`: lists the tests of the suites among the cells, keeps what --only
 * selects, and searches. It frees the cells.
 */
int run_cells(const struct options *options, struct cell *cells, struct error *error);

/* Tells the engine, and an stb_ds array of cells, what the baseline knows of them. */
void past_recall(struct invocation *invocation, struct cell *const *cells);

/* The one that --seed gives, or a new one. */
uint64_t seed_choose(const struct options *options);

/* A result with no cells yet. `directory` is as for invocation_open. */
struct result result_begin(const char *mode, const char *directory, uint64_t seed);

/* Prints the terminal report, or with --json the result itself. */
void result_print(const struct options *options, const struct result *result, const char *out);

/* Notes any signal, applies --baseline, writes the reports, and returns the status. */
int result_store(const struct options *options, struct result *result,
                 const struct result *baseline, const char *out, int interruption,
                 struct error *error);

/* Creates STEM, or the first of STEM-2, STEM-3... that is free. The caller frees the path. */
char *folder_create_numbered(const char *stem, struct error *error);

/* Creates the folder that --out names, or a new one under jostle-out/. The caller frees it. */
char *output_folder_create(const struct options *options, struct error *error);

/* Removes that folder, which may be NULL, if it is a new one and still empty. */
void output_folder_abandon(const struct options *options, const char *out);

/* Sets `*path` to a file that holds what trials are to read, or leaves it NULL for no change. */
bool input_prepare(const struct options *options, const char *out, char **path,
                   struct error *error);

/* The commit that is checked out around a directory, or NULL. The caller frees it. */
char *commit_under_test(const char *directory);

/* Sets the command and adds its leading NAME=value words to the environment, if it can be run. */
bool workload_from_words(struct workload *workload, char *const *words, struct error *error);

/* The cell that stands for the suite on the command line. Release it even after a failure. */
bool suite_from_options(struct cell *cell, const struct options *options, struct error *error);

/* A name for a scenario that runs this workload. The caller frees it. */
char *workload_name(const struct workload *workload);
