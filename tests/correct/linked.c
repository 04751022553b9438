/* A thread from before main, which a trial would lack if it were forked after that. */
#include "correct.h"

void server_finish(void);

static void thread_from_a_library(void)
{
    beside_worker(server_finish);
}

MAIN(CASE(thread_from_a_library))
