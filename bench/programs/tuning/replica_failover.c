/*
 * bug: three pauses: a client that saw no maintenance finds both replicas in mid-restart
 * functions: route_query restart_replica
 * flags: -O2
 */
#include "../testing.h"

#include <stdatomic.h>
#include <stdbool.h>

enum route { ROUTE_PRIMARY, ROUTE_STANDBY, ROUTE_RETRY, ROUTE_OUTAGE };

struct replica {
    atomic_bool online;
    int generation;
};

static struct replica primary = {true, 0}, standby = {true, 0};
static atomic_int restarts_begun, restarts_ended;

static enum route route_query(void)
{
    int ended = restarts_ended;
    if (restarts_begun != ended)
        return ROUTE_RETRY;
    if (primary.online)
        return ROUTE_PRIMARY;
    if (standby.online)
        return ROUTE_STANDBY;
#ifdef FIXED
    if (restarts_begun != ended)
        return ROUTE_RETRY;
#endif
    return ROUTE_OUTAGE;
}

static void restart_replica(struct replica *replica)
{
    restarts_begun++;
    replica->online = false;
    replica->generation++;
    replica->online = true;
    restarts_ended++;
}

static void *upgrade(void *replica)
{
    other_work(60);
    restart_replica(replica);
    return NULL;
}

static void *run_client(void *unused)
{
    CHECK(route_query() != ROUTE_OUTAGE);
    return unused;
}

int main(void)
{
    pthread_t threads[] = {start_thread(run_client, NULL), start_thread(upgrade, &primary),
                           start_thread(upgrade, &standby)};
    for (int i = 0; i < 3; i++)
        join_thread(threads[i]);
    CHECK(primary.generation == 1 && standby.generation == 1);
}
