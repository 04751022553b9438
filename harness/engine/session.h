/* What the files of the engine share. */
#pragma once

#include "harness/engine/engine.h"
#include "harness/evidence/estimate.h"
#include "harness/evidence/verdict.h"
#include "harness/explain/explain.h"
#include "harness/search/search.h"
#include "harness/suite/fixtures.h"
#include "harness/trial/runner.h"

struct engine {
    struct engine_options options;
    struct supervisor *supervisor;
    struct session *current; /* whose progress is shown */
    char **builds;           /* the build steps that have succeeded */
    struct fixtures fixtures;
    int findings_saved;
    const struct sweep_progress *sweep;
    struct alias {
        uint64_t key; /* of a scenario, a variant and an id that a finding there could be given */
        char *id;
    } * aliases; /* an stb_ds map */
};

/* A finding, with what is needed to recognise it and to bring it back. */
struct known_failure {
    struct sought sought;
    uint64_t *cause_keys; /* an stb_ds array */
    struct plan plan;
};

/* An stb_ds map from identities, alone or mixed with the pauses that led to them, to findings. */
struct recognised {
    uint64_t key;
    int finding, investigations;
};

/* Pairs of sites at which two threads collided, and what became of each. */
struct races {
    struct race_candidate *pairs; /* an stb_ds map, in order of appearance */
    long judged;                  /* so many of them */
    double due;                   /* in seconds of search: when the others are */
    double seconds;               /* that their trials took */
};

/* How long a search may go on; 0 for no limit. */
struct budget {
    double seconds;
    long trials;
    double turn; /* seconds after which it gives way to other cells, once it has aimed a trial */
};

/* How a session gets on with the others of a sweep. */
struct sharing {
    void *context;
    void (*wait_until_alone)(void *context);
    double (*time_to_explain)(void *context); /* for one more finding */
    void (*note_explaining)(void *context, double seconds);
};

/* The work on one cell. It must stay where it is while it is open. */
struct session {
    struct engine *engine;
    const struct cell *cell;
    struct cell_result *result;
    struct runner runner;
    struct search *search;
    struct trial_source source;
    struct coverage_record coverage;

    const struct sharing *sharing; /* NULL if it has the machine to itself */
    bool minds_neighbours;         /* so it is to run alone */

    double began, resting_since;
    double deadline, explaining_ends;  /* on clock_seconds; either may be INFINITY */
    double seconds_aside, aside_since; /* time that is not the search's, such as shrinking */
    int asides;                        /* how many are under way, one within the other */
    long least_trials;                 /* to which a default time stretches */
    const char *activity;
    long activity_began; /* in trials */

    struct known_failure *known;            /* an stb_ds array, in step with result->findings */
    struct recognised *recognised, *warned; /* the second leads to result->warnings */
    struct races races;
    struct outcome *pending; /* counted failures that ended while another was being looked into */
    int spoiled_in_a_row;
    long excused; /* failures that control runs put down to us */
    bool keep_going;
    bool was_advised;   /* that its command looks like a server */
    bool exit_is_named; /* a command that always exits non-zero is then failing, not broken */

