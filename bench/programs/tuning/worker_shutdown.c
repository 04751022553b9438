/*
 * bug: lost wake-up: the stop flag is set and signalled without the lock that the worker waits with
 * functions: pool_stop pool_next
 * flags: -O2
 */
#include "../testing.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static atomic_bool stopping;
static int queued, completed;

static void pool_submit(void)
{
    pthread_mutex_lock(&lock);
    queued++;
    pthread_cond_signal(&changed);
    pthread_mutex_unlock(&lock);
}

static bool pool_next(void)
{
    pthread_mutex_lock(&lock);
    while (queued == 0 && !stopping)
        pthread_cond_wait(&changed, &lock);
    bool found = queued > 0;
    queued -= found;
    pthread_mutex_unlock(&lock);
    return found;
}

static void pool_stop(void)
{
#ifdef FIXED
    pthread_mutex_lock(&lock);
    stopping = true;
    pthread_mutex_unlock(&lock);
#else
    stopping = true;
#endif
    pthread_cond_broadcast(&changed);
}

static void *run_worker(void *unused)
{
    for (; pool_next(); completed++)
        other_work(10);
    return unused;
}

int main(void)
{
    pthread_t worker = start_thread(run_worker, NULL);
    for (int i = 0; i < 3; i++)
        pool_submit();
    usleep(5000);
    pool_stop();
    join_thread(worker);
    CHECK(completed == 3);
}
