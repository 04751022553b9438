/* Runs the trials of one cell, several at once, and learns how that is best and safely done. */
#pragma once

#include "harness/supervise/supervisor.h"
#include "harness/trial/trial.h"

struct topology;
struct slot;

struct runner {
    struct supervisor *supervisor;
    const struct topology *topology;
    const struct cell *cell;
    struct program program;
    int wanted_jobs; /* 0 to choose */
    int jobs;        /* 1 until a trial has run alone */
    bool keeps_output;
    bool knows_length;  /* a trial that fails early does not show how long a whole one takes */
    enum launch launch; /* the fastest that has not proved unsafe */
    uint32_t facts;     /* of all trials so far */
    long started, finished;
    double usual_seconds;      /* of an undisturbed fresh trial; 0 until one has ended */
    double concurrent_seconds; /* the part of that from the first thread on */
    char **notes;              /* for the cell's result */
    struct slot *slots;
    struct likeness {
        uint64_t threads, output;
        long fresh_trials, mismatches;
        bool threads_vary, output_varies, matched, wants_fresh;
    } likeness;
};

/* The cell's placement must be possible here. What is pointed to must outlive the runner. */
void runner_init(struct runner *runner, struct supervisor *supervisor,
                 const struct topology *topology, const struct cell *cell, int jobs);
void runner_release(struct runner *runner);

int runner_busy(const struct runner *runner);
bool runner_interrupted(const struct runner *runner);

/* Takes over the trial's plan. Fewer than `jobs` trials must be running. */
void runner_start(struct runner *runner, struct trial trial);

/* False if nothing is running, at `deadline`, or once interrupted. The caller releases it. */
bool runner_next(struct runner *runner, double deadline, struct outcome *outcome);

/* Starts a trial and waits for it, while nothing else runs. False once interrupted. */
bool runner_run(struct runner *runner, struct trial trial, struct outcome *outcome);

/* The same on one worker's fork server, which is started anew only if `renew` says so. */
bool runner_run_on(struct runner *runner, int worker, bool renew, struct trial trial,
                   struct outcome *outcome);

/* Ends what is running, if that is safe. The outcomes must still be taken. */
void runner_cancel(struct runner *runner);

/* Seconds for which the threads of one trial may be paused. */
double runner_pause_budget(const struct runner *runner);

/* Whether its threads run for so long that each trial counts. */
bool runner_is_long(const struct runner *runner);

/* Whether it may be perturbed, and has shown threads or children to perturb. */
bool runner_can_perturb(const struct runner *runner);

/* From late forks to early ones, and from those to fresh processes. */
void runner_step_back(struct runner *runner);

/* Adds a note, unless it is there already. */
void runner_note(struct runner *runner, const char *note);
