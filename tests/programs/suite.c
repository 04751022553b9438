/*
 * A suite of twenty cases, each with code and threads of its own and many harmless races, and one
 * more that has a bug, and its window is one instruction wide.
 */
#include <pthread.h>
#include <stddef.h>

static void run_case(void *(*one)(void *), void *(*other)(void *))
{
    pthread_t threads[2];
    pthread_create(&threads[0], NULL, one, NULL);
    pthread_create(&threads[1], NULL, other, NULL);
    pthread_join(threads[0], NULL);
    pthread_join(threads[1], NULL);
}

#define HARMLESS(name)                                                                             \
    static void *name(void *unused)                                                                \
    {                                                                                              \
        static volatile int marks[4];                                                              \
        marks[0] = marks[1] = marks[2] = marks[3] = 1;                                             \
        marks[0] = marks[1] = marks[2] = marks[3] = 2;                                             \
        return unused;                                                                             \
    }
#define RUN(name) run_case(name, name);
#define FIVE(X, stem) X(stem##1) X(stem##2) X(stem##3) X(stem##4) X(stem##5)
#define TWENTY(X) FIVE(X, a) FIVE(X, b) FIVE(X, c) FIVE(X, d)

TWENTY(HARMLESS)

static volatile int debit, credit;
static int *volatile nowhere;

static void *transfer_last(void *unused)
{
    debit = 1;
    credit = 1;
    return unused;
}

static void *audit_last(void *unused)
{
    if (debit && !credit)
        *nowhere = 1;
    return unused;
}

int main(void)
{
    TWENTY(RUN)
    run_case(transfer_last, audit_last);
    return 0;
}
