/* The library that linked.c needs. Its constructor starts a thread that waits for main. */
#include "correct.h"

static pthread_t server;
static sem_t asked;

void server_finish(void);

static void serve(void)
{
    CHECK(sem_wait(&asked) == 0);
    work();
}

__attribute__((constructor)) static void on_load(void)
{
    CHECK(sem_init(&asked, 0, 0) == 0);
    server = start(serve);
}

void server_finish(void)
{
    CHECK(sem_post(&asked) == 0);
    join(server);
}
