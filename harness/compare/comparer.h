/* What the files of a comparison share: the work on one matchup. */
#pragma once

#include "harness/compare/compare.h"
#include "harness/engine/session.h"

/* It must stay where it is while its sessions are open. */
struct comparer {
    struct session sessions[VERSIONS];
    struct cell_result results[VERSIONS];
    const struct recipe *recipe;    /* of the one bug that is asked about, or NULL */
    struct tally carried[VERSIONS]; /* under the frozen plans that carried over whole */
    struct comparison *comparison;  /* which every matchup adds to */
    char *label;                    /* "4 threads, spread", as far as matchups differ; or NULL */
    char *doubt;                    /* what bars "fixed", other than a finding */
    const struct finding
        *failures[VERSIONS]; /* comparer_finding of each, once the sessions are closed */
    enum version stopped;    /* the one that could not even begin, or VERSIONS */
    bool only_for_scale;     /* so the old build is hunted only briefly */
    bool outwaited;          /* the new build first failed under stretched pauses */
};

/* Shows this version's progress from now on. */
struct session *comparer_turn(struct comparer *comparer, enum version version);

/* Shows what both versions are doing. */
void comparer_set_activity(struct comparer *comparer, const char *activity);

/* False after an error on either version, or an interruption. */
bool comparer_can_go_on(const struct comparer *comparer);

/* Makes a finding or a warning of a failure of the new build, if `outcome` is one. Takes it over.
 */
void comparer_take_failure(struct comparer *comparer, struct outcome *outcome);

/* The first of a version's findings that the comparison is about, or NULL. */
const struct finding *comparer_finding(const struct comparer *comparer, enum version version);

/* Who goes first changes from round to round, so that neither always finds the caches warm. */
static inline enum version comparer_order(long round, int turn)
{
    return (enum version)((round + turn) % VERSIONS);
}

/* frozen.c. Runs both builds under the plans of the old one's findings, for at most so long. */
void comparer_run_frozen_plans(struct comparer *comparer, double seconds);

/* costs.c. Measures undisturbed runs, for at most so long. */
void comparer_measure_costs(struct comparer *comparer, double seconds);
