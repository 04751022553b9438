/*
 * bug: hot loop: each round rewrites a status word, and can erase a cancellation stored in it
 * functions: advance_progress scan_records
 * flags: -O2
 */
#include "../testing.h"

#include <stdatomic.h>
#include <unistd.h>

enum { RECORDS = 10000, RECORD_BYTES = 96, CANCELLED = 1 << 30 };

static atomic_int status; /* records done, and the CANCELLED bit */
static unsigned char input[RECORDS + RECORD_BYTES];

static void advance_progress(void)
{
#ifdef FIXED
    status++;
#else
    int old = atomic_load_explicit(&status, memory_order_relaxed);
    atomic_store_explicit(&status, old + 1, memory_order_relaxed);
#endif
}

static void *scan_records(void *digest)
{
    uint32_t hash = 2166136261U;
    for (int record = 0; record < RECORDS && !(status & CANCELLED); record++) {
        for (int i = 0; i < RECORD_BYTES; i++)
            hash = (hash ^ input[record + i]) * 16777619U;
        advance_progress();
    }
    *(uint32_t *)digest = hash;
    return NULL;
}

int main(void)
{
    for (size_t i = 0; i < sizeof input; i++)
        input[i] = i * 7;
    uint32_t digest;
    pthread_t scanner = start_thread(scan_records, &digest);
    usleep(20000);
    status |= CANCELLED;
    join_thread(scanner);
    CHECK(status & CANCELLED);
    CHECK((status & ~CANCELLED) <= RECORDS);
}
