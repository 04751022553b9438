/*
 * The record of what a cell's trials covered. Every loss of reach and every full table is written
 * here, and the verdict `untested` comes only from here.
 */
#pragma once

#include "harness/scenario/cell.h"
#include "harness/trial/trial.h"

/* Start from a zeroed struct. */
struct coverage_record {
    uint32_t facts; /* of every trial, the search's or not */
    int threads, processes;
    /* Of the search's trials: */
    long tested; /* those that were not thrown away */
    long stopped,
        perturbed; /* of those, where a process with threads came to a pause; or any did */
    long unmatched, ignored; /* failed, but left out by `failure` or by `ignore` */
    long skipped;            /* skipped themselves */
    struct conflict_counts conflicts;
    bool conflicts_settled; /* each was tried in every way, and no new one has come for a while */
    bool unwatched;         /* some code that ran could be paused only at calls; a gap says why */
    bool out_of_time, has_census;
    bool is_replay; /* which need disturb nothing but what its recipe says */
    char *obstacle; /* what makes the cell untested, whatever else was covered */
    char **gaps;    /* those that were added, beside those that follow from the facts */
};

void coverage_release(struct coverage_record *record);

/* Takes note of any trial, and counts one of the search. */
void coverage_note(struct coverage_record *record, const struct outcome *outcome);
void coverage_count(struct coverage_record *record, const struct outcome *outcome);

__attribute__((format(printf, 2, 3))) void coverage_add_gap(struct coverage_record *record,
                                                            const char *format, ...);

/* The first obstacle is the one kept. */
__attribute__((format(printf, 2, 3))) void coverage_add_obstacle(struct coverage_record *record,
                                                                 const char *format, ...);

/* Whether some program ran without the runtime, so that only a census can tell what it did. */
bool coverage_needs_census(const struct coverage_record *record, const struct cell *cell);
void coverage_take_census(struct coverage_record *record, const struct census *census);

/* Why the lack of a failure would prove nothing, for the caller to free; or NULL. */
char *coverage_why_untested(const struct coverage_record *record, const struct cell *cell);

/* Why `new` is covered less well than `old`, for the caller to free; or NULL. */
char *coverage_why_less(const struct coverage_record *old, const struct coverage_record *new);

/* Gives the result its coverage. The gaps that a user could close become notes as well. */
void coverage_report(const struct coverage_record *record, const struct cell *cell,
                     struct cell_result *result);
