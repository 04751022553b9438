/* OpenMP's pool spins, waits on raw futexes, and is still there at exit. */
#include "correct.h"

static void loops(void)
{
    long sum = 0;
    int next = 0;
#pragma omp parallel num_threads(TEAM)
    {
#pragma omp for reduction(+ : sum) schedule(dynamic)
        for (int i = 1; i <= 100; i++)
            sum += i;
        CHECK(sum == 5050);
#pragma omp for ordered schedule(static, 1)
        for (int i = 0; i < 2 * TEAM; i++) {
            work();
#pragma omp ordered
            CHECK(next++ == i);
        }
    }
    CHECK(next == 2 * TEAM);
}

static int fibonacci(int n)
{
    int first = 0, second = 0;
    if (n < 2)
        return n;
#pragma omp task shared(first)
    first = fibonacci(n - 1);
#pragma omp task shared(second)
    second = fibonacci(n - 2);
#pragma omp taskwait
    return first + second;
}

static void tasks(void)
{
#pragma omp parallel num_threads(TEAM)
#pragma omp single
    CHECK(fibonacci(8) == 21);
}

MAIN(CASE(loops), CASE(tasks))
