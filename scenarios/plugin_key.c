/* A plugin that keeps each thread's waiter under a pthread key, after nsync. */
#include "plugin.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

static pthread_key_t waiter_key;
static atomic_int waiter_count;

static void waiter_destroy(void *waiter)
{
    free(waiter);
    waiter_count--;
}

__attribute__((constructor)) static void plugin_init(void)
{
    pthread_key_create(&waiter_key, waiter_destroy);
}

void plugin_work(void)
{
    if (!pthread_getspecific(waiter_key)) {
        pthread_setspecific(waiter_key, malloc(64));
        waiter_count++;
    }
}
