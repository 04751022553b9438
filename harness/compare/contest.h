/* What the files of a comparison share: the work on one matchup. */
#pragma once

#include "harness/compare/compare.h"
#include "harness/engine/session.h"

/* It must stay where it is while its sessions are open. */
struct contest {
    struct session sessions[SIDES];
    struct cell_result results[SIDES];
    const struct recipe *recipe;   /* of the one bug that is asked about, or NULL */
    struct tally carried[SIDES];   /* under the frozen plans that carried over whole */
    struct comparison *comparison; /* which every matchup adds to */
    char *label;                   /* "4 threads, spread", as far as matchups differ; or NULL */
    char *doubt;                   /* what bars "fixed", other than a finding */
    const struct finding
        *failures[SIDES]; /* contest_finding of each, once the sessions are closed */
    enum side stopped;    /* the one that could not even begin, or SIDES */
    bool only_for_scale;  /* so the old build is hunted only briefly */
    bool outwaited;       /* the new build first failed under stretched pauses */
};

/* Shows this side's progress from now on. */
struct session *contest_turn(struct contest *contest, enum side side);

/* Shows what both sides are doing. */
void contest_set_activity(struct contest *contest, const char *activity);

/* False after an error on either side, or an interruption. */
bool contest_can_go_on(const struct contest *contest);

/* Makes a finding or a warning of a failure of the new build, if `outcome` is one. Takes it over.
 */
void contest_take_failure(struct contest *contest, struct outcome *outcome);

/* The first of a side's findings that the comparison is about, or NULL. */
const struct finding *contest_finding(const struct contest *contest, enum side side);

/* Who goes first changes from round to round, so that neither always finds the caches warm. */
static inline enum side contest_order(long round, int turn)
{
    return (enum side)((round + turn) % SIDES);
}

/* frozen.c. Runs both builds under the plans of the old one's findings, for at most so long. */
void contest_run_frozen_plans(struct contest *contest, double seconds);

/* costs.c. Measures undisturbed runs, for at most so long. */
void contest_measure_costs(struct contest *contest, double seconds);
