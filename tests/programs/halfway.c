/* Usage: halfway CASE. Bugs that no order of whole instructions shows. */
#include <assert.h>
#include <linux/membarrier.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static void side_by_side(void *(*one)(void *), void *(*other)(void *))
{
    pthread_t threads[2];
    pthread_create(&threads[0], NULL, one, NULL);
    pthread_create(&threads[1], NULL, other, NULL);
    pthread_join(threads[0], NULL);
    pthread_join(threads[1], NULL);
}

static char banner[256];
static volatile size_t banner_bytes = sizeof banner;

static void *replace_banner(void *unused)
{
    char text[sizeof banner];
    memset(text, '*', sizeof text);
    usleep(2000);
    memcpy(banner, text, banner_bytes);
    return unused;
}

static void *copy_banner(void *unused)
{
    char text[sizeof banner];
    assert(memcpy(text, banner, banner_bytes) == text);
    assert(text[0] == text[sizeof text - 1]);
    return unused;
}

static atomic_int reading, writing;
static int reader_entered, writer_entered;

#define ANNOUNCE(flag) atomic_store_explicit(&(flag), 1, memory_order_release)
#define IS_CLEAR(flag) (!atomic_load_explicit(&(flag), memory_order_acquire))

static void *enter_as_reader(void *unused)
{
    ANNOUNCE(reading);
    reader_entered = IS_CLEAR(writing);
    return unused;
}

static void *enter_as_writer(void *unused)
{
    usleep(2000);
    ANNOUNCE(writing);
    writer_entered = IS_CLEAR(reading);
    return unused;
}

/* Correct: it fences the reader's processor too. */
static void *enter_with_barrier(void *unused)
{
    ANNOUNCE(writing);
    int fenced = syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0) == 0;
    writer_entered = fenced && IS_CLEAR(reading);
    return unused;
}

int main(int argc, char **argv)
{
    const char *which = argc > 1 ? argv[1] : "";
    syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0);
    if (!strcmp(which, "copy"))
        side_by_side(replace_banner, copy_banner);
    else if (!strcmp(which, "copy_first"))
        side_by_side(copy_banner, replace_banner);
    else if (!strcmp(which, "flags"))
        side_by_side(enter_as_reader, enter_as_writer);
    else if (!strcmp(which, "barrier"))
        side_by_side(enter_as_reader, enter_with_barrier);
    else
        return 2;
    assert(!(reader_entered && writer_entered));
    return 0;
}
