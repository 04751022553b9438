#include "harness/evidence/statistics.h"

#include <math.h>
#include <stdlib.h>

static const double TAIL = 0.025, SIGNIFICANCE = 0.001, ACCEPTED_MISS = 0.001;

/* So many failures, all in one of two equal samples, give a p of at most 2^-10. */
enum { DECISIVE_FAILURES = 10, BISECTIONS = 60 };

static double log_choose(long n, long k)
{
    return lgamma((double)n + 1) - lgamma((double)k + 1) - lgamma((double)(n - k) + 1);
}

/* The chance of at most k events in n tries, for a rate strictly between 0 and 1. */
static double at_most(long k, long n, double rate)
{
    double sum = 0, log_event = log(rate), log_other = log1p(-rate);
    for (long i = 0; i <= k && i <= n; i++)
        sum += exp(log_choose(n, i) + (double)i * log_event + (double)(n - i) * log_other);
    return sum;
}

/* The rate at which at most k events in n tries have this chance. */
static double rate_for(long k, long n, double chance)
{
    double low = 0, high = 1;
    for (int i = 0; i < BISECTIONS; i++) {
        double middle = (low + high) / 2;
        *(at_most(k, n, middle) > chance ? &low : &high) = middle;
    }
    return low;
}

struct estimate statistics_rate(struct tally tally)
{
    long k = tally.failed, n = tally.trials;
    return (struct estimate){.value = n ? (double)k / (double)n : 0,
                             .low = k ? rate_for(k - 1, n, 1 - TAIL) : 0,
                             .high = k < n ? rate_for(k, n, TAIL) : 1};
}

double statistics_fisher(struct tally before, struct tally after)
{
    long failed = before.failed + after.failed;
    double p = 0, all_ways = log_choose(before.trials + after.trials, failed);
    for (long k = before.failed; k <= failed && k <= before.trials; k++)
        p += exp(log_choose(before.trials, k) + log_choose(after.trials, failed - k) - all_ways);
    return fmin(p, 1);
}

bool statistics_show_a_fix(struct tally before, struct tally after)
{
    return !after.failed && statistics_fisher(before, after) < SIGNIFICANCE;
}

long statistics_trials_needed(struct tally pilot, long most)
{
    /* The pilot may have been lucky, so plan for the lowest rate that it allows. */
    double rate = statistics_rate(pilot).low;
    long trials = rate > 0 ? DECISIVE_FAILURES : most;
    while (trials < most && at_most(DECISIVE_FAILURES - 1, trials, rate) > ACCEPTED_MISS)
        trials += 1 + trials / 32;
    return trials < most ? trials : most;
}

static int ascending(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

struct estimate statistics_median(double *values, long count)
{
    qsort(values, (size_t)count, sizeof *values, ascending);
    long outside = 0;
    while (at_most(outside + 1, count, 0.5) <= TAIL)
        outside++;
    return (struct estimate){.value = (values[(count - 1) / 2] + values[count / 2]) / 2,
                             .low = values[outside],
                             .high = values[count - 1 - outside]};
}
