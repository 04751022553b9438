/*
 * bug: lost wake-up, no data race: events are taken first, and the doorbell is re-armed afterwards
 * functions: take_events post_event
 * flags: -O2
 */
#include "../testing.h"

#include <stdatomic.h>
#include <sys/eventfd.h>

enum { EVENTS = 2 };

static int doorbell;
static atomic_bool rung;
static atomic_int pending;

/* One ring serves a whole burst of events, which saves system calls. */
static void post_event(void)
{
    pending++;
    if (!atomic_exchange(&rung, 1))
        CHECK(eventfd_write(doorbell, 1) == 0);
}

static int take_events(void)
{
    eventfd_t rings;
    CHECK(eventfd_read(doorbell, &rings) == 0);
#ifdef FIXED
    rung = 0;
    return atomic_exchange(&pending, 0);
#else
    int taken = atomic_exchange(&pending, 0);
    rung = 0;
    return taken;
#endif
}

static void *event_loop(void *unused)
{
    for (int handled = 0; handled < EVENTS;)
        handled += take_events();
    return unused;
}

int main(void)
{
    doorbell = eventfd(0, 0);
    CHECK(doorbell >= 0);
    pthread_t loop = start_thread(event_loop, NULL);
    for (int i = 0; i < EVENTS; i++) {
        other_work(800);
        post_event();
    }
    join_thread(loop);
    CHECK(pending == 0);
    return 0;
}
