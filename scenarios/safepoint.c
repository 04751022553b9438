/*
 * A stolen signal handler, after Julia. The collector stops the other threads by protecting a page
 * that they poll, and parks them in its SIGSEGV handler. A library that installs its own handler
 * turns the next collection into a crash.
 *
 *   safepoint LIBRARY load-last THREADS    the bug, unless the library is told to leave SIGSEGV
 * alone safepoint LIBRARY load-first THREADS   a fix
 */
#include "model.h"

#include <signal.h>
#include <stdbool.h>
#include <sys/mman.h>

enum mode { LOAD_LAST, LOAD_FIRST };
static const char *const modes[] = {"load-last", "load-first", NULL};

enum { MAX_THREADS = 64, ALLOCATIONS = 1000 };

static char *poll_page;
static pthread_mutex_t world_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t world_changed = PTHREAD_COND_INITIALIZER;
static int running; /* threads that are neither parked nor finished */
static bool collecting;
static long allocated[MAX_THREADS];

/* Waits out the collection, if there is one. A finished thread does not count as running again. */
static void park(bool finished)
{
    pthread_mutex_lock(&world_lock);
    running--;
    pthread_cond_broadcast(&world_changed);
    while (collecting)
        pthread_cond_wait(&world_changed, &world_lock);
    running += !finished;
    pthread_mutex_unlock(&world_lock);
}

/* A signal handler. It may lock, because a thread holds nothing where it polls. */
static void on_safepoint(int number, siginfo_t *info, void *context)
{
    (void)context;
    if (info->si_addr == poll_page) {
        park(false);
    } else {
        signal(number, SIG_DFL);
        raise(number);
    }
}

static void collector_init(void)
{
    poll_page = mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (poll_page == MAP_FAILED)
        err(EXIT_UNUSABLE, "cannot map the page");
    struct sigaction action = {.sa_sigaction = on_safepoint, .sa_flags = SA_SIGINFO};
    sigaction(SIGSEGV, &action, NULL);
}

static void collect(void)
{
    pthread_mutex_lock(&world_lock);
    collecting = true;
    mprotect(poll_page, 1, PROT_NONE);
    while (running)
        pthread_cond_wait(&world_changed, &world_lock);
    memset(allocated, 0, sizeof allocated);
    mprotect(poll_page, 1, PROT_READ);
    collecting = false;
    pthread_cond_broadcast(&world_changed);
    pthread_mutex_unlock(&world_lock);
}

static void *mutate(void *count)
{
    for (int i = 0; i < ALLOCATIONS; i++) {
        ++*(volatile long *)count;
        (void)*(volatile char *)poll_page;
    }
    park(true);
    return NULL;
}

int main(int argc, char **argv)
{
    int count = argc == 4 ? atoi(argv[3]) : 0;
    if (count < 1 || count > MAX_THREADS)
        errx(EXIT_UNUSABLE, "usage: safepoint LIBRARY MODE THREADS (1 to %d)", MAX_THREADS);
    enum mode mode = choose(argv[2], modes);
    if (mode == LOAD_LAST)
        collector_init();
    loaded(dlopen(argv[1], RTLD_NOW));
    if (mode == LOAD_FIRST)
        collector_init();

    pthread_t threads[MAX_THREADS];
    running = count;
    for (int i = 0; i < count; i++)
        threads[i] = start_thread(mutate, &allocated[i]);
    collect();
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
