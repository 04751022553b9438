/*
 * bug: a short sleep stands in for waiting until the server is up
 * functions: start_server
 * flags: -O2
 */
#include "../testing.h"

#include <stdatomic.h>
#include <unistd.h>

static atomic_int port;

static void *start_server(void *unused)
{
    other_work(150);
    port = 8080;
    return unused;
}

int main(void)
{
    pthread_t server = start_thread(start_server, NULL);
#ifdef FIXED
    while (!port)
        usleep(200);
#else
    usleep(200);
#endif
    CHECK(port == 8080);
    join_thread(server);
}
