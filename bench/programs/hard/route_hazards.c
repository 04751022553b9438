/*
 * bug: hazard pointers: a pointer is handed to a slot that the scan has passed, so both look empty
 * functions: pin_route is_hazard
 * object: hazards
 * lines: A B C
 * flags: -O2
 */
#include "../testing.h"

#include <stdatomic.h>
#include <stdbool.h>

/* A lookup protects a route in one slot, and keeps its result in the other. */
#ifdef FIXED
enum { LOOKUP_SLOT, RESULT_SLOT, SLOTS };
#else
enum { RESULT_SLOT, LOOKUP_SLOT, SLOTS };
#endif

struct route {
    int port; /* 0 once it is reclaimed */
};

static struct route routes[2] = {{.port = 3}, {.port = 5}};
static _Atomic(struct route *) default_route = &routes[0];
static _Atomic(struct route *) retired;
static _Atomic(struct route *) hazards[SLOTS];

static struct route *pin_route(void)
{
    struct route *route;
    do {
        route = default_route;
        hazards[LOOKUP_SLOT] = route;
    } while (route != default_route);
    hazards[RESULT_SLOT] = route; /* cause: A */
    hazards[LOOKUP_SLOT] = NULL;  /* cause: B */
    return route;
}

static void unpin_route(void)
{
    hazards[RESULT_SLOT] = NULL;
}

static bool is_hazard(const struct route *route)
{
    for (int slot = 0; slot < SLOTS; slot++)
        if (hazards[slot] == route) /* cause: C */
            return true;
    return false;
}

static void reclaim_retired(void)
{
    struct route *route = retired;
    if (route && !is_hazard(route)) {
        retired = NULL;
        route->port = 0;
    }
}

static void *forward_packet(void *unused)
{
    struct route *route = pin_route();
    other_work(2);
    CHECK(route->port != 0);
    unpin_route();
    return unused;
}

static void *change_route(void *unused)
{
    other_work(100);
    retired = atomic_exchange(&default_route, &routes[1]);
    return unused;
}

static void *housekeeping(void *unused)
{
    other_work(300);
    reclaim_retired();
    return unused;
}

int main(void)
{
    pthread_t forwarder = start_thread(forward_packet, NULL);
    pthread_t updater = start_thread(change_route, NULL);
    pthread_t reclaimer = start_thread(housekeeping, NULL);
    join_thread(forwarder);
    join_thread(updater);
    join_thread(reclaimer);
    reclaim_retired();
    CHECK(routes[0].port == 0 && routes[1].port == 5);
}
