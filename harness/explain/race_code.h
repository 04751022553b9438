/* What the code says about the two sides of a collision. */
#pragma once

#include "harness/explain/data_race.h"
#include "harness/explain/scene.h"
#include "harness/program/operations.h"

/* race_proof.c. The function that holds a site, as an stb_ds array for the caller to free. */
struct operation *operations_around(struct program *program, const struct site *site);

/* Whether the source, or the standard library's nature, shows that a write is not atomic. */
bool write_is_ordinary(struct program *program, int module, const struct instruction *write);

/*
 * optimistic.c. Whether the reader checks afterwards that the writer did not get in its way, as
 * with a seqlock or before a compare-and-swap. Each stack starts at the access.
 */
bool read_is_optimistic(struct program *program, const struct frame *reader,
                        const struct frame *writer);
