/* Two threads each add to a counter once, a while apart. Optimised, that is one instruction. */
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static int counter;

static void *count(void *unused)
{
    counter++;
    return unused;
}

int main(void)
{
    pthread_t threads[2];
    for (int i = 0; i < 2; i++) {
        if (pthread_create(&threads[i], NULL, count, NULL) != 0)
            return 2;
        usleep(1000);
    }
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    if (counter != 2)
        abort();
}
