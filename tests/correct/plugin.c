/* The library that loading.c opens. Its own thread runs from load to unload. */
#include "correct.h"

static pthread_t background;
static _Atomic int calls;
static __thread int own_calls;

int plugin_call(void);

__attribute__((constructor)) static void on_load(void)
{
    background = start(work);
}

__attribute__((destructor)) static void on_unload(void)
{
    join(background);
}

/* Counts the calls since the library was loaded. */
int plugin_call(void)
{
    touch();
    int total = ++calls;
    CHECK(++own_calls <= total);
    return total;
}
