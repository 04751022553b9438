/*
 * A program too large to decode outright, whose race is in a function that is already running, two
 * calls up the stack, when the first thread starts.
 */
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

static atomic_int low, high;

__attribute__((used)) static void never_run(void)
{
    __asm__(".rept 30000; nop; nop; nop; nop; .endr");
}

static void *publish(void *unused)
{
    low = 1;
    high = 1;
    return unused;
}

__attribute__((noinline)) static pthread_t start(void)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, publish, NULL) != 0)
        exit(2);
    return thread;
}

int main(void)
{
    pthread_t thread = start();
    int first = low, second = high;
    pthread_join(thread, NULL);
    if (!first && second) /* the other thread did both between two loads */
        abort();
}
