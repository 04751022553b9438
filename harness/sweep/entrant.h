/* What the files of a sweep share. */
#pragma once

#include "harness/engine/session.h"
#include "harness/sweep/claim.h"
#include "harness/sweep/forecast.h"

/* In the order in which they come. */
enum round {
    ROUND_PLAIN, /* one undisturbed trial */
    ROUND_FIRST, /* surveys, and one aimed trial */
    ROUND_LATER,
    ROUNDS,
    ROUND_NONE = ROUNDS, /* it has its verdict */
};

/* A cell in a sweep. It is in the queue of its round, or has a turn in a fiber of its own. */
struct entrant {
    struct sweep *sweep;
    const struct cell *cell;
    struct cell_result *result;
    struct session *session; /* from its plain run until its verdict */
    struct place_in_queue {
        double rank, due; /* the lowest goes first: by rank, then by due */
    } place;
    struct claim claim;
    enum round round;
    bool uses_names;         /* as a first trial found, which was stopped there */
    bool is_changed;         /* or new, against the baseline */
    double plain_cost, cost; /* in seconds of the whole machine; the second is of all its turns */

    /* Of its turn: */
    double began, load; /* the second is a part of the machine */
    struct sharing sharing;
    enum neighbours neighbours;
    bool waits_to_be_alone;
    double seconds_waited, seconds_explaining;
};

struct sweep {
    struct engine *engine;
    double began, deadline, lane;               /* the last is one CPU's part of the machine */
    struct entrant **queues[ROUNDS], **running; /* stb_ds arrays; a queue's first is at its end */
    bool has_changed;                           /* since entrants were last admitted */
    bool depth_first; /* the budget does not cover the plain runs, so first rounds do not wait */
    bool has_told_of_shortfall;
    struct forecast forecast;
    struct sweep_progress progress;
};

/* queues.c */
void queue_add(struct sweep *sweep, struct entrant *entrant);
long queues_count(const struct sweep *sweep);

/* The next that may start beside those running, with its load set, out of its queue; or NULL. */
struct entrant *queues_take(struct sweep *sweep);

/* priority.c. Sets its place and its claim, for its round. */
void entrant_rank(struct entrant *entrant);

/* Gives its result a build, and sees whether that has changed. It has had its plain run. */
void entrant_note_build(struct entrant *entrant);

/* turn.c. Starts its turn, at the end of which it is in a queue again or has its verdict. */
void turn_start(struct entrant *entrant);

/* The part of the machine that a running entrant takes just now. */
double turn_load(const struct entrant *entrant);

/* Gives a waiting entrant its verdict, as the time is up or the run was interrupted. */
void entrant_conclude(struct entrant *entrant);
