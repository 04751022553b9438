/* What the files of the engine share. */
#pragma once

#include "harness/engine/engine.h"
#include "harness/explain/explain.h"
#include "harness/search/search.h"
#include "harness/trial/runner.h"

struct engine {
    struct engine_options options;
    struct supervisor *supervisor;
    struct session *current; /* whose progress is shown */
    char **builds;           /* the build steps that have succeeded */
    int findings_saved;
};

/* A finding, with what is needed to recognise it and to bring it back. */
struct known_failure {
    uint64_t *cause_keys; /* an stb_ds array */
    struct plan plan;
};

/* An stb_ds map from signatures, alone or mixed with the pauses that led to them, to findings. */
struct recognised {
    uint64_t key;
    int finding, investigations;
};

/* The work on one cell. It must stay where it is while it is open. */
struct session {
    struct engine *engine;
    const struct cell *cell;
    struct cell_result *result;
    struct runner runner;
    struct search *search;
    struct known_failure *known; /* an stb_ds array, in step with result->findings */
    double began, seconds_aside; /* time that is not the search's, such as shrinking */
    const char *activity;
    long activity_began; /* in trials */
    struct recognised *recognised;
    struct outcome *pending; /* counted failures that ended while another was being looked into */
    int spoiled_in_a_row;
    long filtered;
    bool keep_going;
    bool exit_is_named; /* a command that always exits non-zero is then failing, not broken */
    /* If set, the search runs only this plan, in fresh processes, and counts what fires. */
    const struct plan *replayed;
    long fired[PLAN_MAX_PAUSES];
};

/*
 * Starts `result`, checks the cell's requirements and placement, and runs its build step. If that
 * fails it returns false, with the verdict given and nothing to close.
 */
bool session_open(struct session *session, struct engine *engine, const struct cell *cell,
                  struct cell_result *result);

/* Gives the verdict, unless there is an error already, and adds the notes. */
void session_close(struct session *session);

void session_set_activity(struct session *session, const char *activity);
double session_seconds(const struct session *session); /* of search so far */

/* Counts a trial of the search. Trouble makes the verdict `error`, and the answer false. */
bool session_count(struct session *session, const struct outcome *outcome);
__attribute__((format(printf, 3, 4))) void session_fail(struct session *session, const char *output,
                                                        const char *format, ...);

/* hunt.c. Runs the first trial alone, and sees whether the command is broken: then false. */
bool session_begin(struct session *session);

/*
 * hunt.c. Searches until the result has so many seconds or trials (0 for no limit), or without
 * `keep_going` until it has a finding. May be called again with more.
 */
void session_search(struct session *session, double seconds, long trials, bool keep_going);

/*
 * findings.c. Confirms, shrinks and explains a counted failure, or adds it to the finding that it
 * belongs to. Returns false, and takes back its count, if a control run blames jostle itself.
 */
bool session_take_failure(struct session *session, struct outcome *outcome);

/* hunt.c. Waits for the running trials if the search is to go on, and otherwise ends them. */
void session_settle(struct session *session);

/* repeat.c */
struct repetition {
    const struct plan *plan; /* NULL for whatever the search proposes */
    bool mixed;              /* every other trial is the search's */
    bool fresh;
    int jobs;                /* 0 for as many as cannot collide */
    long trials;             /* at most */
    long failures, passes;   /* stop at so many of either; 0 for no limit */
    long futile;             /* stop at so many passes if none has failed; 0 for no limit */
    double deadline;         /* start none after it, but for the first; 0 for none */
    double timeout;          /* 0 for the usual */
    struct outcome *example; /* receives the first that failed, if its kind is FAILURE_NONE */
    long *fired;             /* if set, counts for each pause the trials in which it fired */
    /* If set, says which failures count; the others are taken for passes. */
    bool (*counts)(const struct outcome *outcome, void *context);
    void *context;
};

/* Runs one plan again and again, outside the search's count. Nothing else may be running. */
struct tally session_repeat(struct session *session, const struct repetition *repetition);

/* preparation.c: false, with the verdict given, if the cell is not to be run. */
bool session_prepare(struct session *session);

/* expectation.c */
bool expectation_is_met(const struct expectation *expect, const struct finding *finding);

/* Whether all that it lacks is a diagnosis, as a failure that came by luck may. */
bool expectation_is_open(const struct expectation *expect, const struct finding *finding);

/* replay.c: runs the recipes of the cell's folder. */
void session_run_stored_recipes(struct session *session);

/*
 * controls.c: whether a failure comes of forking, or of running copies side by side. One that may
 * be a collision is replaced by a failure of a lone trial, if the controls come upon one.
 */
bool session_is_to_blame(struct session *session, struct outcome *outcome);

/* shrink.c */
struct shrunk {
    struct plan plan; /* the caller releases it */
    struct circumstances circumstances;
};
struct shrunk session_shrink(struct session *session, const struct outcome *outcome);

/* A limit for the repeats of a timeout, which would otherwise take ten seconds each. */
double session_short_timeout(const struct session *session, const struct outcome *outcome);
