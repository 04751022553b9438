/* Runs the trials of one cell, several at once, and learns how that is best and safely done. */
#pragma once

#include "harness/supervise/supervisor.h"
#include "harness/trial/pace.h"
#include "harness/trial/trial.h"

struct topology;
struct slot;

/* The files and ports that trials have used. Lists and sets are stb_ds's. */
struct names {
    bool undecided; /* only the first trial has shown its own */
    struct name_hash {
        uint64_t key;
    } * latest;                /* of the last trial that had any */
    struct name_hash *fixed;   /* those that two trials have used; NULL if there is none */
    struct name_hash *lasting; /* of the files that passing trials leave */
    bool leftovers_matter;     /* so those of a failed trial are moved at once */
    char **suspects;           /* until then, what the last trial left, if it failed */
    uint64_t suspects_ending;
};

/* A crash of a descendant that every plain trial has. */
struct death_test {
    uint64_t place;
    int signal;
};

struct runner {
    struct supervisor *supervisor;
    const struct topology *topology;
    const struct cell *cell;
    const char *out; /* the output folder */
    struct program program;
    int room;     /* how many trials the machine has room for */
    int jobs;     /* how many may run at once; 1 until a trial has run alone */
    double share; /* of the machine, while other cells run too; 0 for all of it */
    enum neighbours neighbours;
    bool avoids_names; /* its first trial is cancelled just before it would use one */
    bool collides;     /* control runs showed that copies fail beside each other */
    bool keeps_output;
    bool bears_poison;  /* a trial with a poisoned heap has passed */
    bool keeps_freed;   /* every run uses a freed block, so poison would be what breaks it */
    bool minds_knocks;  /* a service failed once a connection had woken it to stop */
    bool knows_length;  /* a trial that fails early does not show how long a whole one takes */
    bool stopping;      /* what runs has been cancelled, and is waited for even if interrupted */
    enum launch launch; /* the fastest that has not proved unsafe */
    uint32_t facts;     /* of all trials so far */
    long started, finished, timed_trials;
    double usual_seconds;      /* of an undisturbed fresh trial; 0 until one has ended */
    double concurrent_seconds; /* the part of that from the first thread on */
    double start_seconds;      /* that a late server took to reach its first thread */
    double spent_seconds, own_start_seconds; /* by all trials, and by those not forked late */
    double stop_patience;                    /* as in a request; 0 until a trial has passed */
    char **notes;                            /* for the cell's result */
    struct slot *slots;
    struct names names;
    bool knows_death_tests;
    struct death_test *death_tests; /* an stb_ds array */
    struct yardstick {              /* what fresh trials are like, which forked ones must be too */
        uint64_t threads, output;
        long fresh_trials, mismatches;
        bool threads_vary, output_varies, matched, wants_fresh;
    } yardstick;
};

/* The cell's placement must be possible here. What is pointed to must outlive the runner. */
void runner_init(struct runner *runner, struct supervisor *supervisor,
                 const struct topology *topology, const struct cell *cell, const char *out);
void runner_release(struct runner *runner);

/* Gives up its workers until the next trial. Nothing may be running. */
void runner_close_workers(struct runner *runner);

/* The part of the machine that its trials can fill, up to `share`; at least that of one trial. */
double runner_load_within(const struct runner *runner, double share);
void runner_set_share(struct runner *runner, double share);

/* The part of a CPU that its first trial has used so far, while that runs; otherwise 1. */
double runner_first_trial_busyness(const struct runner *runner);

int runner_busy(const struct runner *runner);
bool runner_interrupted(const struct runner *runner);

/* Takes over the trial's plan. Fewer than `jobs` trials must be running. */
void runner_start(struct runner *runner, struct trial trial);

/* The same on one worker's fork server, which is started anew only if `renew` says so. */
void runner_start_on(struct runner *runner, int worker, enum launch launch, bool renew,
                     struct trial trial);

/*
 * False if nothing is running, at `deadline`, or once interrupted. The caller releases the outcome,
 * whose `failures` are not filled in.
 */
bool runner_next(struct runner *runner, double deadline, struct outcome *outcome);

/* Starts a trial and waits for it, while nothing else runs. False once interrupted. */
bool runner_run(struct runner *runner, struct trial trial, struct outcome *outcome);

/* Ends what is running. The outcomes must still be taken, and can be even if interrupted. */
void runner_stop(struct runner *runner, bool with_stacks);

/* Whether a running trial has taken much longer than any that passes should. */
bool runner_is_overdue(const struct runner *runner);

/* Whether the first trial listens on a socket, and has long been idle. */
bool runner_seems_to_serve(const struct runner *runner);

/* Runs the command once more, to count what it starts. Nothing else may be running. */
struct census runner_take_census(struct runner *runner);

struct pace runner_pace(const struct runner *runner);

/* Seconds for which the threads of one trial may be paused. */
double runner_pause_budget(const struct runner *runner);

/* The longest stall that the test is expected to bear, in seconds. */
double runner_max_stall(const struct runner *runner);

/* Whether its threads run for so long that each trial counts. */
bool runner_is_long(const struct runner *runner);

/* Whether it may be perturbed, and has shown threads or children to perturb. */
bool runner_can_perturb(const struct runner *runner);

bool runner_forks(const struct runner *runner);

/* Whether forked trials differ from fresh ones, and too few of those have run to be sure of it. */
bool runner_wants_fresh_trial(const struct runner *runner);

/* Gives up a way of launching: from late forks to early ones, and from those to fresh processes. */
void runner_step_back(struct runner *runner, enum launch unsafe);

/* From now on, runs one trial at a time. */
void runner_note_collision(struct runner *runner);

/*
 * Takes the crashes of descendants that all of these plain trials share for death tests, and judges
 * the trials again. Until then, every such crash is a failure.
 */
void runner_learn_death_tests(struct runner *runner, struct outcome *plain_trials);

/* Moves away what the last trial left, if it failed and no other is to follow. */
void runner_clear_up(struct runner *runner);

/* Adds a note, unless it is there already. */
__attribute__((format(printf, 2, 3))) void runner_note(struct runner *runner, const char *format,
                                                       ...);
