/* What the trials of a cell have shown so far of how they run. Plain data. */
#pragma once

#include <stdbool.h>

struct pace {
    int jobs;                  /* how many may run at once */
    double usual_seconds;      /* of an undisturbed fresh trial; 0 until one has ended */
    double concurrent_seconds; /* the part of that from the first thread on */
    double pause_budget;       /* seconds for which the threads of one trial may be paused */
    bool is_long;              /* its threads run for so long that each trial counts */
    bool can_perturb;          /* it may be, and has shown threads or children to perturb */
    bool has_threads;
    bool forks;
    bool wants_fresh_trial; /* forked ones differ, and too few fresh ones have run to be sure */
};
