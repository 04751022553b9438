/*
 * bug: hot loop: a ring's position is stored and then wrapped, so once a lap it is out of range
 * functions: ring_record ring_position
 * flags: -O2
 */
#include "../testing.h"

#include <stdatomic.h>

enum { CAPACITY = 1 << 16, SAMPLES = 3 * CAPACITY + 100 };

static short samples[CAPACITY];
static atomic_uint position;

/* Only one thread records. */
static void ring_record(short sample)
{
    unsigned at = atomic_load_explicit(&position, memory_order_relaxed);
    samples[at++] = sample;
#ifdef FIXED
    atomic_store_explicit(&position, at % CAPACITY, memory_order_release);
#else
    atomic_store_explicit(&position, at, memory_order_release);
    if (at == CAPACITY)
        atomic_store_explicit(&position, 0, memory_order_release);
#endif
}

static unsigned ring_position(void)
{
    return atomic_load(&position);
}

static void *capture(void *unused)
{
    for (int i = 0; i < SAMPLES; i++)
        ring_record((short)(i % 1000));
    return unused;
}

int main(void)
{
    pthread_t recorder = start_thread(capture, NULL);
    other_work(1500);
    CHECK(ring_position() < CAPACITY);
    join_thread(recorder);
    CHECK(ring_position() == SAMPLES % CAPACITY);
    CHECK(samples[7] == (3 * CAPACITY + 7) % 1000);
    return 0;
}
