/* Exact statistics: nothing here assumes a normal distribution or a large sample. */
#pragma once

#include "harness/result/result.h"

/* Fewer values than this give no 95% interval for their median. */
enum { MEDIAN_FEWEST_VALUES = 6 };

/* The failure rate, with the 95% interval of Clopper and Pearson. */
struct estimate statistics_rate(struct tally tally);

/* Fisher's one-sided p: the chance that so many of the failures fall to `before`, were both alike.
 */
double statistics_fisher(struct tally before, struct tally after);

/* Whether `after` never failed, and `before` so often that p is below 0.001. */
bool statistics_show_a_fix(struct tally before, struct tally after);

/* How many trials of each build, up to `most`, all but surely show a real fix, given a pilot. */
long statistics_trials_needed(struct tally pilot, long most);

/* Sorts at least MEDIAN_FEWEST_VALUES values. The interval comes from the sign test. */
struct estimate statistics_median(double *values, long count);
