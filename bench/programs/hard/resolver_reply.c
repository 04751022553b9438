/*
 * bug: spurious wake-up: a wait has no loop, so a late signal for the last reply also ends it
 * functions: await_reply serve_queries
 * object: answered
 * lines: A B
 * flags: -O2
 */
#include "../testing.h"

enum { QUERIES = 2, NOTHING = 0, FIRST_ADDRESS = 0x0a000000 };

/* One client and one resolver, with one query at a time. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t asked = PTHREAD_COND_INITIALIZER, answered = PTHREAD_COND_INITIALIZER;
static int query, reply;

static void send_query(int host)
{
    pthread_mutex_lock(&lock);
    query = host;
    reply = NOTHING;
    pthread_cond_signal(&asked);
    pthread_mutex_unlock(&lock);
}

static int await_reply(void)
{
    pthread_mutex_lock(&lock);
#ifdef FIXED
    while (reply == NOTHING)
        pthread_cond_wait(&answered, &lock);
#else
    if (reply == NOTHING)
        pthread_cond_wait(&answered, &lock); /* cause: A */
#endif
    int address = reply;
    pthread_mutex_unlock(&lock);
    return address;
}

static void *serve_queries(void *unused)
{
    for (int served = 0; served < QUERIES; served++) {
        pthread_mutex_lock(&lock);
        while (query == NOTHING)
            pthread_cond_wait(&asked, &lock);
        int host = query;
        query = NOTHING;
        pthread_mutex_unlock(&lock);

        other_work(100);

        pthread_mutex_lock(&lock);
        reply = FIRST_ADDRESS + host;
        pthread_mutex_unlock(&lock);
        pthread_cond_signal(&answered); /* cause: B */
    }
    return unused;
}

int main(void)
{
    pthread_t resolver = start_thread(serve_queries, NULL);
    send_query(7);
    other_work(600);
    CHECK(await_reply() == FIRST_ADDRESS + 7);
    send_query(9);
    CHECK(await_reply() == FIRST_ADDRESS + 9);
    join_thread(resolver);
}
