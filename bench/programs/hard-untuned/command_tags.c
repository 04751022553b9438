/*
 * bug: late round: tags wrap in round 449 of 500, where two commands can both restart from 0
 * functions: allocate_tag
 * object: next_tag
 * lines: A B
 * flags: -O2
 */
#include "../testing.h"

#include <stdatomic.h>

/* The device keeps the tags from TAGS to 1023 for itself. */
enum { ROUNDS = 500, TAGS = 896, QUEUES = 2 };

static atomic_int next_tag;
static int in_flight[QUEUES];
static pthread_barrier_t step;

static int allocate_tag(void)
{
#ifdef FIXED
    return next_tag++ % TAGS;
#else
    int tag = next_tag++; /* cause: A */
    if (tag >= TAGS) {
        tag = 0;
        next_tag = 1; /* cause: B */
    }
    return tag;
#endif
}

static void *drive_queue(void *argument)
{
    long queue = (long)argument;
    for (int round = 0; round < ROUNDS; round++) {
        other_work(queue == 0 ? 400 : 5200);
        in_flight[queue] = allocate_tag();
        pthread_barrier_wait(&step);
        CHECK(in_flight[queue] < TAGS && in_flight[0] != in_flight[1]);
        pthread_barrier_wait(&step);
    }
    return NULL;
}

int main(void)
{
    pthread_barrier_init(&step, NULL, QUEUES);
    pthread_t reads = start_thread(drive_queue, (void *)0);
    pthread_t writes = start_thread(drive_queue, (void *)1);
    join_thread(reads);
    join_thread(writes);
}
