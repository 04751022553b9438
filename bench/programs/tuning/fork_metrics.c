/*
 * bug: fork: a child inherits the metrics lock while another thread holds it, and waits for ever
 * functions: count_event run_subprocess
 * flags: -O2
 */
#include "../testing.h"

#include <sys/wait.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static long events;

static void count_event(void)
{
    pthread_mutex_lock(&lock);
    events++;
    pthread_mutex_unlock(&lock);
}

static int run_subprocess(void)
{
#ifdef FIXED
    pthread_mutex_lock(&lock);
    pid_t child = fork();
    pthread_mutex_unlock(&lock);
#else
    pid_t child = fork();
#endif
    CHECK(child >= 0);
    if (child == 0) {
        count_event();
        _exit(0);
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child);
    return status;
}

static void *warm_cache(void *unused)
{
    other_work(20);
    count_event();
    return unused;
}

int main(void)
{
    count_event();
    pthread_t warmer = start_thread(warm_cache, NULL);
    usleep(3000);
    CHECK(run_subprocess() == 0);
    join_thread(warmer);
    CHECK(events == 2);
}
