/*
 * bug: the 11th of 12 test cases: a mailbox is counted and emptied under separate holds of its lock
 * functions: mailbox_purge
 * flags: -O2
 */
#include "../testing.h"

#include <stdbool.h>

enum { CAPACITY = 8, BATCH = 40, BATCH_SUM = BATCH * (BATCH + 1) / 2, MAX_THREADS = 6 };

struct mailbox {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    int messages[CAPACITY], oldest, count;
    bool closed;
};

static int mailbox_count(struct mailbox *box)
{
    pthread_mutex_lock(&box->lock);
    int count = box->count;
    pthread_mutex_unlock(&box->lock);
    return count;
}

static bool mailbox_send(struct mailbox *box, int message)
{
    pthread_mutex_lock(&box->lock);
    while (box->count == CAPACITY && !box->closed)
        pthread_cond_wait(&box->changed, &box->lock);
    bool accepted = !box->closed;
    if (accepted)
        box->messages[(box->oldest + box->count++) % CAPACITY] = message;
    pthread_cond_broadcast(&box->changed);
    pthread_mutex_unlock(&box->lock);
    return accepted;
}

/* Returns 0 once the mailbox is closed and empty. */
static int mailbox_receive(struct mailbox *box)
{
    int message = 0;
    pthread_mutex_lock(&box->lock);
    while (box->count == 0 && !box->closed)
        pthread_cond_wait(&box->changed, &box->lock);
    if (box->count > 0) {
        message = box->messages[box->oldest];
        box->oldest = (box->oldest + 1) % CAPACITY;
        box->count--;
    }
    pthread_cond_broadcast(&box->changed);
    pthread_mutex_unlock(&box->lock);
    return message;
}

static void mailbox_close(struct mailbox *box)
{
    pthread_mutex_lock(&box->lock);
    box->closed = true;
    pthread_cond_broadcast(&box->changed);
    pthread_mutex_unlock(&box->lock);
}

/* Returns how many messages it dropped. */
static int mailbox_purge(struct mailbox *box)
{
#ifdef FIXED
    pthread_mutex_lock(&box->lock);
    int dropped = box->count;
#else
    int dropped = mailbox_count(box);
    if (dropped == 0)
        return 0;
    pthread_mutex_lock(&box->lock);
#endif
    box->count = 0;
    pthread_cond_broadcast(&box->changed);
    pthread_mutex_unlock(&box->lock);
    return dropped;
}

/* Every case gets a new one. */
struct fixture {
    struct mailbox inbox, replies;
    _Atomic int total;
    pthread_t threads[MAX_THREADS];
    int running;
};

static void spawn(struct fixture *test, void *(*routine)(void *), int copies)
{
    while (copies-- > 0)
        test->threads[test->running++] = start_thread(routine, test);
}

/* Joins the newest threads. */
static void join_all_but(struct fixture *test, int kept)
{
    while (test->running > kept)
        join_thread(test->threads[--test->running]);
}

static void fill(struct mailbox *box, int count)
{
    for (int message = 1; message <= count; message++)
        CHECK(mailbox_send(box, message));
}

static void *send_batch(void *argument)
{
    struct fixture *test = argument;
    fill(&test->inbox, BATCH);
    return NULL;
}

static void *offer_one(void *argument)
{
    struct fixture *test = argument;
    test->total += mailbox_send(&test->inbox, 1);
    return NULL;
}

static void *add_up(void *argument)
{
    struct fixture *test = argument;
    for (int message; (message = mailbox_receive(&test->inbox)) != 0;)
        test->total += message;
    return NULL;
}

static void *reply_doubled(void *argument)
{
    struct fixture *test = argument;
    for (int message; (message = mailbox_receive(&test->inbox)) != 0;)
        CHECK(mailbox_send(&test->replies, 2 * message));
    return NULL;
}

static void *drop_backlog(void *argument)
{
    struct fixture *test = argument;
    test->total += mailbox_purge(&test->inbox);
    return NULL;
}

static void check_delivery(struct fixture *test, int senders, int receivers)
{
    spawn(test, add_up, receivers);
    spawn(test, send_batch, senders);
    join_all_but(test, receivers);
    mailbox_close(&test->inbox);
    join_all_but(test, 0);
    CHECK(test->total == senders * BATCH_SUM);
}

static void test_keeps_order(struct fixture *test)
{
    spawn(test, send_batch, 1);
    for (int message = 1; message <= BATCH; message++)
        CHECK(mailbox_receive(&test->inbox) == message);
}

static void test_counts_every_sender(struct fixture *test)
{
    spawn(test, offer_one, 4);
    join_all_but(test, 0);
    CHECK(mailbox_count(&test->inbox) == 4);
}

static void test_stays_within_capacity(struct fixture *test)
{
    spawn(test, send_batch, 2);
    for (int i = 0; i < 2 * BATCH; i++) {
        CHECK(mailbox_count(&test->inbox) <= CAPACITY);
        CHECK(mailbox_receive(&test->inbox) != 0);
    }
}

static void test_fan_in(struct fixture *test)
{
    check_delivery(test, 3, 1);
}

static void test_fan_out(struct fixture *test)
{
    check_delivery(test, 1, 3);
}

static void test_many_to_many(struct fixture *test)
{
    check_delivery(test, 3, 3);
}

static void test_close_wakes_receivers(struct fixture *test)
{
    check_delivery(test, 0, 3);
}

static void test_close_refuses_blocked_senders(struct fixture *test)
{
    fill(&test->inbox, CAPACITY);
    spawn(test, offer_one, 2);
    mailbox_close(&test->inbox);
    join_all_but(test, 0);
    CHECK(test->total == 0);
}

static void test_close_keeps_what_was_accepted(struct fixture *test)
{
    spawn(test, offer_one, 3);
    other_work(100);
    mailbox_close(&test->inbox);
    join_all_but(test, 0);
    CHECK(mailbox_count(&test->inbox) == test->total);
}

static void test_request_and_reply(struct fixture *test)
{
    spawn(test, reply_doubled, 2);
    for (int message = 1; message <= BATCH; message++) {
        CHECK(mailbox_send(&test->inbox, message));
        CHECK(mailbox_receive(&test->replies) == 2 * message);
    }
    mailbox_close(&test->inbox);
}

static void test_purge_accounts_for_every_message(struct fixture *test)
{
    fill(&test->inbox, 3);
    spawn(test, drop_backlog, 1);
    other_work(1500);
    CHECK(mailbox_send(&test->inbox, 4));
    join_all_but(test, 0);
    CHECK(test->total + mailbox_count(&test->inbox) == 4);
}

static void test_drains_after_close(struct fixture *test)
{
    fill(&test->inbox, 4);
    mailbox_close(&test->inbox);
    spawn(test, add_up, 2);
    join_all_but(test, 0);
    CHECK(test->total == 1 + 2 + 3 + 4);
}

static void (*const cases[])(struct fixture *) = {
    test_keeps_order,
    test_counts_every_sender,
    test_stays_within_capacity,
    test_fan_in,
    test_fan_out,
    test_many_to_many,
    test_close_wakes_receivers,
    test_close_refuses_blocked_senders,
    test_close_keeps_what_was_accepted,
    test_request_and_reply,
    test_purge_accounts_for_every_message,
    test_drains_after_close,
};

int main(void)
{
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct fixture test = {
            .inbox = {.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER},
            .replies = {.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER},
        };
        cases[i](&test);
        join_all_but(&test, 0);
    }
    return 0;
}
