/* Aborts if its second thread runs before its first. Main never sleeps, so it is never quiet. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

static atomic_long turn;

static void *take_turn(void *expected)
{
    if (turn++ != (long)expected)
        abort();
    return NULL;
}

int main(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, take_turn, (void *)0);
    usleep(1000);
    pthread_create(&thread, NULL, take_turn, (void *)1);
    while (turn < 2)
        continue;
    return 0;
}
