/*
 * Tests that count on a task of microseconds being done in time.
 *
 *   patience MANNER MILLISECONDS [busy]
 *
 * The manner says how it waits. With `busy`, a third thread spins all the while. The manners after
 * `epoll` are real bugs, which only look as if a stall were to blame.
 */
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

static long milliseconds;
static atomic_bool done, ending;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static sem_t finished;
static int bell, answer = 42;
static int *volatile result;

static void *task(void *unused)
{
    result = &answer;
    pthread_mutex_lock(&lock);
    done = true;
    pthread_cond_signal(&changed);
    pthread_mutex_unlock(&lock);
    sem_post(&finished);
    eventfd_write(bell, 1);
    return unused;
}

static void *spin(void *unused)
{
    while (!ending)
        continue;
    return unused;
}

static long now_on(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

static struct timespec deadline(void)
{
    long due = now_on(CLOCK_REALTIME) + milliseconds * 1000000;
    return (struct timespec){due / 1000000000, due % 1000000000};
}

static bool condition(void)
{
    struct timespec until = deadline();
    int status = 0;
    pthread_mutex_lock(&lock);
    while (!done && status != ETIMEDOUT)
        status = pthread_cond_timedwait(&changed, &lock, &until);
    pthread_mutex_unlock(&lock);
    return status == 0;
}

static bool semaphore(void)
{
    struct timespec until = deadline();
    return sem_timedwait(&finished, &until) == 0;
}

static bool naps(void)
{
    for (int i = 0; i < milliseconds / 5 && !done; i++)
        usleep(5000);
    return done;
}

static bool clock_loop(void)
{
    for (long due = now_on(CLOCK_MONOTONIC) + milliseconds * 1000000; !done;)
        if (now_on(CLOCK_MONOTONIC) > due)
            return false;
    return true;
}

static bool polling(void)
{
    return poll(&(struct pollfd){bell, POLLIN, 0}, 1, (int)milliseconds) == 1;
}

static bool event_loop(void)
{
    struct epoll_event event = {.events = EPOLLIN};
    int poller = epoll_create1(0);
    epoll_ctl(poller, EPOLL_CTL_ADD, bell, &event);
    return epoll_wait(poller, &event, 1, (int)milliseconds) == 1;
}

/* Works for so long, with no regard for the time of day, and takes the task for done. */
static bool work(void)
{
    long due = now_on(CLOCK_THREAD_CPUTIME_ID) + milliseconds * 1000000;
    while (now_on(CLOCK_THREAD_CPUTIME_ID) < due && !done)
        continue;
    return done;
}

static bool use_result(void)
{
    naps();
    return *result == answer;
}

static bool keep_lock(void)
{
    if (!naps())
        pthread_mutex_lock(&lock);
    return true;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        bool (*wait)(void);
    } manners[] = {{"condition", condition}, {"semaphore", semaphore},   {"naps", naps},
                   {"clock", clock_loop},    {"poll", polling},          {"epoll", event_loop},
                   {"work", work},           {"use_result", use_result}, {"keep_lock", keep_lock}};
    size_t chosen = 0;
    while (argc < 3 || strcmp(argv[1], manners[chosen].name) != 0)
        if (++chosen == sizeof manners / sizeof *manners)
            return 2;
    milliseconds = strtol(argv[2], NULL, 10);
    bell = eventfd(0, 0);
    sem_init(&finished, 0, 0);
    pthread_t worker, spinner;
    pthread_create(&worker, NULL, task, NULL);
    if (argc > 3)
        pthread_create(&spinner, NULL, spin, NULL);
    if (!manners[chosen].wait()) {
        puts("FAILED: the task is not done");
        return 1;
    }
    ending = true;
    pthread_join(worker, NULL);
    if (argc > 3)
        pthread_join(spinner, NULL);
    return 0;
}
