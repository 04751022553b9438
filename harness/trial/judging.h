/* What the runner does with a trial that has ended. */
#pragma once

#include "harness/trial/runner.h"

/* Takes an outcome that has its reply and its log, and fills in the rest. */
void outcome_classify(struct runner *runner, const struct capture *capture, bool has_breakpoints,
                      struct outcome *outcome);

void pace_learn(struct runner *runner, enum launch asked, const char *printed,
                const struct outcome *outcome);
