/*
 * A plan is plain data: which threads pause where, on which visit, until what.
 *
 * A paused thread goes on when the pause named by `until` has been reached, or when nothing
 * else can run; a time limit in which no pause has ended counts as that. Then the earliest pause in
 * the list goes first, so a list of pauses is a schedule.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { PLAN_MAX_PAUSES = 128, THREAD_NAME_BYTES = 24, UNTIL_QUIET = -1, EVERY_VISIT = 0 };

/*
 * "0" is a main thread, "2" the second that it started, "2.1" that one's first, "f1" a fork and
 * "p1" a program that was spawned. After an exec, a main thread answers to "0" and to its old name.
 */
struct thread_name {
    char text[THREAD_NAME_BYTES];
};

enum { SHORTEST_TORN_COPY = 32 }; /* in bytes; a halfway pause at less comes before it */

enum who {
    WHO_THREAD,  /* the named thread */
    WHO_ALL_BUT, /* every thread but the named one; an empty name spares none */
    WHO_FIRST,   /* whichever gets there first, as in a pool; it has no name */
    WHO_KINDS,
};

struct pause {
    int32_t site; /* in the program's table */
    uint8_t who;
    bool after;   /* just after the site, instead of just before it */
    bool patient; /* a thread that sleeps with a time limit counts as able to run */
    /* In the middle of a copy, or with a store not yet visible and the load after it done. */
    bool halfway;
    /* Only visits count that touch what a thread was about to touch at the pause before this. */
    bool same_object;
    struct thread_name thread;
    uint32_t visit;    /* the thread's nth since the process had two threads, or EVERY_VISIT */
    int32_t until;     /* an index in the same list, or UNTIL_QUIET */
    uint32_t limit_us; /* 0 makes it a marker, which only ends other pauses */
};

/* How threads paused on EVERY_VISIT take turns. */
enum shuffle {
    SHUFFLE_LOCKSTEP,  /* about in order of arrival */
    SHUFFLE_BY_VISIT,  /* a random rank for each arrival, so a few wait long */
    SHUFFLE_BY_THREAD, /* a rank for each thread, redrawn now and then */
    SHUFFLE_BY_SITE,   /* a rank for each site, so alike threads move as one */
    SHUFFLE_KINDS,
};

struct plan {
    struct pause *pauses; /* an stb_ds array, owned by the plan */
    enum shuffle shuffle;
    uint32_t seed; /* of the shuffle */
    bool poison;   /* fill new blocks, and poison and quarantine freed ones */
    int variables; /* pad the environment to this many; 0 for any number */
};

/* A marker for the first thread that comes to a site. */
struct pause pause_marking(int site);

struct plan plan_copy(const struct plan *plan);
struct plan plan_without_pauses(const struct plan *plan);
struct plan plan_with_limits(const struct plan *plan, uint32_t least_us, uint32_t most_us);
void plan_release(struct plan *plan);

/* Pauses that waited for the removed one then wait for quiet. */
void plan_remove(struct plan *plan, int index);

/* Appends those from `first` up to `end`. One that waited for any other then waits for quiet. */
void plan_append(struct plan *plan, const struct plan *from, int first, int end);

/* Gives those from `first` on that are for one named thread to whichever gets there first. */
void plan_forget_names(struct plan *plan, int first);

/* How many pauses are not markers. */
int plan_length(const struct plan *plan);

/* Whether any pause is for every visit. */
bool plan_is_shuffle(const struct plan *plan);
