/*
 * Holding a thread, and letting it go. All of this may run in a signal handler.
 *
 * A pause ends early once nothing else can run. The wrappers mark who waits for what, so the last
 * thread to stop usually sees that and hands over at once. The marks err towards "running"; the
 * guardian, which asks the kernel, catches the rest. A wrong guess only shortens a pause.
 */
#include "harness/runtime/runtime.h"

#include <linux/futex.h>

enum { YIELDS_OF_A_WAIT = 200 };

static _Atomic uint64_t reached[PLAN_MAX_PAUSES / 64];
/* Ended before what they waited for came. Those who come later cannot meet them, and wait on. */
static _Atomic bool given_up[PLAN_MAX_PAUSES];
static _Atomic uint32_t waiters;

static void release(struct thread_record *thread)
{
    process.arena->state.wakes++;
    if (thread_record_unpause(thread) && thread != self.record)
        SYSTEM(futex, &thread->state, FUTEX_WAKE, 1);
}

#define EACH_SIBLING(thread)                                                                       \
    for (struct thread_record * (thread) = process.arena->threads,                                 \
                                *end = (thread) + arena_thread_count(process.arena);               \
         (thread) < end; (thread)++)                                                               \
        if ((thread)->image == thread_self()->image)

static void hand_over_if_quiet(void)
{
    struct arena *arena = process.arena;
    if (!arena->state.paused)
        return;
    uint32_t ticket = scheduler_ticket();
    bool sleepers = false;
    EACH_SIBLING(thread)
    {
        if (thread->state == THREAD_RUNNING)
            return;
        sleepers |= thread->state == THREAD_SLEEPING;
    }
    struct thread_record *next = arena_next_in_turn(arena);
    if (!next || next->awaits_processes || (sleepers && next->patient) ||
        ticket != scheduler_ticket())
        return;
    if (sleepers)
        log_fact(FACT_SLEEPER_MISSED);
    release(next);
}

uint64_t scheduler_budget_left_ns(void)
{
    uint64_t budget = process.arena->orders.pause_budget_us * UINT64_C(1000);
    uint64_t spent = arena_held_ns(process.arena, system_nanoseconds());
    return spent < budget ? budget - spent : 0;
}

void scheduler_begin_stall(void)
{
    struct arena *arena = process.arena;
    if (!process.active || arena->state.paused)
        return;
    /* Nobody is held, so the time of day does not matter. */
    uint64_t stall = arena_stall_ns(arena, 0);
    if (stall > arena->state.longest_stall_ns)
        arena->state.longest_stall_ns = stall;
    uint64_t excess = arena_excess_ns(arena, 0);
    arena->state.stall_base_ns += stall;
    arena->state.lost_before_ns += excess;
}

static void note_reached(int index)
{
    uint64_t bit = UINT64_C(1) << index % 64;
    if (atomic_fetch_or(&reached[index / 64], bit) & bit)
        return;
    process.arena->state.fired[index / 64] |= bit;
    for (uint32_t i = 0, count = arena_thread_count(process.arena); i < count; i++) {
        struct thread_record *thread = &process.arena->threads[i];
        if (thread->state == THREAD_PAUSED && thread->until == index &&
            (thread->image == self.record->image || thread->awaits_processes))
            release(thread);
    }
}

/*
 * A thread that spins never lets it get quiet, so a time limit stands in for that: it ends the
 * pause that is next in turn, and starts the clocks of the others again. True if the time ran out.
 */
static bool sleep_while_paused(struct thread_record *record, uint64_t began, uint64_t limit,
                               uint64_t latest)
{
    struct trial_state *state = &process.arena->state;
    while (record->state == THREAD_PAUSED) {
        uint64_t turn = state->turn_began_ns, now = system_nanoseconds();
        uint64_t due = (turn > began ? turn : began) + limit,
                 deadline = due < latest ? due : latest;
        log_fact(FACT_PAUSED | (now >= deadline ? FACT_LIMIT_REACHED : 0));
        if (now < deadline) {
            struct timespec until = {(time_t)(deadline / 1000000000),
                                     (long)(deadline % 1000000000)};
            SYSTEM(futex, &record->state, FUTEX_WAIT_BITSET, THREAD_PAUSED, &until, NULL, -1);
        } else if (now >= latest) {
            return thread_record_unpause(record);
        } else if (atomic_compare_exchange_strong(&state->turn_began_ns, &turn, now)) {
            struct thread_record *next = arena_next_in_turn(process.arena);
            if (!next || next == record)
                return thread_record_unpause(record);
            release(next);
        }
    }
    return false;
}

/* Other programs keep no marks for us, so only the guardian can tell when those have stopped. */
static bool awaits_processes(const struct planned_pause *planned)
{
    if (process.threaded && !call_is_on_file(planned->call))
        return false;
    for (uint32_t i = 0, count = arena_thread_count(process.arena); i < count; i++)
        if (process.arena->threads[i].image != self.record->image)
            return true;
    return false;
}

