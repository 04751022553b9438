/* The smallest threaded test worth the name, shared by the programs that time the cost of a trial.
 */
#pragma once

#include "../programs/testing.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int visits;

static void *visit(void *unused)
{
    pthread_mutex_lock(&lock);
    visits++;
    pthread_mutex_unlock(&lock);
    return unused;
}

static void tiny_test(void)
{
    pthread_t first = start_thread(visit, NULL), second = start_thread(visit, NULL);
    join_thread(first);
    join_thread(second);
    CHECK(visits == 2);
}
