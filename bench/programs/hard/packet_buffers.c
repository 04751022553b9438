/*
 * bug: ABA, three threads: the top buffer leaves and returns while a third thread holds the next
 * functions: buffer_get buffer_put
 * object: free_top
 * lines: A B C
 * flags: -O2
 */
#include "../testing.h"

#include <stdatomic.h>
#include <string.h>

enum { BUFFERS = 4, NONE = BUFFERS, SENDERS = 3 };

struct buffer {
    atomic_uint next;
    char bytes[256];
};

static struct buffer buffers[BUFFERS];
static _Atomic uint64_t free_top; /* the low half is the index of the first free buffer */

static uint64_t top_after(uint64_t top, uint32_t index)
{
#ifdef FIXED
    return ((top >> 32) + 1) << 32 | index;
#else
    (void)top;
    return index;
#endif
}

static struct buffer *buffer_get(void)
{
    uint64_t top = free_top, rest;
    do {
        if ((uint32_t)top == NONE)
            return NULL;
        rest = top_after(top, buffers[(uint32_t)top].next);         /* cause: A */
    } while (!atomic_compare_exchange_weak(&free_top, &top, rest)); /* cause: B */
    return &buffers[(uint32_t)top];
}

static void buffer_put(struct buffer *buffer)
{
    uint64_t top = free_top, mine;
    do {
        buffer->next = (uint32_t)top;
        mine = top_after(top, buffer - buffers);
    } while (!atomic_compare_exchange_weak(&free_top, &top, mine)); /* cause: C */
}

static void *send_packet(void *argument)
{
    long sender = (long)argument;
    other_work(100 * sender);
    struct buffer *buffer = buffer_get();
    CHECK(buffer);
    memset(buffer->bytes, 'a' + (int)sender, sizeof buffer->bytes);
    other_work(2);
    buffer_put(buffer);
    return NULL;
}

int main(void)
{
    for (int i = 0; i < BUFFERS; i++)
        buffers[i].next = i + 1;
    pthread_t senders[SENDERS];
    for (long i = 0; i < SENDERS; i++)
        senders[i] = start_thread(send_packet, (void *)i);
    for (int i = 0; i < SENDERS; i++)
        join_thread(senders[i]);

    for (int i = 0; i < BUFFERS; i++)
        CHECK(buffer_get());
    CHECK(!buffer_get());
}
