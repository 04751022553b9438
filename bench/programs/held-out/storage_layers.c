/*
 * bug: lock order, two pauses: three layers each call the next with their own lock held, in a ring
 * functions: flush_page rotate_journal evict_for_quota
 * flags: -O2
 */
#include "../testing.h"

static pthread_mutex_t cache_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t journal_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t quota_lock = PTHREAD_MUTEX_INITIALIZER;
static int cached_pages = 8, journal_records, blocks_used = 20;

static void adjust(pthread_mutex_t *lock, int *counter, int change)
{
    pthread_mutex_lock(lock);
    *counter += change;
    pthread_mutex_unlock(lock);
}

static void *flush_page(void *unused)
{
    other_work(100);
    pthread_mutex_lock(&cache_lock);
    cached_pages--;
    adjust(&journal_lock, &journal_records, 1);
    pthread_mutex_unlock(&cache_lock);
    return unused;
}

static void *rotate_journal(void *unused)
{
    other_work(500);
    pthread_mutex_lock(&journal_lock);
    journal_records++;
    adjust(&quota_lock, &blocks_used, 4);
    pthread_mutex_unlock(&journal_lock);
    return unused;
}

static void evict_for_quota(void)
{
    pthread_mutex_lock(&quota_lock);
    blocks_used--;
#ifdef FIXED
    pthread_mutex_unlock(&quota_lock);
    adjust(&cache_lock, &cached_pages, -1);
#else
    adjust(&cache_lock, &cached_pages, -1);
    pthread_mutex_unlock(&quota_lock);
#endif
}

int main(void)
{
    pthread_t flusher = start_thread(flush_page, NULL);
    pthread_t rotator = start_thread(rotate_journal, NULL);
    other_work(1000);
    evict_for_quota();
    join_thread(flusher);
    join_thread(rotator);
    CHECK(cached_pages == 6 && journal_records == 2 && blocks_used == 23);
    return 0;
}
