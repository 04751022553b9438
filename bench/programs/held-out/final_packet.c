/*
 * bug: order, last of 400 rounds: a stream's end is announced before its last packet is published
 * functions: publish_packet
 * flags: -O2
 */
#include "../testing.h"

#include <stdatomic.h>
#include <stdbool.h>

enum { PACKETS = 400, PACKET_BYTES = 188 };

static int packet_sizes[PACKETS];
static atomic_int published;
static atomic_bool ended;

static void publish_packet(int index, int size, bool last)
{
    packet_sizes[index] = size;
#ifdef FIXED
    atomic_store_explicit(&published, index + 1, memory_order_release);
    atomic_store_explicit(&ended, last, memory_order_release);
#else
    atomic_store_explicit(&ended, last, memory_order_release);
    atomic_store_explicit(&published, index + 1, memory_order_release);
#endif
}

static void *encode_stream(void *unused)
{
    for (int index = 0; index < PACKETS; index++) {
        other_work(4);
        publish_packet(index, PACKET_BYTES, index == PACKETS - 1);
    }
    return unused;
}

/* Takes the packets that have arrived between its other jobs. */
static int record_stream(void)
{
    int taken = 0, bytes = 0;
    bool last_pass;
    do {
        other_work(600);
        last_pass = atomic_load_explicit(&ended, memory_order_acquire);
        int available = atomic_load_explicit(&published, memory_order_acquire);
        while (taken < available)
            bytes += packet_sizes[taken++];
    } while (!last_pass);
    return bytes;
}

int main(void)
{
    pthread_t encoder = start_thread(encode_stream, NULL);
    int bytes = record_stream();
    join_thread(encoder);
    CHECK(bytes == PACKETS * PACKET_BYTES);
    return 0;
}
