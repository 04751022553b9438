/* jostle-host: makes a command out of a library workload. It needs nothing but libc. */
#include "harness/host/host.h"

#include "harness/common/clock.h"
#include "include/jostle.h"

#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct function {
    const char *name;
    int (*code)(struct jostle_call *);
};

struct actor_thread {
    struct function function;
    struct jostle_call call;
    long end; /* the first iteration of the next round */
    pthread_t id;
};

struct hosted {
    void *library;
    struct function setup, check;
    struct actor_thread *threads;
    int thread_count;
    long iterations, max_growth;
};

/* Skips the exit handlers: with actors still running, they could turn this into another failure. */
__attribute__((format(printf, 2, 3), noreturn)) static void stop(int status, const char *format,
                                                                 ...)
{
    char message[2048];
    va_list values;
    va_start(values, format);
    vsnprintf(message, sizeof message, format, values);
    va_end(values);
    fflush(stdout);
    fprintf(stderr, HOST_PART ": %s\n", message);
    _exit(status);
}

static struct function look_up(void *library, const char *name)
{
    struct function function = {name, (int (*)(struct jostle_call *))dlsym(library, name)};
    if (!function.code)
        stop(HOST_EXIT_UNUSABLE, "%s; define it with JOSTLE_FUNCTION from <jostle.h>", dlerror());
    return function;
}

static long positive(const char *text)
{
    char *end;
    long number = strtol(text, &end, 10);
    if (number < 1 || *end)
        stop(HOST_EXIT_UNUSABLE, "\"%s\" is not a positive number", text);
    return number;
}

static void add_actor(struct hosted *hosted, char *argument)
{
    char *colon = strrchr(argument, ':');
    int count = colon ? (int)positive(colon + 1) : 1;
    if (colon)
        *colon = 0;
    struct function function = look_up(hosted->library, argument);
    hosted->threads =
        reallocarray(hosted->threads, hosted->thread_count + count, sizeof *hosted->threads);
    if (!hosted->threads)
        stop(HOST_EXIT_UNUSABLE, "no memory for %d threads", count);
    for (int i = 0; i < count; i++)
        hosted->threads[hosted->thread_count++] =
            (struct actor_thread){.function = function, .call = {.thread = i, .threads = count}};
}

static void load(struct hosted *hosted, int argc, char **argv)
{
    if (argc % 2)
        stop(HOST_EXIT_UNUSABLE, "`jostle run` starts this program for library workloads");
    hosted->library = dlopen(argv[1], RTLD_NOW);
    if (!hosted->library)
        stop(HOST_EXIT_UNUSABLE, "%s", dlerror());
    for (int i = 2; i < argc; i += 2) {
        if (!strcmp(argv[i], HOST_SETUP_OPTION))
            hosted->setup = look_up(hosted->library, argv[i + 1]);
        else if (!strcmp(argv[i], HOST_CHECK_OPTION))
            hosted->check = look_up(hosted->library, argv[i + 1]);
        else if (!strcmp(argv[i], HOST_ACTOR_OPTION))
            add_actor(hosted, argv[i + 1]);
        else if (!strcmp(argv[i], HOST_ITERATIONS_OPTION))
            hosted->iterations = positive(argv[i + 1]);
        else if (!strcmp(argv[i], HOST_MAX_GROWTH_OPTION))
            hosted->max_growth = positive(argv[i + 1]);
        else
            stop(HOST_EXIT_UNUSABLE, "unknown option %s", argv[i]);
    }
}

static void invoke(struct function function, struct jostle_call *call)
{
    int status = function.code ? function.code(call) : 0;
    if (status)
        stop(HOST_EXIT_FAILED, "%s returned %d", function.name, status);
}

/* Works on copies, so that threads share no cache line that is the host's own. */
static void *run_actor(void *argument)
{
    const struct actor_thread self = *(const struct actor_thread *)argument;
    struct jostle_call call = self.call;
    for (long i = self.call.iteration; i < self.end; i++) {
        call.iteration = i;
        invoke(self.function, &call);
    }
    return NULL;
}

/* No barrier: threads that are lined up race less than threads that start as they come. */
static void run_round(const struct hosted *hosted, void *state, long first, long end)
{
    for (int i = 0; i < hosted->thread_count; i++) {
        struct actor_thread *thread = &hosted->threads[i];
        thread->call.state = state;
        thread->call.iteration = first;
        thread->call.iterations = hosted->iterations;
        thread->end = end;
        int cause = pthread_create(&thread->id, NULL, run_actor, thread);
        if (cause)
            stop(HOST_EXIT_UNUSABLE, "cannot start thread %d: %s", i + 1, strerror(cause));
    }
    for (int i = 0; i < hosted->thread_count; i++)
        pthread_join(hosted->threads[i].id, NULL);
}

/*
 * Live blocks. Resident size would also count free lists and cached stacks, which
 * grow with the schedule. Threads have given back their own caches by the time they are joined.
 */
static long heap_in_use(void)
{
    struct mallinfo2 heap = mallinfo2();
    return (long)(heap.uordblks + heap.hblkhd);
}

static void require_measurable_heap(void)
{
    long before = heap_in_use();
    void *volatile probe = malloc(4096);
    if (heap_in_use() == before)
        stop(HOST_EXIT_UNUSABLE, "max_growth needs glibc's malloc, and another one is loaded");
    free(probe);
}

/* The first quarter of the iterations is a warm-up, in which caches and pools may fill. */
static long run_measuring_growth(const struct hosted *hosted, void *state)
{
    require_measurable_heap();
    long warm_up = (hosted->iterations + 3) / 4;
    run_round(hosted, state, 0, warm_up);
    long before = heap_in_use();
    run_round(hosted, state, warm_up, hosted->iterations);
    return heap_in_use() - before;
}

int main(int argc, char **argv)
{
    struct hosted hosted = {.iterations = 1};
    bool measure = getenv(HOST_MEASURE_VARIABLE);
    load(&hosted, argc, argv);
    /* An arena's own header counts as in use, and how many are made depends on the schedule. */
    if (hosted.max_growth && !measure)
        mallopt(M_ARENA_MAX, 1);
    struct jostle_call call = {.threads = hosted.thread_count, .iterations = hosted.iterations};
    invoke(hosted.setup, &call);

    double began = clock_seconds();
    long growth = 0;
    if (hosted.max_growth)
        growth = run_measuring_growth(&hosted, call.state);
    else
        run_round(&hosted, call.state, 0, hosted.iterations);
    double seconds = clock_seconds() - began;

    invoke(hosted.check, &call);
    if (growth > hosted.max_growth)
        stop(HOST_EXIT_LEAK, "the heap grew by %ld bytes after the warm-up; the limit is %ld",
             growth, hosted.max_growth);
    if (measure)
        printf("\n" HOST_THROUGHPUT_PREFIX "%.0f\n",
               (double)hosted.iterations * hosted.thread_count / seconds);
    free(hosted.threads);
    return 0;
}
