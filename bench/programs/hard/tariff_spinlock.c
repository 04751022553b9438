/*
 * bug: spin lock: the writer unlocks by storing 0, which wipes the count of a reader backing off
 * functions: spin_write_unlock spin_read_lock spin_read_unlock
 * object: lock_word
 * lines: A B
 * flags: -O2
 */
#include "../testing.h"

#include <stdatomic.h>

enum { WRITER = 1, READER = 2, ZONES = 8 };

static atomic_uint lock_word;
static int tariff[ZONES];

static void spin_read_unlock(void)
{
    CHECK(atomic_fetch_sub(&lock_word, READER) >= READER);
}

static void spin_read_lock(void)
{
    while (atomic_fetch_add(&lock_word, READER) & WRITER) { /* cause: A */
        spin_read_unlock();
        while (lock_word & WRITER)
            continue;
    }
}

static void spin_write_lock(void)
{
    unsigned unlocked = 0;
    while (!atomic_compare_exchange_weak(&lock_word, &unlocked, WRITER))
        unlocked = 0;
}

static void spin_write_unlock(void)
{
#ifdef FIXED
    atomic_fetch_sub(&lock_word, WRITER);
#else
    atomic_store(&lock_word, 0); /* cause: B */
#endif
}

static void *price_calls(void *calls)
{
    for (long call = 0; call < (long)calls; call++) {
        other_work(60);
        spin_read_lock();
        CHECK(tariff[0] == tariff[ZONES - 1]);
        spin_read_unlock();
    }
    return NULL;
}

int main(void)
{
    pthread_t mobile = start_thread(price_calls, (void *)3);
    pthread_t landline = start_thread(price_calls, (void *)2);
    other_work(500);
    spin_write_lock();
    for (int zone = 0; zone < ZONES; zone++)
        tariff[zone] += 2;
    spin_write_unlock();
    join_thread(mobile);
    join_thread(landline);
    CHECK(lock_word == 0);
}
