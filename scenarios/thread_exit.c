/*
 * Destructors of thread_local objects, as a C++ runtime keeps them when it does not hand them to
 * glibc. Unlike glibc, it does nothing to keep their libraries loaded.
 */
#include "plugin.h"

#include <assert.h>
#include <pthread.h>
#include <stdlib.h>

struct destructor {
    void (*destroy)(void *);
    void *object;
    struct destructor *next;
};

static pthread_key_t destructors;

static void run_destructors(void *list)
{
    for (struct destructor *first = list, *next; first; first = next) {
        next = first->next;
        first->destroy(first->object);
        free(first);
    }
}

/* Keys are not destroyed for the thread that calls exit. */
static void run_destructors_at_exit(void)
{
    run_destructors(pthread_getspecific(destructors));
}

__attribute__((constructor)) static void thread_exit_init(void)
{
    pthread_key_create(&destructors, run_destructors);
    atexit(run_destructors_at_exit);
}

void at_thread_exit(void (*destroy)(void *), void *object)
{
    struct destructor *first = malloc(sizeof *first);
    assert(first);
    *first = (struct destructor){destroy, object, pthread_getspecific(destructors)};
    pthread_setspecific(destructors, first);
}
