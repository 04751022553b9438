/* A Slurm job array, driven through sbatch, squeue and scancel. */
#pragma once

#include "harness/common/error.h"

struct slurm_task {
    char *state, *node; /* as last seen, such as "TIMEOUT"; NULL if never */
    bool running, ended;
};

struct slurm_array {
    char *id;
    char *cluster;            /* the option that selects it, if it is not the default one */
    struct slurm_task *tasks; /* an stb_ds array; task 1 comes first */
    int running, ended;
};

/*
 * Submits a script as tasks 1 to `count`, each of which logs to NUMBER.log in the absolute
 * `folder`. `options` is an stb_ds array for sbatch. Release the array even after a failure.
 */
bool slurm_submit(struct slurm_array *array, const char *script, const char *folder, int count,
                  char *const *options, struct error *error);

/* Asks the controller what has become of each task. A failure changes nothing. */
bool slurm_refresh(struct slurm_array *array, struct error *error);

/* Cancels the tasks that wait, and sends SIGTERM to the script alone in those that run. */
void slurm_interrupt(const struct slurm_array *array);

bool slurm_cancel(const struct slurm_array *array, struct error *error);

void slurm_release(struct slurm_array *array);
