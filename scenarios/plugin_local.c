/* A plugin with a thread_local object, spelled out as a C++ compiler would translate it. */
#include "plugin.h"

#include <stdlib.h>

struct waiter {
    void *buffer;
};

static _Thread_local struct waiter waiter;

static void waiter_destroy(void *object)
{
    free(((struct waiter *)object)->buffer);
}

void plugin_work(void)
{
    if (!waiter.buffer) {
        waiter.buffer = malloc(64);
        at_thread_exit(waiter_destroy, &waiter);
    }
}
