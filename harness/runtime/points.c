/* Matching the places that a thread passes against the plan. May run in a signal handler. */
#include "harness/runtime/runtime.h"

/* The turns of a shuffle: in all, and shared out evenly so that one hot site cannot use them up. */
enum { MOST_TURNS = 6000 };

static uintptr_t addresses[PLAN_MAX_PAUSES]; /* of the pauses, in this process */
static uintptr_t objects[PLAN_MAX_PAUSES];   /* what a thread was at when it reached each */
static _Atomic bool taken[PLAN_MAX_PAUSES];
static uint32_t paused_calls; /* a bit for each enum call in the plan */
static _Thread_local uint32_t visits[PLAN_MAX_PAUSES];

void points_begin_trial(void)
{
    paused_calls = 0;
    for (uint32_t i = 0; i < process.arena->orders.pauses; i++)
        if (process.arena->pauses[i].kind == SITE_CALL)
            paused_calls |= 1u << process.arena->pauses[i].call;
}

void points_after_fork(void)
{
    memset(visits, 0, sizeof visits);
}

void points_locate(uint64_t module, uintptr_t bias, bool loaded)
{
    for (uint32_t i = 0; i < process.arena->orders.pauses; i++)
        if (process.arena->pauses[i].module == module)
            addresses[i] = loaded ? bias + process.arena->pauses[i].offset : 0;
}

static bool is_named(const struct thread_name *name)
{
    const struct thread_record *record = self.record;
    return *name->text && (is_same_text(record->name.text, name->text) ||
                           is_same_text(record->process.text, name->text));
}

/* Ranks come from names and counts, not from timing, so that a shuffle can be replayed. */
static uint32_t shuffled_rank(int32_t site, uint32_t visit, uint32_t turn)
{
    const struct orders *orders = &process.arena->orders;
    uint64_t thread = hash_mix(orders->seed, hash_bytes(&self.record->name, THREAD_NAME_BYTES));
    uint64_t place = hash_mix(orders->seed, addresses[site] & 0xfff);
    uint64_t arrival = hash_mix(hash_mix(thread, place), visit);
    uint32_t rank;
    switch (orders->shuffle) {
    case SHUFFLE_LOCKSTEP:
        rank = turn + arrival % 5;
        break;
    case SHUFFLE_BY_THREAD:
        rank = hash_mix(thread, (turn + thread % 16) / (4 + orders->seed % 13)) >> 40;
        break;
    case SHUFFLE_BY_SITE:
        rank = hash_mix(place, visit) >> 40;
        break;
    default:
        rank = arrival >> 40;
    }
    return PLAN_MAX_PAUSES + rank;
}

static const struct planned_pause *next_here(const struct planned_pause *planned)
{
    const struct planned_pause *next = &process.arena->pauses[planned->next_here - 1];
    return planned->next_here && next > planned && planned->next_here <= PLAN_MAX_PAUSES ? next
                                                                                         : NULL;
}

/* Each pause at the site of `first`, from that one on, for which this visit counts. */
#define EACH_COUNTING(index, first, after, object)                                                 \
    for (const struct planned_pause *planned = &process.arena->pauses[(first) % PLAN_MAX_PAUSES];  \
         planned; planned = next_here(planned))                                                    \
        for (int(index) = (int)(planned - process.arena->pauses), once = 1;                        \
             once && counts_for(index, after, object); once = 0)

static bool counts_for(int index, bool after, uintptr_t object)
{
    const struct pause *pause = &process.arena->pauses[index].pause;
    if (pause->after != after ||
        (pause->same_object && (!index || objects[index - 1] / 8 != object / 8)))
        return false;
    return pause->who == WHO_FIRST ? !taken[index]
                                   : is_named(&pause->thread) == (pause->who == WHO_THREAD);
}

static bool has_turns_left(uint32_t visit)
{
    bool has_turns = process.arena->state.turns < MOST_TURNS &&
                     visit <= MOST_TURNS / (process.arena->orders.pauses ?: 1);
    log_fact(has_turns ? 0 : FACT_BUDGET_SPENT);
    return has_turns;
}

static bool is_due(int index)
{
    uint32_t wanted = process.arena->pauses[index].pause.visit, visit = visits[index] + 1;
    return wanted == EVERY_VISIT ? has_turns_left(visit) : visit == wanted;
}