    /* The failure of a recipe or of an older build. It is never put down to a stall. */
    struct sought asked;
    char *asked_id;
    bool wants_only_asked; /* so that no other failure ends the search */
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

/* Between these two, it holds no worker and its clock stands still. Nothing may be running. */
void session_rest(struct session *session);
void session_wake(struct session *session);

/* Counts the threads of the programs that were out of sight, if its verdict depends on them. */
void session_take_census(struct session *session);

/* Ends what runs, and gives the result its coverage, its notes and its verdict. */
void session_conclude(struct session *session);
void session_close(struct session *session);

void session_set_activity(struct session *session, const char *activity);
__attribute__((format(printf, 3, 4))) void session_fail(struct session *session, const char *output,
                                                        const char *format, ...);

/* preparation.c: false, with the verdict given, if the cell is not to be run. */
bool session_prepare(struct session *session);

/* trials.c. Every outcome comes this way: it is identified, and the search and the coverage learn.
 */
struct trial_source session_source(struct session *session);
bool session_next(struct session *session, double deadline, struct outcome *outcome);
bool session_run(struct session *session, struct trial trial, struct outcome *outcome);

/*
 * Takes over a trial of the search, counts it, and leaves it pending if it failed. Trouble makes
 * the verdict `error`, and the answer false.
 */
bool session_count(struct session *session, struct outcome *outcome);

/* Waits for the running trials if the search is to go on, and otherwise ends them. */
void session_settle(struct session *session, bool goes_on);

/* Ends the running trials. One that had gone on for too long becomes a warning, with its stacks. */
void session_stop(struct session *session);

/* A limit for the repeats of a timeout, which would otherwise take ten seconds each; or 0. */
double session_short_timeout(const struct session *session, const struct outcome *outcome);

/* budget.c. The search's clock stands still between the first two. */
void session_step_aside(struct session *session);
void session_step_back(struct session *session);
double session_seconds(const struct session *session); /* of search so far */
double session_time_left(const struct session *session, struct budget budget); /* or INFINITY */
struct budget budget_of(const struct cell *cell);
bool budget_allows_trial(struct session *session, struct budget budget);

/* As session_next, but stops the running trials if they would go far past the budget. */
bool session_await(struct session *session, struct budget budget, struct outcome *outcome);

/* opening.c. Runs the first trials alone. False if the search is not to follow. */
bool session_begin(struct session *session);

/*
 * hunt.c. Searches until the result has used the budget, or without `keep_going` until its verdict
 * is decided. May be called again with more.
 */
void session_search(struct session *session, struct budget budget, bool keep_going);

/* findings.c. Makes findings and warnings of the pending failures. */
void session_take_pending(struct session *session);

/* From now on, failures with this key belong to that finding. */
void session_recognise(struct session *session, uint64_t key, int finding);

/* Whether the finding at this index is the failure that is asked about. */
bool session_finding_is_asked(const struct session *session, long index);

/* investigate.c. Shrinks and explains the outcome's first failure, and returns its finding. */
int session_investigate(struct session *session, const struct outcome *outcome, int alike);
bool session_has_time_aside(const struct session *session, double share);
void known_failure_release(struct known_failure *known);

/*
 * ids.c. Gives the finding the id under which its bug is known already, if it is, and then returns
 * true. `keys` are those of its proven cause, as an stb_ds array.
 */
bool session_name_finding(struct session *session, const struct identity *failure,
                          const uint64_t *keys, struct finding *finding);
void session_record_id(struct session *session, const uint64_t *keys, const char *id);
bool session_accepts(const struct session *session, const char *id);

/* saving.c. Writes the finding's recipe and log. */
void session_save(struct session *session, const struct plan *plan, const struct outcome *shown,
                  struct finding *finding);

/* warnings.c. Takes over a warning that has its symptom. With a plan, it gets a recipe. */
void session_add_warning(struct session *session, enum failure_kind kind, const struct plan *plan,
                         const struct outcome *outcome, struct finding warning);
/* Whether the first failure came of too long a stall; it is then a warning. */
bool session_warn_of_timing(struct session *session, const struct outcome *outcome);
/* The same for the slowness of a traced trial. */
bool session_warn_of_tracing(struct session *session, const struct outcome *outcome);
/* The same for the abort of a child, in a suite's test that says that it passed. */
bool session_warn_of_child(struct session *session, const struct outcome *outcome);
void session_warn_of_neighbours(struct session *session, const struct outcome *outcome,
                                struct tally alone);
void session_advise_if_server(struct session *session);
void session_warn_unfinished(struct session *session, struct outcome *cancelled);

/* late_use.c. Whether a probe stopped the trial at a use that every run has; it is then a warning.
 */
bool session_warn_of_late_use(struct session *session, const struct outcome *outcome);
/* Whether it only failed because such a use, which no probe saw, met with poison. */
bool session_blames_poison(struct session *session, const struct outcome *outcome);

/* races.c. Notes the collisions of a trial, which costs next to nothing. */
void session_note_collisions(struct session *session, const struct outcome *outcome);

/* Makes warnings of those that are data races: now, or if it is time to. Either may run trials. */
void session_warn_of_races(struct session *session);
void session_warn_of_races_if_due(struct session *session);

/* The last of those. Takes back the warnings of races that turned out to cause a finding. */
void session_conclude_races(struct session *session);
void races_release(struct races *races);

/* controls.c: whether the first failure comes of forking, or of running copies side by side. */
bool session_is_to_blame(struct session *session, const struct outcome *outcome);

/* If another cell may have made the trial fail, waits until none runs, and returns true. */
bool session_get_away_from_neighbours(struct session *session, const struct outcome *outcome);

/* Whether the first failure stays away once the cell is alone; it is then a warning. */
bool session_blames_neighbours(struct session *session, const struct outcome *outcome);

/* replay.c. Runs the recipes of the cell's folder, and those of its past. */
void session_run_stored_recipes(struct session *session);

/* Makes the recipe's failure the one that is asked about; or none, if it is NULL. */
void session_ask_about(struct session *session, const struct recipe *recipe);

/* Searches with one plan only. Leaves in `session->fired` how often each pause did. */
void session_run_plan(struct session *session, const struct plan *plan, struct budget budget,
                      bool keep_going);

/* shrink.c */
struct shrunk {
    struct plan plan; /* the caller releases it */
    struct circumstances circumstances;
    uint64_t unrelated; /* as in a struct sought */
};
struct shrunk session_shrink(struct session *session, const struct outcome *outcome);
