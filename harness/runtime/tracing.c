/*
 * What a trace logs. Each thread counts every visit, but logs only its first few at each site, and
 * any that takes memory over from another thread (see shadow.h). A lock is logged, late if need be,
 * whenever something under it is. Safe in signal handlers.
 */
#include "harness/runtime/runtime.h"
#include "harness/runtime/shadow.h"

/*
 * A thread's sample of a site. It halves with each so many events, so that a small program shows
 * its loops and a large one little but its first visits, in some 30,000 events either way.
 */
enum { LARGEST_SAMPLE = 48, EVENTS_PER_HALVING = 4096 };
/*
 * Calls are fewer, and a block whose allocation is missing is taken for an older one. These halve
 * more slowly, and leave half of the log to hand-overs. An explanation takes all it can get.
 */
enum { CALLS_SAMPLED = 2048, BLOCKS_SAMPLED = 16384, EVENTS_PER_HALVING_OF_CALLS = 8192 };
enum { CALL_COUNTS = 4096, CALL_PLACES = 16, MOST_HELD = 4, MOST_FORGOTTEN_BYTES = 16 << 10 };
enum { MOST_CLAIMED_BYTES = 512 }; /* a larger block is often not used up */

struct call_count {
    uint64_t caller : 56, call : 7, is_hot : 1;
    struct visit_count count;
};

struct held_lock {
    struct event taking;
    bool logged;
};

/* A thread's own. It is followed by a count for each probe, `hot`, and the counts of calls. */
struct counts {
    uint32_t hot_count; /* of the probes whose sample has run out */
    uint32_t held_count;
    bool has_hot_calls;
    uint64_t locks; /* as in a struct shadow_touch */
    struct held_lock held[MOST_HELD];
    struct visit_count sites[];
};

static _Thread_local struct counts *own;
static _Thread_local uint32_t epoch;
static uint32_t probe_count, window_opened_at;

static uint32_t *hot_probes(void)
{
    return (uint32_t *)(own->sites + probe_count);
}

static struct call_count *call_counts(void)
{
    return (struct call_count *)(own->sites + 2 * (size_t)probe_count);
}

static size_t counts_bytes(void)
{
    return sizeof *own + 2 * (size_t)probe_count * sizeof *own->sites +
           CALL_COUNTS * sizeof(struct call_count);
}

static uint32_t lock_mark(const struct held_lock *lock)
{
    return 1 + (uint32_t)(hash_mix(lock->taking.call.object, 0) >> 32) % (LOCK_MARKS - 1);
}

static void renew_stamp(void)
{
    uint64_t innermost = 0;
    own->locks = 0;
    for (uint32_t i = 0; i < own->held_count; i++)
        own->locks |= UINT64_C(1) << (innermost = lock_mark(&own->held[i]));
    uint64_t since = epoch ?: self.record->born_at ?: 1;
    own_shortcut.stamp = (since < ARENA_EVENTS ? since : ARENA_EVENTS - 1) << OWNER_EPOCH_SHIFT |
                         (uint64_t)thread_index() << OWNER_THREAD_SHIFT |
                         innermost << OWNER_LOCK_SHIFT | OWNER_SOMEONE;
}

static bool has_counts(void)
{
    if (own || thread_self()->state == THREAD_GONE)
        return own;
    probe_count = process.arena->orders.probes % (ARENA_PROBES + 1);
    if (!(own = system_map_unforked(counts_bytes()))) {
        log_fact(FACT_PROBES_FULL);
        return false;
    }
    renew_stamp();
    return true;
}

void tracing_begin(void)
{
    if (!shortcut.cells && (process.orders & ORDER_TRACE) && !shadow_begin())
        log_fact(FACT_PROBES_FULL);
}

uint32_t tracing_synchronise(void)
{
    epoch = process.arena->state.events;
    if (own)
        renew_stamp();
    return epoch;
}

void tracing_open_window(void)
{
    uint32_t events = process.arena->state.events;
    if ((process.orders & ORDER_DETAIL) && shortcut.cells && events < ARENA_EVENTS / 2) {
        window_opened_at = events;
        shortcut.window += shortcut.window < UINT16_MAX;
    }
}

static bool take_sample(struct visit_count *count)
{
    if (count->window == shortcut.window)
        return false;
    uint32_t halvings = (process.arena->state.events - window_opened_at) / EVENTS_PER_HALVING;
    if (++count->sampled >= (halvings < 32 ? LARGEST_SAMPLE >> halvings : 0))
        *count = (struct visit_count){count->visits, shortcut.window, 0};
    return true;
}

