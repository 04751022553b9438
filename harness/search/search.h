/*
 * The search: it proposes trials, and learns from their outcomes what to propose next. It starts no
 * process and reads no clock, so the same seed and outcomes give the same search.
 */
#pragma once

#include "harness/evidence/coverage.h"
#include "harness/scenario/cell.h"
#include "harness/trial/pace.h"
#include "harness/trial/trial.h"

struct search;

/* It adds sites to the program. Both must outlive it. */
struct search *search_open(struct program *program, const struct cell *cell, uint64_t seed);
void search_close(struct search *search);

/* Between these two, it is not used, and holds as little as it can. */
void search_rest(struct search *search);
void search_wake(struct search *search);

/* Whether no trial should be started while another runs. */
bool search_wants_one_trial(const struct search *search);

/* The trial must be started before the search is used again. */
struct trial search_next(struct search *search, struct pace pace);

/* Takes any outcome, whoever proposed its trial. */
void search_learn(struct search *search, const struct outcome *outcome, struct pace pace);

/* Makes a trial log all code that is known to run, and note the functions that are not. */
void search_trace(struct search *search, struct trial *trial);

/* From now on, traced trials log only wrapped calls. What is known of the code stays. */
void search_stop_tracing(struct search *search);

/* Whether threads were seen to come in phases, as the cases of a suite start them. */
bool search_has_phases(const struct search *search);

/* Whether the last traced trial found code that none has watched yet. */
bool search_is_learning(const struct search *search);

/*
 * Presses, until called again, on the sites of this plan and on the functions where the failure
 * was paused or crashed. Both may be NULL.
 */
void search_prefer(struct search *search, const struct plan *plan, const struct outcome *failure);

/* Whether the trial paused in one of those functions, or crashed beneath the innermost. */
bool search_is_near(struct search *search, const struct outcome *outcome);

/* A copy of the plan in which the threads start one after the other, the named one first. */
struct plan search_start_in_turn(struct search *search, const struct plan *plan,
                                 const struct thread_name *first);

/* Whether a traced trial has ended, so that what is proposed now can be aimed. */
bool search_has_surveyed(const struct search *search);

/* Whether it has aimed a trial, or found nothing to aim at. */
bool search_has_aimed(const struct search *search);

/* How likely more time is to help; each more than the last. */
enum prospect {
    PROSPECT_NONE,    /* there is nothing to disturb */
    PROSPECT_SETTLED, /* as the next, and no conflict has come for a while */
    PROSPECT_VARIED,  /* each conflict was tried in every way */
    PROSPECT_TRIED,   /* each was tried */
    PROSPECT_UNTRIED,
};
enum prospect search_prospect(const struct search *search); /* in report.c */

/* ledger.c. For a later search's `past.ledger`; NULL if nothing was tried. The caller frees it. */
char *search_write_ledger(struct search *search);

/* report.c. Writes down how far the search has come, and what it could not reach. */
void search_report(struct search *search, struct coverage_record *coverage);
