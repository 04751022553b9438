/*
 * bug: ABA: the head of a lock-free list has no version, so a stale successor can be installed
 * functions: slot_acquire
 * flags: -O2
 */
#include "../testing.h"

#include <stdatomic.h>

enum { SLOTS = 6, NO_SLOT = 0xff };

static _Atomic uint64_t head; /* the first free slot is in the low byte */
static atomic_int next_free[SLOTS];
static atomic_int owners[SLOTS];

static uint64_t head_after(uint64_t old, int slot)
{
#ifdef FIXED
    old += 0x100;
#endif
    return (old & ~(uint64_t)0xff) | slot;
}

static int slot_acquire(void)
{
    uint64_t old = head;
    int slot;
    do {
        slot = old & 0xff;
        if (slot == NO_SLOT)
            return NO_SLOT;
    } while (!atomic_compare_exchange_weak(&head, &old, head_after(old, next_free[slot])));
    CHECK(owners[slot]++ == 0);
    return slot;
}

static void slot_release(int slot)
{
    owners[slot]--;
    uint64_t old = head;
    do
        next_free[slot] = old & 0xff;
    while (!atomic_compare_exchange_weak(&head, &old, head_after(old, slot)));
}

static void *open_stream(void *unused)
{
    CHECK(slot_acquire() != NO_SLOT);
    return unused;
}

static void *open_compressed_stream(void *unused)
{
    other_work(100);
    int scratch = slot_acquire();
    CHECK(slot_acquire() != NO_SLOT);
    slot_release(scratch);
    return unused;
}

int main(void)
{
    for (int slot = 0; slot < SLOTS; slot++)
        next_free[slot] = slot + 1 < SLOTS ? slot + 1 : NO_SLOT;
    pthread_t plain = start_thread(open_stream, NULL);
    pthread_t compressed = start_thread(open_compressed_stream, NULL);
    join_thread(plain);
    join_thread(compressed);

    int left = 0;
    while (slot_acquire() != NO_SLOT)
        left++;
    CHECK(left == SLOTS - 2);
}
