/*
 * bug: timeout: the connection arrives as the wait times out, and each side leaves it to the other
 * functions: await_connection finish_connect
 * object: connection
 * lines: A B
 * flags: -O2
 */
#include "../testing.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <time.h>

enum { TIMEOUT_MS = 100, NO_CONNECTION = 0 };

struct attempt {
    pthread_mutex_t lock;
    pthread_cond_t finished;
    int connection;
    bool abandoned;
};

static atomic_int open_connections;

static int open_connection(void)
{
    other_work(300);
    return ++open_connections;
}

static void close_connection(int connection)
{
    if (connection != NO_CONNECTION)
        open_connections--;
}

static void *finish_connect(void *argument)
{
    struct attempt *attempt = argument;
    int connection = open_connection();
    pthread_mutex_lock(&attempt->lock);
    if (attempt->abandoned)
        close_connection(connection);
    else
        attempt->connection = connection; /* cause: A */
    pthread_cond_signal(&attempt->finished);
    pthread_mutex_unlock(&attempt->lock);
    return NULL;
}

static struct timespec deadline_in(long milliseconds)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    long nanoseconds = now.tv_nsec + milliseconds * 1000000;
    return (struct timespec){now.tv_sec + nanoseconds / 1000000000, nanoseconds % 1000000000};
}

static int await_connection(struct attempt *attempt)
{
    struct timespec deadline = deadline_in(TIMEOUT_MS);
    int error = 0;
    pthread_mutex_lock(&attempt->lock);
    while (attempt->connection == NO_CONNECTION && error != ETIMEDOUT)
        error = pthread_cond_timedwait(&attempt->finished, &attempt->lock, &deadline);
#ifdef FIXED
    attempt->abandoned = attempt->connection == NO_CONNECTION;
#else
    attempt->abandoned = error == ETIMEDOUT; /* cause: B */
#endif
    int connection = attempt->abandoned ? NO_CONNECTION : attempt->connection;
    pthread_mutex_unlock(&attempt->lock);
    return connection;
}

/* The attempt may time out. Either way, no connection may stay open. */
int main(void)
{
    static struct attempt attempt = {.lock = PTHREAD_MUTEX_INITIALIZER,
                                     .finished = PTHREAD_COND_INITIALIZER};
    pthread_t connector = start_thread(finish_connect, &attempt);
    close_connection(await_connection(&attempt));
    join_thread(connector);
    CHECK(open_connections == 0);
}
