/* Preloaded into a program with no threads, so that it gets probes as one with threads would. */
#include <pthread.h>
#include <stddef.h>

static void *end_at_once(void *unused)
{
    return unused;
}

__attribute__((constructor)) static void start_a_thread(void)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, end_at_once, NULL) == 0)
        pthread_join(thread, NULL);
}
