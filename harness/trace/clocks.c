#include "harness/trace/clocks.h"

#include "harness/common/memory.h"

/* Past these, threads count as unordered, which only adds conflicts. Clocks take at most 32 MB. */
enum { CLOCKED_THREADS = 512, MOST_CLOCKS = 16384 };
enum { NO_ROUND = -1 };

/* One round of a barrier. It closes when the first thread is seen beyond it. */
struct round {
    int clock;
    bool closed;
};

struct clocks {
    const struct log *log;
    int threads;
    /* Each clock says for each thread how many events of the log it has heard of. 0 is blank. */
    uint32_t *times;
    int *clock_of, *round_of; /* for each thread */
    int next_born;
    struct round *rounds;
    struct {
        uint64_t key;
        int value;
    } * latest_rounds;
};

struct clocks *clocks_open(const struct log *log)
{
    struct clocks *clocks = allocate(sizeof *clocks);
    clocks->log = log;
    clocks->threads =
        arrlen(log->threads) < CLOCKED_THREADS ? (int)arrlen(log->threads) : CLOCKED_THREADS;
    for (int i = 0; i < clocks->threads; i++) {
        arrput(clocks->times, 0);
        arrput(clocks->clock_of, 0);
        arrput(clocks->round_of, NO_ROUND);
    }
    return clocks;
}

void clocks_close(struct clocks *clocks)
{
    arrfree(clocks->times);
    arrfree(clocks->clock_of);
    arrfree(clocks->round_of);
    arrfree(clocks->rounds);
    hmfree(clocks->latest_rounds);
    free(clocks);
}

static uint32_t *times_of(const struct clocks *clocks, int clock)
{
    return &clocks->times[(size_t)clock * clocks->threads];
}

/* A clock never changes, since touches refer to it. */
static int merge(struct clocks *clocks, int clock, int other)
{
    int merged = (int)(arrlen(clocks->times) / clocks->threads);
    if (merged == MOST_CLOCKS)
        return clock;
    uint32_t *times = arraddnptr(clocks->times, clocks->threads);
    const uint32_t *left = times_of(clocks, clock), *right = times_of(clocks, other);
    for (int i = 0; i < clocks->threads; i++)
        times[i] = left[i] > right[i] ? left[i] : right[i];
    return merged;
}

/* A clock that has also heard of what `thread` did, and had heard of, before `time`. */
static int hear(struct clocks *clocks, int clock, uint64_t thread, uint32_t time)
{
    int merged =
        thread < (uint64_t)clocks->threads ? merge(clocks, clock, clocks->clock_of[thread]) : clock;
    if (merged != clock)
        times_of(clocks, merged)[thread] = time;
    return merged;
}

/* Threads are listed about as they were born, and one that is taken late only hears less. */
static void follow_births(struct clocks *clocks, uint32_t now)
{
    for (; clocks->next_born < clocks->threads; clocks->next_born++) {
        const struct log_thread *child = &clocks->log->threads[clocks->next_born];
        if (child->born_at > now)
            return;
        if (child->parent != clocks->next_born)
            clocks->clock_of[clocks->next_born] = hear(clocks, 0, child->parent, child->born_at);
    }
}

static void arrive_at_barrier(struct clocks *clocks, const struct event *event, uint32_t now)
{
    uint64_t barrier = hash_mix(event->call.object, clocks->log->threads[event->thread].pid);
    long known = hmgeti(clocks->latest_rounds, barrier);
    if (known < 0 || clocks->rounds[clocks->latest_rounds[known].value].closed) {
        hmput(clocks->latest_rounds, barrier, (int)arrlen(clocks->rounds));
        arrput(clocks->rounds, (struct round){0});
    }
    int index = clocks->round_of[event->thread] = hmget(clocks->latest_rounds, barrier);
    clocks->rounds[index].clock = hear(clocks, clocks->rounds[index].clock, event->thread, now + 1);
}

int clocks_advance(struct clocks *clocks, const struct event *event)
{
    uint32_t now = (uint32_t)(event - clocks->log->events);
    follow_births(clocks, now);
    if (event->thread >= clocks->threads)
        return 0;
    int *clock = &clocks->clock_of[event->thread], *round = &clocks->round_of[event->thread];
    if (*round != NO_ROUND) {
        clocks->rounds[*round].closed = true;
        *clock = merge(clocks, *clock, clocks->rounds[*round].clock);
        *round = NO_ROUND;
    }
    if (event->kind == EVENT_CALL && event->call.kind == CALL_JOIN)
        *clock = hear(clocks, *clock, event->call.object, now + 1);
    if (event->kind == EVENT_CALL && event->call.kind == CALL_BARRIER)
        arrive_at_barrier(clocks, event, now);
    for (int i = 0; event->kind == EVENT_REAPED && i < clocks->threads; i++)
        if (clocks->log->threads[i].pid == event->reaped.pid)
            *clock = hear(clocks, *clock, i, now + 1);
    return *clock;
}

bool clocks_have_heard(const struct clocks *clocks, int clock, int thread, uint32_t time)
{
    return thread < clocks->threads && time < times_of(clocks, clock)[thread];
}
