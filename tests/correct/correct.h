/* What the correct programs share. Each holds under every schedule, with any thread up to 250 ms
 * late anywhere and copies of itself running beside it, so any failure is the harness's fault.
 */
#pragma once

#include "old_glibc.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define QUOTED(text) #text
#define TEXT_OF(macro) QUOTED(macro)

/* Safe in a signal handler, after fork and on a small stack. */
#define CHECK(fact) check_fact(fact, __FILE__ ":" TEXT_OF(__LINE__) ": not true: " #fact "\n")

static inline void check_fact(bool holds, const char *message)
{
    if (holds)
        return;
    (void)!write(STDERR_FILENO, message, strlen(message));
    abort();
}

/* Cases */

struct named_case {
    const char *name;
    void (*run)(void);
};

// clang-format off
#define CASE(function) {#function, function}
// clang-format on

/* Defines main, which runs the case that its argument names, or lists them all. */
#define MAIN(...)                                                                                  \
    int main(int argc, char **argv)                                                                \
    {                                                                                              \
        static const struct named_case cases[] = {__VA_ARGS__};                                    \
        return run_case(cases, COUNT_OF(cases), argc > 1 ? argv[1] : NULL);                        \
    }

static inline int run_case(const struct named_case *cases, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++) {
        if (!name) {
            puts(cases[i].name);
        } else if (strcmp(name, cases[i].name) == 0) {
            cases[i].run();
            return 0;
        }
    }
    if (name)
        fprintf(stderr, "no case is named %s\n", name);
    return name ? 2 : 0;
}

/* Threads */

enum { ROUNDS = 3, TEAM = 3 };

static inline void *call_body(void *body)
{
    ((void (*)(void))body)();
    return NULL;
}

static inline pthread_t start_with(const pthread_attr_t *attributes, void (*body)(void))
{
    pthread_t thread;
    CHECK(pthread_create(&thread, attributes, call_body, (void *)body) == 0);
    return thread;
}

static inline pthread_t start(void (*body)(void))
{
    return start_with(NULL, body);
}

static inline void *join(pthread_t thread)
{
    void *result;
    CHECK(pthread_join(thread, &result) == 0);
    return result;
}

/* Runs `body` on TEAM threads at once, the caller among them. */
static inline void as_team(void (*body)(void))
{
    pthread_t others[TEAM - 1];
    for (int i = 0; i < TEAM - 1; i++)
        others[i] = start(body);
    body();
    for (int i = 0; i < TEAM - 1; i++)
        join(others[i]);
}

/* Shared memory traffic to pause at, with no call in it: safe anywhere. */
static inline void touch(void)
{
    static unsigned touches;
    for (int i = 0; i < ROUNDS; i++) {
        unsigned before = __atomic_fetch_add(&touches, 1, __ATOMIC_SEQ_CST);
        CHECK(__atomic_load_n(&touches, __ATOMIC_SEQ_CST) > before);
    }
}

/* The same with locks and the heap. It has no cancellation point. */
static inline void work(void)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static volatile int entered, left;
    for (int i = 0; i < ROUNDS; i++) {
        volatile int *block = (volatile int *)malloc(sizeof *block);
        CHECK(block != NULL && pthread_mutex_lock(&lock) == 0);
        *block = entered = entered + 1;
        left = left + 1;
        CHECK(*block == left);
        CHECK(pthread_mutex_unlock(&lock) == 0);
        free((void *)block);
        touch();
    }
}

/* Runs `body` while another thread works. */
static inline void beside_worker(void (*body)(void))
{
    pthread_t worker = start(work);
    body();
    join(worker);
}

static inline void init_mutex(pthread_mutex_t *mutex, int (*set)(pthread_mutexattr_t *, int),
                              int value)
{
    pthread_mutexattr_t attributes;
    CHECK(pthread_mutexattr_init(&attributes) == 0 && set(&attributes, value) == 0);
    CHECK(pthread_mutex_init(mutex, &attributes) == 0);
}

/* Time */

static inline struct timespec time_in(clockid_t clock, long milliseconds)
{
    struct timespec time;
    CHECK(clock_gettime(clock, &time) == 0);
    long long nanoseconds = time.tv_nsec + milliseconds * 1000000LL;
    time.tv_sec += nanoseconds / 1000000000;
    time.tv_nsec = nanoseconds % 1000000000;
    return time;
}

static inline bool has_passed(clockid_t clock, struct timespec time)
{
    struct timespec now = time_in(clock, 0);
    return now.tv_sec != time.tv_sec ? now.tv_sec > time.tv_sec : now.tv_nsec >= time.tv_nsec;
}

static inline void nap(long milliseconds)
{
    CHECK(usleep(milliseconds * 1000) == 0);
}

/* Signals */

static inline sigset_t only(int number)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    return set;
}

static inline void mask_one(int how, int number)
{
    sigset_t set = only(number);
    CHECK(pthread_sigmask(how, &set, NULL) == 0);
}

static inline void mask_all(int how)
{
    sigset_t set;
    sigfillset(&set);
    CHECK(pthread_sigmask(how, &set, NULL) == 0);
}

static inline bool is_blocked(int number)
{
    sigset_t set;
    CHECK(pthread_sigmask(SIG_BLOCK, NULL, &set) == 0);
    return sigismember(&set, number);
}

static inline void handle(int number, void (*handler)(int, siginfo_t *, void *), int flags)
{
    struct sigaction action;
    memset(&action, 0, sizeof action);
    action.sa_sigaction = handler;
    action.sa_flags = SA_SIGINFO | flags;
    CHECK(sigaction(number, &action, NULL) == 0);
}

/* Memory and processes */

static inline void *map(size_t size, int protection, int sharing)
{
    void *memory = mmap(NULL, size, protection, sharing | MAP_ANONYMOUS, -1, 0);
    CHECK(memory != MAP_FAILED);
    return memory;
}

/* With a guard page right below, so that overflowing it by one byte faults. */
static inline char *map_stack(size_t size)
{
    char *guard = (char *)map(getpagesize() + size, PROT_READ | PROT_WRITE, MAP_PRIVATE);
    CHECK(mprotect(guard, getpagesize(), PROT_NONE) == 0);
    return guard + getpagesize();
}

static inline pid_t in_child(void (*body)(void))
{
    pid_t child = fork();
    CHECK(child >= 0);
    if (child == 0) {
        body();
        _exit(0);
    }
    return child;
}

/* The child's exit status, or minus the signal that killed it. */
static inline int end_of(pid_t child)
{
    int status;
    CHECK(waitpid(child, &status, 0) == child);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}
