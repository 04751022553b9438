/*
 * How often does this plan give that failure? The one way to ask. Trials are run until the answer
 * is clear enough for the asker, who says when that is.
 */
#pragma once

#include "harness/trial/trial.h"

/* Where trials come from: a cell's runner, or a simulation of one. */
struct trial_source {
    void *context;
    int (*width)(void *context); /* how many may run at once; 0 if none may start */
    struct trial (*propose)(void *context);
    void (*trace)(void *context, struct trial *trial);    /* makes it log all that runs */
    void (*start)(void *context, struct trial trial);     /* takes over its plan */
    bool (*next)(void *context, struct outcome *outcome); /* false if none is running */
    double (*now)(void *context);
};

struct question {
    const struct plan *plan;     /* NULL for whatever the search proposes */
    bool mixed;                  /* every other trial is the search's */
    const struct sought *sought; /* NULL for any failure */
    /* If set, has the last word on a failure that only stands in for the one sought. */
    bool (*takes_stand_in)(const struct outcome *outcome, void *context);
    void *context;

    bool fresh, traced;
    int jobs;            /* at most; 0 for as many as the source allows */
    double timeout;      /* 0 for the usual */
    double stands_after; /* as in a trial */

    long trials;           /* at most */
    long failures, passes; /* stop at so many of either; 0 for no limit */
    long futile;           /* stop at so many passes if none has failed; 0 for no limit */
    double deadline;       /* start none after it; 0 for none */
    long least;            /* so many may start even then, and the first always does */

    struct outcome *example; /* receives the first that failed so, if its kind is FAILURE_NONE */
    struct outcome **others; /* if set, an stb_ds array that receives a few that failed otherwise */
    long *fired;             /* if set, counts for each pause the trials in which it fired */
};

/* Nothing else may be running. Another failure counts as a trial, but not as a failed one. */
struct tally estimate(const struct trial_source *source, const struct question *question);

/* Whether the outcome has the failure. If it has several, that one is put first. */
enum match outcome_shows(struct outcome *outcome, const struct sought *sought);

static inline void tally_add(struct tally *sum, struct tally more)
{
    sum->trials += more.trials;
    sum->failed += more.failed;
}