static void count_visit(int index)
{
    /* In a hot loop, only the rounds on either side of the pause explain it. */
    if (++visits[index] + 1 == process.arena->pauses[index].pause.visit)
        tracing_open_window();
}

static bool can_pause(void)
{
    return !self.busy && thread_index() != ARENA_THREADS - 1 && self.record->state != THREAD_GONE;
}

bool points_pass(int first, bool after, uintptr_t object)
{
    if (!can_pause())
        return true;
    /* No count gives notice of such a pause, and the access before it explains it. */
    EACH_COUNTING (index, first, true, object)
        if (!after && process.arena->pauses[index].pause.same_object)
            tracing_open_window();
    EACH_COUNTING (index, first, after, object)
        if (is_due(index))
            return false;
    EACH_COUNTING (index, first, after, object)
        count_visit(index);
    return true;
}

/* `claimed` keeps one thread from playing two parts that meet at one place. */
static void visit_pause(int index, struct next_touch touch, bool *claimed,
                        const ucontext_t *interrupted)
{
    const struct planned_pause *planned = &process.arena->pauses[index];
    const struct pause *pause = &planned->pause;
    bool due = is_due(index);
    count_visit(index);
    if (!due || (pause->who == WHO_FIRST && (*claimed || atomic_exchange(&taken[index], true))))
        return;
    *claimed |= pause->who == WHO_FIRST;
    objects[index] = touch.address;
    struct stop stop = {index, (uint32_t)index, visits[index],
                        pause->after ? (struct next_touch){0} : touch};
    if (pause->visit == EVERY_VISIT)
        stop.rank = shuffled_rank(index, stop.visit, process.arena->state.turns++);
    /* Whoever is leaving the process goes last, or shuffled threads would never get their turn. */
    else if (planned->kind == SITE_EXIT && pause->after)
        stop.rank = UINT32_MAX;
    bool explains = pause->visit != EVERY_VISIT && planned->module;
    if (explains)
        tracing_open_window();
    if (pause->halfway && touch.visit)
        visit_go_halfway(touch.visit);
    scheduler_pause(&stop, interrupted);
    if (explains)
        tracing_open_window();
}

void points_stop(int first, bool after, struct next_touch touch, const ucontext_t *interrupted)
{
    if (!can_pause())
        return;
    OWN_WORK;
    bool held_off = cancel_hold_off(); /* or the thread would count as paused for ever */
    bool claimed = false;
    self.busy = true;
    EACH_COUNTING (index, first, after, touch.address)
        visit_pause(index, touch, &claimed, interrupted);
    self.busy = false;
    if (held_off) {
        own_work_restore(&was_own); /* since cancellation does not return */
        cancel_allow();
    }
}

static void point(enum site_kind kind, enum call call, uintptr_t address, bool after,
                  uintptr_t argument)
{
    for (int i = 0; i < (int)process.arena->orders.pauses; i++) {
        const struct planned_pause *planned = &process.arena->pauses[i];
        if (addresses[i] == address && planned->kind == kind && planned->call == call) {
            points_stop(i, after, (struct next_touch){.argument = argument}, NULL);
            return;
        }
    }
}

void point_of_life(enum site_kind kind, bool after)
{
    struct event event = {.point = {kind, after}};
    if (process.active && !after)
        point(kind, CALL_NONE, 0, false, 0);
    if (process.orders & (ORDER_TRACE | ORDER_DETAIL) && (process.active || kind == SITE_EXIT)) {
        event.blob = kind == SITE_EXIT && !after ? log_stack_if_detailed(NULL) : 0;
        log_event(EVENT_POINT, event);
        if (kind == SITE_EXIT)
            tracing_open_window();
    }
    if (process.active && after)
        point(kind, CALL_NONE, 0, true, 0);
}

void point_before_call(enum call call, uintptr_t caller)
{
    if ((process.watched_calls & paused_calls) >> call & 1)
        point(SITE_CALL, call, caller, false, 0);
}

void point_before_close(uintptr_t caller, int descriptor)
{
    if ((process.watched_calls & paused_calls) >> CALL_CLOSE & 1)
        point(SITE_CALL, CALL_CLOSE, caller, false, (uintptr_t)descriptor);
}

void point_after_call(enum call call, uintptr_t caller)
{
    if ((process.watched_calls & paused_calls) >> call & 1)
        point(SITE_CALL, call, caller, true, 0);
}
