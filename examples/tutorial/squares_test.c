/* A table that is built on first use, and a test that two threads can use it at once. */
#include <assert.h>
#include <pthread.h>
#include <stdlib.h>

enum { COUNT = 16 };

static int *squares;

static void build_squares(void)
{
    squares = calloc(COUNT, sizeof *squares);
    for (int i = 0; i < COUNT; i++)
        squares[i] = i * i;
}

static int square(int n)
{
    if (!squares)
        build_squares();
    return squares[n];
}

static void *check_square(void *unused)
{
    assert(square(12) == 144);
    return unused;
}

int main(void)
{
    pthread_t first, second;
    pthread_create(&first, NULL, check_square, NULL);
    pthread_create(&second, NULL, check_square, NULL);
    pthread_join(first, NULL);
    pthread_join(second, NULL);
    return 0;
}
