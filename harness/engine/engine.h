/* The one engine behind run, hunt, replay and compare: cells in, results out. It prints nothing. */
#pragma once

#include "harness/common/error.h"
#include "harness/scenario/cell.h"

struct engine;
struct recipe;
struct topology;

struct sweep_progress {
    const char *round;
    long waiting, failed; /* cells: in that round, and in all */
    double seconds;
};

struct progress {
    const struct cell *cell;
    const char *activity; /* "searching", "shrinking", "replaying", ... */
    long trials, failed;  /* of the search */
    long activity_trials;
    double seconds;                     /* since the cell began */
    const struct sweep_progress *sweep; /* NULL if the cell has the machine to itself */
};

struct engine_options {
    const struct topology *topology;
    const char *out; /* an existing folder, for logs and recipes */
    uint64_t seed;
    bool keep_going, no_shrink;
    void (*on_progress)(const struct progress *progress, void *context); /* ten times a second */
    /* Called when an unexpected failure is confirmed, before its cause is looked for. */
    void (*on_failure)(const struct cell_result *cell, const struct finding *symptom,
                       void *context);
    /* Called at most once in a sweep, as soon as its budget is seen to be too small. */
    void (*on_shortfall)(double seconds_needed, double seconds, void *context);
    void (*on_advice)(const char *advice, void *context); /* that cannot wait for the result */
    void *context;
};

/* Catches SIGINT, SIGTERM and SIGHUP until closed. What the options point to must outlive it. */
struct engine *engine_open(const struct engine_options *options, struct error *error);

/* Runs the clean-ups of the cells so far, even once interrupted. Call it before closing. */
void engine_clean_up(struct engine *engine, char ***problems);

/* Returns once no process or scratch folder is left. */
void engine_close(struct engine *engine);

/* The signal that asked us to stop, or 0. Once there is one, the calls below return early. */
int engine_interruption(const struct engine *engine);

/*
 * Checks the cell's requirements, runs its build step and its stored recipes, then searches.
 * Fills in all of `result` but its index; trouble becomes the verdict `error`.
 */
void engine_hunt(struct engine *engine, const struct cell *cell, struct cell_result *result);

/* A result that names the cell, and has no trials yet; and one for a cell that will get none. */
struct cell_result cell_result_begin(const struct cell *cell);
struct cell_result cell_result_interrupted(const struct cell *cell);

/* A finding of this scenario and variant that could be given this id, is. */
void engine_remember_id(struct engine *engine, const char *scenario, const char *variant,
                        const char *id);

/* Runs `cell->trials` fresh processes under the recipe. With `debug`, opens gdb on a failure. */
void engine_replay(struct engine *engine, const struct cell *cell, const struct recipe *recipe,
                   bool debug, struct cell_result *result);