bool tracing_samples(uint32_t ticket)
{
    return shortcut.cells && has_counts() &&
           own->sites[ticket & TICKET_INDEX].window != shortcut.window &&
           log_has_room(ARENA_BLOB_WORDS / 2);
}

static void log_under_locks(enum event_kind kind, struct event event,
                            const struct hand_overs *found)
{
    for (struct held_lock *lock = own->held; lock < own->held + own->held_count; lock++) {
        if (!lock->logged)
            log_event(EVENT_CALL, lock->taking);
        lock->logged = true;
    }
    log_event(kind, event);
    for (int i = 0; i < found->count; i++)
        log_event(EVENT_HAND_OVER, found->events[i]);
}

static void touch_ranges(const struct access *access, uint32_t visit, bool logged,
                         struct hand_overs *found)
{
    uint32_t index = access->ticket & TICKET_INDEX;
    for (int i = 2; i--;) { /* a copy reads before it writes */
        if (access->uses[i] != RANGE_READ && access->uses[i] != RANGE_WRITTEN)
            continue;
        uint32_t ticket = index | TICKET_ISSUED | (logged ? TICKET_LOGGED : 0) |
                          (access->uses[i] == RANGE_WRITTEN ? TICKET_WRITES : 0);
        shadow_touch(&(struct shadow_touch){access->addresses[i], access->size, ticket, visit,
                                            index, own->locks},
                     found);
    }
}

void tracing_note_access(const struct access *access, const ucontext_t *interrupted)
{
    if (!shortcut.cells || !has_counts())
        return;
    own_shortcut.counts = own->sites;
    uint32_t index = access->ticket & TICKET_INDEX;
    struct visit_count *count = &own->sites[index];
    uint32_t visit = ++count->visits;
    bool was_cold = !count->window, sampled = take_sample(count);
    if (was_cold && count->window && own->hot_count < probe_count)
        hot_probes()[own->hot_count++] = index;
    struct hand_overs found;
    found.wanted = false;
    found.count = 0;
    found.last_ticket = 0;
    touch_ranges(access, visit, sampled, &found);
    if (!sampled && !found.wanted)
        return;
    bool has_stack = interrupted && access->probe->needs_stack;
    log_under_locks(EVENT_ACCESS,
                    (struct event){.blob = has_stack ? log_stack_if_detailed(interrupted) : 0,
                                   .access = {.address = access->addresses[0],
                                              .source = access->addresses[1],
                                              .size = (uint32_t)access->size,
                                              .site = access->probe->site,
                                              .visit = visit}},
                    &found);
}

void tracing_note_intent(const struct access *access)
{
    if ((process.orders & ORDER_DETAIL) && shortcut.cells && has_counts())
        touch_ranges(access, own->sites[access->ticket & TICKET_INDEX].visits + 1, true,
                     &(struct hand_overs){0});
}

/* Neighbouring callers share a page of the table. NULL if it is full there. */
static struct call_count *count_of_call(enum call call, uintptr_t caller)
{
    for (uintptr_t place = caller / 16; place < caller / 16 + CALL_PLACES; place++) {
        struct call_count *entry = &call_counts()[place % CALL_COUNTS];
        if (!entry->call)
            *entry = (struct call_count){.caller = caller, .call = call};
        if (entry->caller == caller && entry->call == call)
            return entry;
    }
    log_fact(FACT_LOG_FULL);
    return NULL;
}

static void drop_lock(struct held_lock *lock)
{
    for (own->held_count--; lock < own->held + own->held_count; lock++)
        lock[0] = lock[1];
}

/* Returns whether the lock was logged. */
static bool release_lock(uintptr_t object)
{
    for (struct held_lock *lock = own->held + own->held_count; lock-- > own->held;) {
        if (lock->taking.call.object == object) {
            bool logged = lock->logged;
            drop_lock(lock);
            renew_stamp();
            return logged;
        }
    }
    return false;
}

static void take_lock(struct event taking, bool logged)
{
    if (own->held_count == MOST_HELD)
        drop_lock(own->held);
    own->held[own->held_count++] = (struct held_lock){taking, logged};
    renew_stamp();
}

static bool explains(enum call call)
{
    return call == CALL_FREE || call == CALL_SETENV || call == CALL_DLCLOSE || call == CALL_FORK ||
           call_is_on_file(call);
}

