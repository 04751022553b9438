/*
 * A thread-local destructor against exit. A worker reports its job done and ends. Its destructor
 * adds its count to a static registry, which the main thread's exit may already have destroyed.
 *
 *   exit detached     the bug
 *   exit join         a fix: wait for the thread, not for its job
 *   exit quick-exit   a fix: destroy nothing
 */
#include "model.h"

#include <assert.h>
#include <semaphore.h>

enum mode { DETACHED, JOIN, QUICK_EXIT };
static const char *const modes[] = {"detached", "join", "quick-exit", NULL};

struct registry {
    pthread_mutex_t lock;
    long jobs;
};

static struct registry *registry;
static pthread_key_t counter_key;
static sem_t job_done;

static void registry_destroy(void)
{
    struct registry *old = registry;
    registry = NULL;
    free(old);
}

static void registry_create(void)
{
    registry = calloc(1, sizeof *registry);
    assert(registry);
    pthread_mutex_init(&registry->lock, NULL);
    atexit(registry_destroy);
}

static void counter_destroy(void *counter)
{
    pthread_mutex_lock(&registry->lock);
    registry->jobs += *(long *)counter;
    pthread_mutex_unlock(&registry->lock);
}

static void *run_job(void *unused)
{
    static _Thread_local long jobs;
    pthread_setspecific(counter_key, &jobs);
    jobs++;
    sem_post(&job_done);
    return unused;
}

int main(int argc, char **argv)
{
    if (argc != 2)
        errx(EXIT_UNUSABLE, "usage: exit MODE");
    enum mode mode = choose(argv[1], modes);
    registry_create();
    pthread_key_create(&counter_key, counter_destroy);
    sem_init(&job_done, 0, 0);

    pthread_t worker = start_thread(run_job, NULL);
    if (mode == JOIN)
        pthread_join(worker, NULL);
    else
        pthread_detach(worker);
    sem_wait(&job_done);
    if (mode == QUICK_EXIT)
        quick_exit(0);
    return 0;
}
