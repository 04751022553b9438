/*
 * bug: one thread against 100 alike: the reporter reads and clears a counter in two steps
 * functions: take_count
 * flags: -O2
 */
#include "../testing.h"

#include <stdatomic.h>

enum { CLIENTS = 100 };

static atomic_long requests;
static long reported;

static long take_count(void)
{
#ifdef FIXED
    return atomic_exchange(&requests, 0);
#else
    long count = requests;
    requests = 0;
    return count;
#endif
}

static void *report(void *unused)
{
    reported += take_count();
    return unused;
}

static void *run_client(void *unused)
{
    other_work(30);
    requests++;
    return unused;
}

int main(void)
{
    pthread_t reporter = start_thread(report, NULL);
    pthread_t clients[CLIENTS];
    for (int i = 0; i < CLIENTS; i++)
        clients[i] = start_thread(run_client, NULL);
    for (int i = 0; i < CLIENTS; i++)
        join_thread(clients[i]);
    join_thread(reporter);
    CHECK(reported + take_count() == CLIENTS);
}
