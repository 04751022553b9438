/* Who is next: the first in the earliest round that clashes with none before it, if it fits. */
#include "harness/sweep/entrant.h"

#include "harness/common/memory.h"

#include <math.h>

static const double ROUNDING = 1e-6;
/* In CPUs. Without it, one test that sleeps would keep every busy one off its CPU. */
static const double OVERBOOKING = 0.5;

static bool goes_before(const struct entrant *a, const struct entrant *b)
{
    if (a->place.rank != b->place.rank)
        return a->place.rank < b->place.rank;
    return a->place.due != b->place.due ? a->place.due < b->place.due : a < b;
}

void queue_add(struct sweep *sweep, struct entrant *entrant)
{
    struct entrant ***queue = &sweep->queues[entrant->round];
    long low = 0, high = arrlen(*queue);
    while (low < high) {
        long middle = low + (high - low) / 2;
        if (goes_before(entrant, (*queue)[middle]))
            low = middle + 1;
        else
            high = middle;
    }
    arrins(*queue, low, entrant);
}

long queues_count(const struct sweep *sweep)
{
    long count = 0;
    for (int round = 0; round < ROUNDS; round++)
        count += arrlen(sweep->queues[round]);
    return count;
}

/* A CPU's worth each, unless there are fewer cells than CPUs. */
static double load_wanted(const struct sweep *sweep, const struct entrant *entrant, double room)
{
    const struct cell *cell = entrant->cell;
    double lane = cell->jobs ? 1.0 / cell->jobs : sweep->lane;
    if (entrant->claim.machine)
        return 1;
    if (!entrant->session)
        return lane;
    double even = 1 / (double)(queues_count(sweep) + arrlen(sweep->running));
    return runner_load_within(&entrant->session->runner, fmin(fmax(lane, even), room));
}

/* What one that is passed over claims counts as taken, so that those behind cannot starve it. */
static long first_free(struct entrant **queue, struct claim *taken, bool any_running)
{
    for (long i = arrlen(queue); i-- && !taken->machine;) {
        if (!any_running || !claims_clash(taken, &queue[i]->claim))
            return i;
        claim_add(taken, &queue[i]->claim);
    }
    return -1;
}

struct entrant *queues_take(struct sweep *sweep)
{
    static const enum round orders[2][ROUNDS] = {
        {ROUND_PLAIN, ROUND_FIRST, ROUND_LATER},
        {ROUND_FIRST, ROUND_PLAIN, ROUND_LATER},
    };
    struct claim taken = {0};
    double room = 1;
    EACH (running, sweep->running) {
        room -= turn_load(*running);
        taken.machine |= (*running)->waits_to_be_alone;
        claim_add(&taken, &(*running)->claim);
    }
    bool any_running = arrlen(sweep->running) > 0;
    struct entrant ***queue = NULL;
    long index = -1;
    for (int i = 0; i < ROUNDS && index < 0 && room > ROUNDING; i++) {
        queue = &sweep->queues[orders[sweep->depth_first][i]];
        index = first_free(*queue, &taken, any_running);
    }
    claim_release(&taken);
    if (index < 0)
        return NULL;
    struct entrant *next = (*queue)[index];
    next->load = load_wanted(sweep, next, room);
    if (next->load > room + OVERBOOKING * sweep->lane + ROUNDING)
        return NULL;
    arrdel(*queue, index);
    return next;
}
