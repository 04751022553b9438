/*
 * Did a failure only come because a long stall ran out one of the test's own sleeps or time limits?
 * That is tested: the same plan runs again, and the program's clock stands still once the stall is
 * longer than the test is expected to bear. An order bug does not care what the clock says.
 */
#pragma once

#include "harness/evidence/estimate.h"

struct stall_case {
    const struct outcome *outcome; /* its first failure is meant */
    double max_stall;
    bool known;      /* the same failure has been put down to a stall before */
    double deadline; /* for all trials beyond the few that decide */
};

struct stall_verdict {
    bool to_blame;
    double unbearable;   /* the shortest stall that was seen to fail it, in seconds */
    struct tally replay; /* under its plan, with the clock running */
};

/* Whether the failure is worth the trials of stall_judge. */
bool stall_is_suspect(const struct outcome *outcome, double max_stall);

struct stall_verdict stall_judge(const struct trial_source *source, const struct stall_case *doubt);

/*
 * Tracing slows every thread, and no clock stands still for that. It is to blame if the failure
 * comes whenever the test is traced, and never under the same pauses alone.
 */
bool stall_suspects_tracing(const struct outcome *outcome, double max_stall);
bool stall_blames_tracing(const struct trial_source *source, const struct outcome *outcome);