bool tracing_wants_call(enum call call)
{
    bool detailed = (process.orders & ORDER_DETAIL) && explains(call);
    bool watched = process.watched_calls >> call & 1;
    return !self.busy && ((watched && (process.orders & ORDER_TRACE)) ||
                          (detailed && (process.concurrent || call == CALL_DLCLOSE)));
}

static uint32_t log_stack_of_call(enum call call, uint32_t visit)
{
    /* The functions on this stack were entered before there were probes to tell of them. */
    if ((call == CALL_CREATE || call == CALL_FORK) && visit == 1)
        return log_stack(NULL);
    bool is_many = call == CALL_FREE || call_is_on_file(call);
    return explains(call) && (!is_many || log_has_room_for_blocks()) ? log_stack_if_detailed(NULL)
                                                                     : 0;
}

static bool samples_call(enum call call, uint32_t visit)
{
    uint32_t sample = call == CALL_MALLOC || call == CALL_FREE ? BLOCKS_SAMPLED : CALLS_SAMPLED;
    uint32_t halvings = process.orders & ORDER_DETAIL
                            ? 0
                            : process.arena->state.events / EVENTS_PER_HALVING_OF_CALLS;
    return visit == 1 || call == CALL_CREATE || call == CALL_JOIN ||
           (halvings < 32 && visit <= sample >> halvings);
}

void tracing_note_call(enum call call, uintptr_t caller, uintptr_t object, size_t size)
{
    struct call_count *entry =
        tracing_wants_call(call) && has_counts() ? count_of_call(call, caller) : NULL;
    if (!entry)
        return;
    struct visit_count *count = &entry->count;
    struct event event = {.call = {.object = object,
                                   .caller = caller,
                                   .size = size < UINT32_MAX ? (uint32_t)size : UINT32_MAX,
                                   .visit = ++count->visits,
                                   .kind = call}};
    bool sampled = samples_call(call, count->visits);
    entry->is_hot |= !sampled;
    own->has_hot_calls |= !sampled;
    sampled = sampled || (shortcut.window > 1 && take_sample(count));
    struct hand_overs found = {0};
    if (call == CALL_FREE && shortcut.cells)
        shadow_touch(&(struct shadow_touch){.address = object,
                                            .size = size < MOST_FORGOTTEN_BYTES
                                                        ? size
                                                        : MOST_FORGOTTEN_BYTES,
                                            .place = caller,
                                            .locks = own->locks},
                     &found);
    if (call == CALL_MALLOC && shortcut.cells)
        shadow_claim(object, size < MOST_CLAIMED_BYTES ? size : MOST_CLAIMED_BYTES);
    sampled |= found.wanted || (call == CALL_UNLOCK && release_lock(object));
    if (call == CALL_FREE && !sampled)
        log_fact(FACT_FREES_SAMPLED);
    if (sampled && (object || !call_is_on_file(call))) {
        if (process.orders & ORDER_DETAIL)
            signals_notice_unseen();
        event.blob = log_stack_of_call(call, count->visits);
        log_under_locks(EVENT_CALL, event, &found);
    }
    if (call_takes_lock(call))
        take_lock(event, sampled);
}

void tracing_log_totals(void)
{
    if (!own || !(process.orders & ORDER_TRACE))
        return;
    OWN_WORK;
    for (uint32_t i = 0; i < own->hot_count; i++) {
        uint32_t index = hot_probes()[i], visits = own->sites[index].visits;
        if (visits > 1)
            log_event(EVENT_TOTAL,
                      (struct event){
                          .total = {.site = process.arena->probes[index].site, .visits = visits}});
    }
    for (uint32_t i = 0; own->has_hot_calls && i < CALL_COUNTS; i++) {
        const struct call_count *entry = &call_counts()[i];
        if (entry->is_hot)
            log_event(EVENT_TOTAL, (struct event){.total = {.caller = entry->caller,
                                                            .visits = entry->count.visits,
                                                            .call = entry->call}});
    }
}

void tracing_after_fork(void)
{
    epoch = 0;
    if (own)
        renew_stamp();
}

void tracing_end_thread(void)
{
    struct counts *ended = own;
    tracing_log_totals();
    own_shortcut.counts = NULL;
    own = NULL;
    atomic_signal_fence(memory_order_seq_cst);
    if (ended)
        SYSTEM(munmap, ended, counts_bytes());
}
