/* Something for each sanitizer to report. Without one, it passes. */
#include <jostle.h>
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>

static volatile int counter = INT_MAX;

JOSTLE_FUNCTION(overflow)
{
    counter = counter + 1;
    return 0;
}

static void *run(void *unused)
{
    overflow(NULL);
    return unused;
}

int main(void)
{
    pthread_t threads[2];
    for (int i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, run, NULL);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    volatile char *volatile block = malloc(8);
    block[8] = 0;
    free((void *)block);
    return 0;
}
