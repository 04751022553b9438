/* The page's pictures. They are HTML and CSS, so their text wraps and follows the colour scheme. */
#pragma once

#include "harness/result/result.h"

#include <stdio.h>

/* Threads as lanes, with time running down: who paused where, and who ran meanwhile. */
void figure_lanes(FILE *out, const struct step *steps);

/* Failure rates and costs, each with its interval. */
void figure_rates(FILE *out, const struct comparison *comparison);
void figure_costs(FILE *out, const struct cost *costs);
