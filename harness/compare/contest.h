/* What the files of a comparison share: the work on one matchup. */
#pragma once

#include "harness/compare/compare.h"
#include "harness/engine/session.h"

/* It must stay where it is while its sessions are open. */
struct contest {
    struct session sessions[SIDES];
    struct cell_result results[SIDES];
    double idle_since[SIDES];      /* 0 while that side searches */
    struct comparison *comparison; /* which every matchup adds to */
    char *label;                   /* "4 threads, spread", as far as matchups differ; or NULL */
    char *doubt;                   /* what bars "fixed", other than a finding */
    bool only_for_scale;           /* so the old build is hunted only briefly */
    bool outwaited;                /* the new build first failed under stretched pauses */
};

/* Shows this side's progress from now on. Both search clocks stand still, unless `searching`. */
struct session *contest_turn(struct contest *contest, enum side side, bool searching);

/* Stops both clocks, and shows what both sides are doing. */
void contest_set_activity(struct contest *contest, const char *activity);

/* False after an error on either side, or an interruption. */
bool contest_can_go_on(const struct contest *contest);

/* Makes a finding of a failure of the new build, if `outcome` is one, and releases it. */
void contest_take_failure(struct contest *contest, struct outcome *outcome);

/* Who goes first changes from round to round, so that neither always finds the caches warm. */
static inline enum side contest_order(long round, int turn)
{
    return (enum side)((round + turn) % SIDES);
}

/* frozen.c. Runs both builds under the plans of the old one's findings, for at most so long. */
void contest_run_frozen_plans(struct contest *contest, double seconds);

/* costs.c. Measures undisturbed runs, for at most so long. */
void contest_measure_costs(struct contest *contest, double seconds);
