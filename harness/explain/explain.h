/* From a failed trial to words. Everything here is a pure function of the log and the files. */
#pragma once

#include "harness/trial/trial.h"

/*
 * Equal for failures that look alike: the same kind, in the same functions. It ignores pids,
 * addresses, thread numbers and lines, so it holds across runs and rebuilds. Quick enough to ask of
 * every failed trial.
 */
uint64_t explain_signature(struct program *program, const struct outcome *outcome);

/*
 * What was seen. Fills in kind, signal, exit_status, summary, message, stack, other_stacks (all
 * threads, for a hang) and output.
 */
void explain_symptom(struct program *program, const struct outcome *outcome,
                     struct finding *finding);

/* What was measured about a plan, beyond the one trial that is being explained. */
struct circumstances {
    bool needs_no_pause;   /* it fails reliably without any */
    bool needs_poison;     /* ... but only on a poisoned heap */
    bool needs_long_pause; /* it does not fail if the pauses are short */
    bool pauses_unproven;  /* nothing shows that they had a part in the failure */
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

/* A pause as the plan states it, for a replay that did not fail. The caller releases it. */
struct reported_pause explain_pause(struct program *program, const struct plan *plan, int index);
