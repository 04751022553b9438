/*
 * bug: torn copy: the version moves only after memcpy, so a reader accepts a half-written list
 * functions: publish_list snapshot_list
 * object: shared_list
 * lines: A B
 * flags: -O2
 */
#include "../testing.h"

#include <sched.h>
#include <stdatomic.h>
#include <string.h>

enum { RULES = 256 };

/* One thread publishes. Readers take no lock, and copy again if the version has moved. */
static uint32_t shared_list[RULES];
static atomic_uint version;
static size_t list_bytes;

static void publish_list(const uint32_t *rules)
{
#ifdef FIXED
    version++;
    atomic_thread_fence(memory_order_release);
#endif
    memcpy(shared_list, rules, list_bytes); /* cause: A */
    version++;
}

static void snapshot_list(uint32_t *rules)
{
    unsigned before;
    do {
#ifdef FIXED
        while ((before = version) % 2)
            sched_yield();
#else
        before = version;
#endif
        memcpy(rules, shared_list, list_bytes); /* cause: B */
        atomic_thread_fence(memory_order_acquire);
    } while (before != version);
}

static void allow_network(uint32_t network)
{
    uint32_t rules[RULES];
    for (uint32_t host = 0; host < RULES; host++)
        rules[host] = network + host;
    publish_list(rules);
}

static void *filter_packets(void *unused)
{
    uint32_t rules[RULES];
    other_work(400);
    snapshot_list(rules);
    for (uint32_t host = 0; host < RULES; host++)
        CHECK(rules[host] == rules[0] + host);
    return unused;
}

int main(void)
{
    list_bytes = sizeof shared_list;
    allow_network(0x0a000100);
    pthread_t filter = start_thread(filter_packets, NULL);
    other_work(100);
    allow_network(0x0a000200);
    join_thread(filter);
}