static bool has_come(int index, bool in_any_process)
{
    const _Atomic uint64_t *bits = in_any_process ? process.arena->state.fired : reached;
    return bits[index / 64] >> index % 64 & 1;
}

void scheduler_pause(const struct stop *stop, const ucontext_t *interrupted)
{
    struct trial_state *state = &process.arena->state;
    int index = stop->index;
    const struct pause *pause = &process.arena->pauses[index].pause;
    struct thread_record *record = thread_self();
    uint64_t limit = pause->limit_us * UINT64_C(1000), left = scheduler_budget_left_ns();
    if (!limit || !left) {
        log_fact(limit ? FACT_BUDGET_SPENT : 0);
        note_reached(index);
        return;
    }
    log_event(EVENT_PAUSE, (struct event){.pause = {.address = stop->touch.address,
                                                    .argument = stop->touch.argument,
                                                    .size = stop->touch.size,
                                                    .site = pause->site,
                                                    .index = index,
                                                    .visit = stop->visit},
                                          .blob = log_stack_if_detailed(interrupted)});
    log_fact(process.threaded ? FACT_THREAD_STOPPED : 0);
    self.pauses++;
    uint64_t began = system_nanoseconds();
    if (state->paused++ == 0)
        state->paused_since_ns = began;
    record->rank = stop->rank;
    record->awaits_processes = awaits_processes(&process.arena->pauses[index]);
    record->until = (int16_t)pause->until;
    record->patient = pause->patient;
    note_reached(index);
    record->state = THREAD_PAUSED;
    if (pause->until != UNTIL_QUIET && has_come(pause->until, record->awaits_processes) &&
        !given_up[pause->until])
        release(record);
    hand_over_if_quiet();
    /* A shuffle has too many turns to wait for one after the other, so each keeps its own clock. */
    if (pause->visit == EVERY_VISIT && limit < left)
        left = limit;
    bool out_of_time = sleep_while_paused(record, began, limit, began + left);

    if (pause->until > index && pause->who != WHO_ALL_BUT && !has_come(pause->until, false))
        given_up[index] = true;
    uint64_t ended = system_nanoseconds(), since = atomic_exchange(&state->paused_since_ns, ended);
    if (since && since < ended)
        state->paused_ns += ended - since;
    state->paused--;
    state->turn_began_ns = ended;
    log_event(EVENT_RESUME,
              (struct event){.resume = {index, (uint32_t)((ended - began) / 1000), out_of_time}});
}

uint32_t scheduler_ticket(void)
{
    return process.arena->state.wakes;
}

void scheduler_wait(uintptr_t object, enum thread_state state, uint32_t ticket)
{
    if (self.busy || thread_self()->state != THREAD_RUNNING)
        return;
    waiters++;
    self.record->object = object;
    self.record->state = state;
    /* A wake-up since the caller looked may have been meant for it. */
    if (ticket != scheduler_ticket())
        self.record->state = THREAD_RUNNING;
    else
        hand_over_if_quiet();
}

void scheduler_woken(void)
{
    self.waiting_in = CALL_NONE;
    if (!process.active || self.busy || !thread_self()->object)
        return;
    self.record->object = 0;
    if (self.record->state != THREAD_GONE)
        self.record->state = THREAD_RUNNING;
    waiters--;
}

void scheduler_wake(uintptr_t object)
{
    if (!process.active)
        return;
    process.arena->state.wakes++;
    if (!waiters)
        return;
    EACH_SIBLING(thread)
    {
        uint32_t state = thread->state;
        if (thread->object == object && (state == THREAD_WAITING || state == THREAD_SLEEPING))
            atomic_compare_exchange_strong(&thread->state, &state, THREAD_RUNNING);
    }
}

void scheduler_thread_ended(void)
{
    /* Before and after, so that a thread that is just starting to join misses neither. */
    scheduler_wake(self.record->handle);
    self.record->state = THREAD_GONE;
    scheduler_wake(self.record->handle);
    hand_over_if_quiet();
}

/* A thread that does nothing but yield is waiting, though the kernel sees it run. */
WRAPPER(int, sched_yield, void)
{
    static _Thread_local uint32_t yields, ticket;
    if (process.active && process.arena->state.paused) {
        yields = ticket == scheduler_ticket() ? yields + 1 : 0;
        ticket = scheduler_ticket();
    }
    bool stuck = process.active && process.arena->state.paused && yields >= YIELDS_OF_A_WAIT;
    if (stuck)
        scheduler_wait((uintptr_t)&yields, THREAD_WAITING, ticket);
    SYSTEM(sched_yield);
    if (stuck)
        scheduler_woken();
    return 0;
}
