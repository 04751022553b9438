/*
 * bug: ABA: a reader checks that the same half of a double buffer is live, and misses two flips
 * functions: read_quote publish_quote
 * flags: -O2
 */
#include "../testing.h"

#include <stdatomic.h>

enum { SPREAD = 2 };

static struct {
    atomic_int bid, ask;
} halves[2] = {{100, 100 + SPREAD}};
static atomic_uint version;

static void publish_quote(int bid)
{
    unsigned next = version + 1;
    halves[next % 2].bid = bid;
    halves[next % 2].ask = bid + SPREAD;
#ifdef FIXED
    version = next;
#else
    version = next % 2;
#endif
}

static void read_quote(int *bid, int *ask)
{
    unsigned seen;
    do {
        seen = version;
        *bid = halves[seen % 2].bid;
        *ask = halves[seen % 2].ask;
    } while (version != seen);
}

static void *feed(void *unused)
{
    for (int bid = 101; bid <= 104; bid++) {
        other_work(300);
        publish_quote(bid);
    }
    return unused;
}

int main(void)
{
    pthread_t feeder = start_thread(feed, NULL);
    int bid, ask;
    other_work(100);
    read_quote(&bid, &ask);
    CHECK(ask - bid == SPREAD);
    join_thread(feeder);
    read_quote(&bid, &ask);
    CHECK(bid == 104);
    return 0;
}
