/* From a failed trial to words. Everything here is a pure function of the log and the files. */
#pragma once

#include "harness/trial/trial.h"

/* Fills in the outcome's `failures`. Quick enough to ask of every failed trial. */
void explain_identify(struct program *program, struct outcome *outcome);

/*
 * What was seen. Fills in kind, test, signal, exit_status, summary, message, stack, other_stacks
 * (all threads, for a hang) and output. Of several failed tests, it keeps to that of the first
 * failure.
 */
void explain_symptom(struct program *program, const struct outcome *outcome,
                     struct finding *finding);

/* What is known of a failure and its plan, beyond the one trial that is being explained. */
struct circumstances {
    bool needs_no_pause;       /* it fails reliably without any */
    bool needs_poison;         /* ... but only on a poisoned heap */
    bool needs_long_pause;     /* it does not fail if the pauses are short */
    bool pauses_unproven;      /* nothing shows that they had a part in the failure */
    const char *test_of_suite; /* the cell's, or NULL */
};

/*
 * Why. Fills in id, diagnosis, cause, pauses and steps, and adds to other_stacks. It says the most
 * about a trial run with ORDER_TRACE and ORDER_DETAIL, and only what it can about any other.
 *
 * Returns the keys of the cause as an stb_ds array, for the caller to free: two failures that
 * share a key are one bug. It is empty if no cause was found.
 */
uint64_t *explain_cause(struct program *program, const struct outcome *outcome,
                        const struct circumstances *circumstances, struct finding *finding);

/* What names a failure whose cause is not known. */
uint64_t explain_key_of_symptom(const struct identity *failure, const struct finding *symptom,
                                const char *test_of_suite);

/* A finding's id, for the caller to free. */
char *explain_id(uint64_t key);

/* An stb_ds array with the pause that held a thread for longest, if any did. */
struct reported_pause *explain_longest_hold(struct program *program, const struct outcome *outcome);

/* A pause as the plan states it, for a replay that did not fail. The caller releases it. */
struct reported_pause explain_pause(struct program *program, const struct plan *plan, int index);
