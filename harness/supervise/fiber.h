/*
 * Fibers let the work on several cells wait for its trials in straight-line code. They take turns
 * on the driver's one thread, so they need no locks, and a switch does not wait for a free CPU.
 */
#pragma once

#include <stdbool.h>

struct fiber;

/* It does not run until it is resumed. */
struct fiber *fiber_create(void (*work)(void *context), void *context);

/* Runs it until it yields or ends. Once it has ended, it is freed and the answer is false. */
bool fiber_resume(struct fiber *fiber);

/* Called by the fiber itself. */
void fiber_yield(struct fiber *fiber);
