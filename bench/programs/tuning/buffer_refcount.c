/*
 * bug: reference count: it is read again after the decrement, so both owners can see zero
 * functions: buffer_unref
 * flags: -O2
 */
#include "../testing.h"

#include <stdatomic.h>

struct buffer {
    atomic_int references;
    char bytes[64];
};

static atomic_int returned_to_pool;

static void buffer_unref(struct buffer *buffer)
{
#ifdef FIXED
    if (--buffer->references == 0)
        returned_to_pool++;
#else
    buffer->references--;
    if (buffer->references == 0)
        returned_to_pool++;
#endif
}

static void *send_buffer(void *buffer)
{
    other_work(40);
    buffer_unref(buffer);
    return NULL;
}

static void *archive_buffer(void *buffer)
{
    other_work(300);
    buffer_unref(buffer);
    return NULL;
}

int main(void)
{
    struct buffer buffer = {2, "payload"};
    pthread_t sender = start_thread(send_buffer, &buffer);
    pthread_t archiver = start_thread(archive_buffer, &buffer);
    join_thread(sender);
    join_thread(archiver);
    CHECK(returned_to_pool == 1);
}
