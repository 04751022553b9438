/*
 * bug: OpenMP: a maximum is compared outside the critical section that stores it
 * functions: offer_score
 * flags: -O2 -fopenmp
 */
#include "../testing.h"

enum { CANDIDATES = 4 };

static int best;

static void offer_score(int score)
{
    int seen;
#pragma omp atomic read
    seen = best;
    if (score <= seen)
        return;
#pragma omp critical
    {
#ifdef FIXED
        score = score > best ? score : best;
#endif
#pragma omp atomic write
        best = score;
    }
}

static int evaluate(int depth)
{
    other_work(20L * depth * depth * depth);
    return 10 * depth;
}

int main(void)
{
    offer_score(evaluate(1) / 2);
#pragma omp parallel for num_threads(2)
    for (int depth = 1; depth <= CANDIDATES; depth++)
        offer_score(evaluate(depth));
    CHECK(best == 10 * CANDIDATES);
}
