/*
 * bug: missing fence: each side's load passes its store, so the loop sleeps on a posted message
 * functions: post_message prepare_to_sleep
 * object: sleeping
 * lines: A B C D
 * flags: -O2
 */
#include "../testing.h"

#include <poll.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/eventfd.h>

#ifdef FIXED
#define PUBLISH memory_order_seq_cst
#define OBSERVE memory_order_seq_cst
#else
#define PUBLISH memory_order_release
#define OBSERVE memory_order_acquire
#endif

static _Alignas(64) atomic_int mailbox;
static _Alignas(64) atomic_bool sleeping;
static int wakeup;

/* A loop that is awake will see the message by itself, which saves a system call. */
static void post_message(int message)
{
    atomic_store_explicit(&mailbox, message, PUBLISH); /* cause: A */
    if (atomic_load_explicit(&sleeping, OBSERVE))      /* cause: B */
        CHECK(eventfd_write(wakeup, 1) == 0);
}

/* Whether the loop may block until `wakeup` is readable. */
static bool prepare_to_sleep(void)
{
    atomic_store_explicit(&sleeping, true, PUBLISH);  /* cause: C */
    if (atomic_load_explicit(&mailbox, OBSERVE) == 0) /* cause: D */
        return true;
    atomic_store_explicit(&sleeping, false, PUBLISH);
    return false;
}

static void *finish_download(void *unused)
{
    other_work(300);
    post_message(42);
    return unused;
}

int main(void)
{
    wakeup = eventfd(0, 0);
    CHECK(wakeup >= 0);
    pthread_t download = start_thread(finish_download, NULL);
    other_work(100);
    bool may_sleep = prepare_to_sleep();
    join_thread(download);

    struct pollfd event = {.fd = wakeup, .events = POLLIN};
    CHECK(!may_sleep || poll(&event, 1, 0) == 1);
    CHECK(mailbox == 42);
}
