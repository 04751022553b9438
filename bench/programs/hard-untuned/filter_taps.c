/*
 * bug: torn copy: with two buffers, the second update overwrites the one that memcpy still reads
 * functions: set_taps copy_taps
 * object: banks
 * lines: A B
 * flags: -O2
 */
#include "../testing.h"

#include <stdatomic.h>
#include <string.h>

enum { MOST_TAPS = 384 };

/* The control thread fills the bank that is not in use, and then switches to it. */
struct filter {
    float banks[2][MOST_TAPS];
    atomic_int active;
    size_t taps;
    pthread_mutex_t lock;
};

static void set_taps(struct filter *filter, const float *taps)
{
    pthread_mutex_lock(&filter->lock);
    int spare = !filter->active;
    memcpy(filter->banks[spare], taps, filter->taps * sizeof *taps); /* cause: A */
    filter->active = spare;
    pthread_mutex_unlock(&filter->lock);
}

static void copy_taps(struct filter *filter, float *taps)
{
#ifdef FIXED
    pthread_mutex_lock(&filter->lock);
#endif
    memcpy(taps, filter->banks[filter->active], filter->taps * sizeof *taps); /* cause: B */
#ifdef FIXED
    pthread_mutex_unlock(&filter->lock);
#endif
}

static void set_gain(struct filter *filter, float gain)
{
    float taps[MOST_TAPS];
    for (size_t i = 0; i < filter->taps; i++)
        taps[i] = gain / (float)filter->taps;
    set_taps(filter, taps);
}

static void *render_block(void *argument)
{
    struct filter *filter = argument;
    float taps[MOST_TAPS];
    other_work(50);
    copy_taps(filter, taps);
    for (size_t i = 1; i < filter->taps; i++)
        CHECK(taps[i] == taps[0]);
    return NULL;
}

int main(void)
{
    static struct filter average = {.taps = 320, .lock = PTHREAD_MUTEX_INITIALIZER};
    set_gain(&average, 1);
    pthread_t audio = start_thread(render_block, &average);
    other_work(200);
    set_gain(&average, 0.5F);
    other_work(200);
    set_gain(&average, 0.25F);
    join_thread(audio);
}
