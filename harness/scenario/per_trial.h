/* {port}, {port2} to {port8} and {scratch}: the placeholders that are filled in for each trial. */
#pragma once

#include "harness/scenario/cell.h"

enum { TRIAL_PORTS = 8 };

struct per_trial {
    int ports[TRIAL_PORTS]; /* 0 for one that is not used */
    const char *scratch;
};

/* Which placeholders are used: bit N for the port at index N, and this one. */
enum { USES_SCRATCH = 1 << TRIAL_PORTS, USES_PORTS = USES_SCRATCH - 1 };
unsigned per_trial_in_text(const char *text);
unsigned per_trial_in_words(char *const *words); /* an stb_ds array */
unsigned per_trial_in_workload(const struct workload *workload);

/* Whether the text is one port's placeholder and nothing else. */
bool per_trial_is_port(const char *text);

/* Marks each `literal` in the heap strings of an stb_ds array, so that filling leaves it as it is.
 */
void per_trial_protect(char **words, const char *literal);

/* The caller frees it. */
char *per_trial_fill(const char *text, const struct per_trial *values);
