/* Matching the places that a thread passes against the plan. May run in a signal handler. */
#include "harness/runtime/runtime.h"

enum {
    MOST_TURNS = 6000,
    LOGGED_CALLS_PER_SITE = 2048,
    LOGGED_BLOCKS_PER_SITE = 16384,
    CALL_COUNTERS = 1 << 14
};

static uintptr_t addresses[PLAN_MAX_PAUSES]; /* of the pauses, in this process */
static uint32_t paused_calls;                /* a bit for each enum call in the plan */
static _Thread_local uint32_t visits[PLAN_MAX_PAUSES];
static _Thread_local const struct thread_record *visits_owner;

void points_begin_trial(void)
{
    paused_calls = 0;
    for (uint32_t i = 0; i < process.arena->orders.pauses; i++)
        if (process.arena->pauses[i].kind == SITE_CALL)
            paused_calls |= 1u << process.arena->pauses[i].call;
}

void points_locate(uint64_t module, uintptr_t bias, bool loaded)
{
    for (uint32_t i = 0; i < process.arena->orders.pauses; i++)
        if (process.arena->pauses[i].module == module)
            addresses[i] = loaded ? bias + process.arena->pauses[i].offset : 0;
}

static bool is_named(const struct thread_name *name)
{
    return is_same_text(thread_self()->name.text, name->text);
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

/* `claimed` keeps one thread from playing two parts that meet at one place. */
static bool visit_pause(int index, bool is_exit, bool *claimed, const ucontext_t *interrupted)
{
    static _Atomic bool taken[PLAN_MAX_PAUSES];
    const struct pause *pause = &process.arena->pauses[index].pause;
    bool is_one = pause->who == WHO_THREAD;
    if (pause->who == WHO_FIRST && taken[index])
        return !scheduler_has_reached(index);
    if (is_named(&pause->thread) != is_one)
        return !is_one || !scheduler_has_reached(index);
    uint32_t visit = ++visits[index];
    if (pause->visit == EVERY_VISIT) {
        uint32_t turn = process.arena->state.turns++;
        if (turn < MOST_TURNS)
            scheduler_pause(index, shuffled_rank(index, visit, turn), visit, interrupted);
        else
            log_fact(FACT_BUDGET_SPENT);
        return turn < MOST_TURNS;
    }
    if (pause->who == WHO_FIRST && visit == pause->visit) {
        if (*claimed || atomic_exchange(&taken[index], true))
            return true;
        *claimed = true;
    }
    /* Whoever is leaving the process goes last, or shuffled threads would never get their turn. */
    if (visit == pause->visit)
        scheduler_pause(index, is_exit ? UINT32_MAX : (uint32_t)index, visit, interrupted);
    /* In a hot loop, only the rounds on either side of the pause explain it. */
    if (process.orders & ORDER_DETAIL && (visit + 1 == pause->visit || visit == pause->visit))
        breakpoints_rearm_all();
    return !is_one || visit < pause->visit;
}

bool point(enum site_kind kind, enum call call, uintptr_t address, bool after,
           const ucontext_t *interrupted)
{
    if (self.busy || thread_index() == ARENA_THREADS - 1 || self.record->state == THREAD_GONE)
        return true;
    OWN_WORK;
    bool held_off = cancel_hold_off(); /* or the thread would count as paused for ever */
    self.busy = true;
    if (visits_owner != self.record) { /* a forked child counts from the start */
        if (visits_owner)
            memset(visits, 0, sizeof visits);
        visits_owner = self.record;
    }
    bool to_come = false, claimed = false;
    for (int i = 0; i < (int)process.arena->orders.pauses; i++) {
        const struct planned_pause *planned = &process.arena->pauses[i];
        if (addresses[i] != address || planned->kind != kind || planned->call != call)
            continue;
        if (planned->pause.after == after)
            to_come |= visit_pause(i, kind == SITE_EXIT && after, &claimed, interrupted);
        else
            to_come |= planned->pause.who == WHO_ALL_BUT || planned->pause.visit == EVERY_VISIT ||
                       !scheduler_has_reached(i);
    }
    self.touching = 0;
    self.busy = false;
    if (held_off) {
        own_work_restore(&was_own); /* since cancellation does not return */
        cancel_allow();
    }
    return to_come;
}

void point_of_life(enum site_kind kind, bool after)
{
    struct event event = {.point = {kind, after}};
    if (process.active && !after)
        point(kind, CALL_NONE, 0, false, NULL);
    if (process.orders & (ORDER_TRACE | ORDER_DETAIL) && (process.active || kind == SITE_EXIT)) {
        event.blob = kind == SITE_EXIT && !after ? log_stack_if_detailed(NULL) : 0;
        log_event(EVENT_POINT, event);
        breakpoints_rearm();
    }
    if (process.active && after)
        point(kind, CALL_NONE, 0, true, NULL);
}

void point_before_call(enum call call, uintptr_t caller)
{
    if (process.active && (paused_calls >> call & 1))
        point(SITE_CALL, call, caller, false, NULL);
}

void point_after_call(enum call call, uintptr_t caller)
{
    if (process.active && (paused_calls >> call & 1))
        point(SITE_CALL, call, caller, true, NULL);
}

void point_log_call(enum call call, uintptr_t caller, uintptr_t object, size_t size)
{
    static uint16_t counts[CALL_COUNTERS];
    bool explains =
        call == CALL_FREE || call == CALL_SETENV || call == CALL_DLCLOSE || call == CALL_FORK;
    bool wanted = (process.active && (process.orders & ORDER_TRACE)) ||
                  (explains && (process.orders & ORDER_DETAIL) && process.concurrent) ||
                  (call == CALL_DLCLOSE && (process.orders & ORDER_DETAIL));
    if (!wanted || self.busy)
        return;
    /* One hot call must not fill the log. A lost update of a count does no harm. */
    uint16_t *count = &counts[hash_mix(caller, thread_index()) % CALL_COUNTERS];
    if (*count >= (call == CALL_MALLOC || call == CALL_FREE ? LOGGED_BLOCKS_PER_SITE
                                                            : LOGGED_CALLS_PER_SITE)) {
        log_fact(FACT_LOG_FULL);
        return;
    }
    ++*count;
    if (process.orders & ORDER_DETAIL)
        signals_notice_unseen();
    explains = explains && (call != CALL_FREE || log_has_room_for_blocks());
    /* The functions on this stack were entered before there were breakpoints to tell of them. */
    bool first_thread = (call == CALL_CREATE || call == CALL_FORK) && *count == 1;
    uint32_t stack = first_thread ? log_stack(NULL) : explains ? log_stack_if_detailed(NULL) : 0;
    log_event(EVENT_CALL,
              (struct event){.blob = stack,
                             .call = {.object = object,
                                      .caller = caller,
                                      .size = size < UINT32_MAX ? (uint32_t)size : UINT32_MAX,
                                      .kind = call}});
}
