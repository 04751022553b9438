/*
 * bug: lazy initialisation, one against 24 alike: the field that means "ready" is stored first
 * functions: load_geometry bytes_per_extent
 * flags: -O0
 */
#include "../testing.h"

enum { WRITERS = 24 };

static struct {
    long page_size;
    long pages_per_extent;
} geometry;

static void load_geometry(void)
{
    geometry.page_size = 4096;
    geometry.pages_per_extent = 16;
}

static long bytes_per_extent(void)
{
#ifdef FIXED
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_geometry);
#else
    if (geometry.page_size == 0)
        load_geometry();
#endif
    return geometry.page_size * geometry.pages_per_extent;
}

static void *plan_file(void *result)
{
    other_work(40);
    *(long *)result = 10 * bytes_per_extent();
    return NULL;
}

int main(void)
{
    pthread_t writers[WRITERS];
    long sizes[WRITERS];
    for (int i = 0; i < WRITERS; i++)
        writers[i] = start_thread(plan_file, &sizes[i]);
    for (int i = 0; i < WRITERS; i++) {
        join_thread(writers[i]);
        CHECK(sizes[i] == 655360);
    }
    return 0;
}
