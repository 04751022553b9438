/*
 * Finds where two threads touched one thing in an order that could have been the other way round.
 * A conflict is a place to aim, never a verdict.
 */
#include "harness/search/knowledge.h"

#include "harness/trace/library.h"

#include <math.h>
#include <string.h>

enum {
    GRANULE = 8,
    ACCESS_BYTES = 128, /* of a long copy */
    BLOCK_BYTES = 16384,
    RECORDS_PER_GRANULE = 16,
    MOST_THREAD_NAMES = 4096,
    SWEEPING_VISITS = 3,
};

static const double PROBABLY_LOCKED = 0.1, PERHAPS_SHARED = 0.125;
/* What a lock guards is less often wrong than what none does. */
static const double LOCKED_PROMISE = 0.5;
/* Two threads at one heap address may only have had the memory in turn; a global they do share. */
static const double GLOBAL_PROMISE = 2;
/* Likewise, memory that one thread has left to the next seldom meets the first visits of both. */
static const double FIRST_VISITS_PROMISE = 2;

/* One thread's accesses to a granule from one site. */
struct record {
    int first, last; /* touches */
    int next;        /* record, or -1 */
    uint8_t bytes;
};

struct analysis {
    struct search *search;
    const struct log *log;
    const struct trial *trial; /* if more pauses could be built on its plan */
    struct trace trace;
    struct record *records;
    struct {
        uint64_t key;
        int value;
    } * granules;
};

static struct side side_of(const struct analysis *analysis, const struct touch *touch,
                           uint32_t later)
{
    struct side side = {analysis->log->threads[touch->thread].name, touch->begin, touch->end,
                        touch->size >= SHORTEST_TORN_COPY && library_find(touch->callee)->is_copy};
    side.begin.visit += later;
    side.end.visit += later;
    return side;
}

/* The pauses that were in force in the meeting's phase may be what it takes to get there. */
static void offer_context(struct analysis *analysis, struct conflict *conflict,
                          const struct meeting *meeting)
{
    const struct trial *trial = analysis->trial;
    int first = 0, end = trial->aim_count ? 0 : (int)arrlen(trial->plan.pauses);
    const struct aim *aims = proposal_of(analysis->search, trial)->aims;
    for (const struct aim *aimed = aims; aimed < aims + trial->aim_count; aimed++) {
        if (aimed->phase == meeting->phase) {
            first = aimed->first;
            end = aimed->end;
        }
    }
    while (end > first && trial->plan.pauses[end - 1].site ==
                              program_site_of_life(analysis->search->program, SITE_EXIT))
        end--;
    bool better = !conflict->context.pauses || end - first < arrlen(conflict->context.pauses) ||
                  (conflict->tries > 4 && random_chance(&analysis->search->random, 0.1));
    if (end == first || end - first > LONGEST_CONTEXT || !better)
        return;
    plan_release(&conflict->context);
    plan_append(&conflict->context, &trial->plan, first, end);
    conflict->meetings[MEETING_FIRST] = *meeting;
}

static bool is_nowhere(const struct search *search, int site)
{
    return search->program->sites[site].kind == SITE_NOWHERE;
}

static uint64_t lateness(const struct meeting *meeting)
{
    return (uint64_t)meeting->sides[0].begin.visit + meeting->sides[1].begin.visit;
}

/* `site` and `other` tell this conflict from others; most often they are those of the touches. */
static struct conflict *note_as(struct analysis *analysis, int site, int other,
                                const struct touch *earlier, const struct touch *later,
                                double promise)
{
    struct search *search = analysis->search;
    bool can_pause =
        !is_nowhere(search, earlier->begin.site) && !is_nowhere(search, later->begin.site);
    struct conflict *conflict = can_pause ? conflict_between(search, site, other) : NULL;
    if (!conflict)
        return NULL;
    struct meeting meeting = {{side_of(analysis, earlier, 0), side_of(analysis, later, 0)},
                              later->phase};
    if (!conflict->times_seen)
        conflict->meetings[MEETING_FIRST] = meeting;
    /* The last visit that was logged stands for the last of all. */
    struct meeting last = {{side_of(analysis, earlier, earlier->later_visits),
                            side_of(analysis, later, later->later_visits)},
                           later->phase};
    /* Visits that depend on timing may never come again. */
    bool is_stale = conflict->seen_at != search->completed && conflict->misses > 2 &&
                    conflict->misses * 2 > conflict->tries;
    if (is_stale || lateness(&last) >= lateness(&conflict->meetings[MEETING_LAST]))
        conflict->meetings[MEETING_LAST] = last;
    conflict->seen_at = search->completed;
    if (!random_below(&search->random, (uint64_t)++conflict->times_seen))
        conflict->meetings[MEETING_ANY] = meeting;
    bool is_cold = earlier->begin.visit == 1 && later->begin.visit == 1;
    conflict->promise = fmax(conflict->promise, promise * (is_cold ? FIRST_VISITS_PROMISE : 1));
    bool ordinary =
        search->sites[earlier->begin.site].ordinary && search->sites[later->begin.site].ordinary;
    if (ordinary)
        plan_release(&conflict->context);
    else if (analysis->trial)
        offer_context(analysis, conflict, &meeting);
    return conflict;
}

static struct conflict *note(struct analysis *analysis, const struct touch *earlier,
                             const struct touch *later, double promise)
{
    return note_as(analysis, earlier->section, later->section, earlier, later, promise);
}

/* Among many turns of one lock, the one that does something new deserves an aim of its own. */
static void note_locked(struct analysis *analysis, const struct touch *a,
                        const struct touch *a_lock, const struct touch *b,
                        const struct touch *b_lock, double promise)
{
    bool a_is_new = a->begin.visit == 1 && a_lock->begin.visit > 2;
    bool b_is_new = b->begin.visit == 1 && b_lock->begin.visit > 2;
    note_as(analysis, a_is_new ? a->begin.site : a_lock->section,
            b_is_new ? b->begin.site : b_lock->section, a_lock, b_lock, promise * LOCKED_PROMISE);
}

static bool is_vague(const struct touch *touch)
{
    return touch->effect == TOUCH_GUESS || touch->effect == TOUCH_USE;
}

static bool frees_memory(const struct touch *touch)
{
    return touch->effect == TOUCH_FREE && touch->space == SPACE_MEMORY;
}

static double promise_of(const struct touch *a, const struct touch *b)
{
    if (frees_memory(a) || frees_memory(b))
        return 1.5;
    if (is_vague(a) || is_vague(b))
        return a->begin.site == b->begin.site ? 0.1 : 0.3;
    if (a->effect == TOUCH_LOCK && b->effect == TOUCH_LOCK)
        return a->lock_count || b->lock_count ? 1 : 0.3;
    return a->atomic && b->atomic ? 0.5 : 1;
}

static double promise_of_place(const struct analysis *analysis, const struct touch *touch)
{
    const struct site *site = &analysis->search->program->sites[touch->begin.site];
    bool global = site->kind == SITE_INSTRUCTION && site->instruction.base == REGISTER_NEXT_PC;
    return global || space_is_common(touch->space) ? GLOBAL_PROMISE : 1;
}

static bool is_initialising(const struct analysis *analysis, const struct touch *touch)
{
    for (int i = 0; i < touch->lock_count; i++)
        if (analysis->trace.touches[touch->locks[i]].guards_once)
            return true;
    return false;
}

/* Accesses under one lock cannot meet, but the stretches that hold them can change places. */
static void note_access(struct analysis *analysis, const struct touch *a, const struct touch *b)
{
    const struct log_thread *threads = analysis->log->threads;
    double promise = promise_of(a, b) * promise_of_place(analysis, b);
    if (threads[a->thread].pid != threads[b->thread].pid && !space_is_common(a->space)) {
        /* A forked child shares open files, and a named semaphore is mapped out of our sight. */
        bool are_locks = a->effect == TOUCH_LOCK && b->effect == TOUCH_LOCK;
        if (a->space == SPACE_HIDDEN || (a->space == SPACE_MEMORY && !are_locks))
            return;
        promise *= PERHAPS_SHARED;
    }
    if (is_initialising(analysis, a))
        promise *= PROBABLY_LOCKED;
    for (int i = 0; i < a->lock_count; i++) {
        for (int j = 0; j < b->lock_count; j++) {
            const struct touch *left = &analysis->trace.touches[a->locks[i]];
            const struct touch *right = &analysis->trace.touches[b->locks[j]];
            if (left->address != right->address || (left->shared_lock && right->shared_lock))
                continue;
            if (left->effect == TOUCH_LOCK) {
                note_locked(analysis, a, left, b, right, promise);
                return;
            }
            /* If it was no lock after all, the two can still meet. */
            if (left->inline_lock && right->inline_lock) {
                note_locked(analysis, a, left, b, right, promise);
                note(analysis, a, b, promise * PROBABLY_LOCKED);
                return;
            }
        }
    }
    note(analysis, a, b, promise);
}

static bool only_reads(const struct touch *touch)
{
    return touch->effect == TOUCH_READ || touch->shared_lock;
}

static void touch_granule(struct analysis *analysis, int index, uint64_t granule, uint8_t bytes)
{
    const struct touch *touch = &analysis->trace.touches[index];
    long slot = hmgeti(analysis->granules, granule);
    int head = slot < 0 ? -1 : analysis->granules[slot].value, count = 0, alike = 0;
    struct record *own = NULL, *oldest = NULL;
    for (int at = head; at >= 0 && analysis->records; at = analysis->records[at].next, count++) {
        struct record *record = &analysis->records[at];
        const struct touch *other = &analysis->trace.touches[record->last];
        alike += other->begin.site == touch->begin.site;
        if (other->begin.site == touch->begin.site && other->thread == touch->thread)
            own = record;
        if (!oldest || record->last < oldest->last)
            oldest = record;
        if (!(record->bytes & bytes) || (only_reads(touch) && only_reads(other)) ||
            trace_orders(&analysis->trace, other, touch))
            continue;
        const struct touch *first = &analysis->trace.touches[record->first];
        if (first != other && !trace_orders(&analysis->trace, first, touch))
            note_access(analysis, first, touch);
        note_access(analysis, other, touch);
    }
    if (own) {
        own->last = index;
        own->bytes |= bytes;
    } else if (alike >= 2 || frees_memory(touch)) {
        return; /* two threads stand for all that are alike */
    } else if (count >= RECORDS_PER_GRANULE) {
        *oldest = (struct record){index, index, oldest->next, bytes};
    } else {
        hmput(analysis->granules, granule, (int)arrlen(analysis->records));
        arrput(analysis->records, ((struct record){index, index, head, bytes}));
    }
}

static void touch_range(struct analysis *analysis, int index)
{
    const struct touch *touch = &analysis->trace.touches[index];
    bool block = frees_memory(touch) || touch->effect == TOUCH_ALLOCATE;
    uint64_t left = (uint64_t)fmin((double)touch->size, block ? BLOCK_BYTES : ACCESS_BYTES);
    bool is_memory = touch->space == SPACE_MEMORY || touch->space == SPACE_SHARED;
    for (uint64_t at = touch->address * (is_memory ? 1 : GRANULE), taken; left;
         at += taken, left -= taken) {
        taken = left < GRANULE - at % GRANULE ? left : GRANULE - at % GRANULE;
        uint64_t granule = at / GRANULE | (uint64_t)touch->space << 61;
        if (touch->effect != TOUCH_ALLOCATE)
            touch_granule(analysis, index, granule, (uint8_t)(((1u << taken) - 1) << at % GRANULE));
        /* At either end of a block's life, since a hot call is not always logged. */
        if (block && analysis->granules)
            (void)hmdel(analysis->granules, granule);
    }
}

/* Fork, exit and dlclose can strike any other thread anywhere, before or after it got there now. */
static void sweep(struct analysis *analysis, int index)
{
    const struct touch *touch = &analysis->trace.touches[index];
    const struct log_thread *threads = analysis->log->threads;
    const struct site *sites = analysis->search->program->sites;
    for (int i = 0; touch->begin.visit <= SWEEPING_VISITS && i < arrlen(analysis->trace.touches);
         i++) {
        const struct touch *other = &analysis->trace.touches[i];
        if (threads[other->thread].pid != threads[touch->thread].pid ||
            other->sighting != SEEN_DONE || trace_orders(&analysis->trace, other, touch))
            continue;
        bool at_call = sites[other->begin.site].kind != SITE_INSTRUCTION;
        struct conflict *conflict = note(analysis, touch, other, at_call ? 0.8 : 0.4);
        if (conflict)
            conflict->one_way = true;
    }
}

static bool only_orders_starts(const struct program *program, const struct plan *plan)
{
    EACH (pause, plan->pauses)
        if (pause->site != NO_SITE && program->sites[pause->site].module != NO_MODULE)
            return false;
    return true;
}

static void note_thread(struct search *search, const struct thread_name *name)
{
    EACH (known, search->threads)
        if (memcmp(known, name, sizeof *name) == 0)
            return;
    if (arrlen(search->threads) < MOST_THREAD_NAMES)
        arrput(search->threads, *name);
    else
        search->table_was_full = true;
}

static void note_visits(struct analysis *analysis, bool ordinary)
{
    struct search *search = analysis->search;
    EACH (touch, analysis->trace.touches) {
        const struct thread_name *name = &analysis->log->threads[touch->thread].name;
        bool repeats = touch != analysis->trace.touches && touch[-1].event == touch->event;
        if (touch->sighting == SEEN_PENDING || repeats || is_nowhere(search, touch->begin.site))
            continue;
        site_note_visit(search, touch->begin.site, name, touch->begin.visit);
        if (touch->later_visits)
            site_note_visit(search, touch->begin.site, name,
                            touch->begin.visit + touch->later_visits);
        search->sites[touch->begin.site].ordinary |= ordinary;
        if (search->program->sites[touch->begin.site].kind == SITE_THREAD_START)
            note_thread(search, name);
    }
}

/* Nothing is known of the locks of a touch that was not logged, but that the two shared none. */
static void note_hand_over(struct analysis *analysis, const struct touch *giver)
{
    const struct touch *taker = &analysis->trace.touches[giver->taker];
    if (!trace_orders(&analysis->trace, giver, taker))
        note(analysis, giver, taker, promise_of(giver, taker) * promise_of_place(analysis, taker));
}

void analysis_learn(struct search *search, const struct outcome *outcome)
{
    const struct plan *plan = &outcome->trial.plan;
    struct analysis analysis = {.search = search,
                                .log = &outcome->log,
                                .trace = trace_read(search->program, &outcome->log)};
    bool ordinary = only_orders_starts(search->program, plan);
    if (!ordinary && proposal_of(search, &outcome->trial) && !plan_is_shuffle(plan))
        analysis.trial = &outcome->trial;
    if (analysis.trace.phases > search->phases)
        search->phases = analysis.trace.phases;
    note_visits(&analysis, ordinary);
    int sweeps = 0;
    for (int i = 0; i < arrlen(analysis.trace.touches); i++) {
        const struct touch *touch = &analysis.trace.touches[i];
        if (touch->sighting == SEEN_PENDING || touch->effect == TOUCH_NOTHING ||
            touch->effect == TOUCH_UNLOCK)
            continue;
        if (touch->sighting == SEEN_RECALLED)
            note_hand_over(&analysis, touch);
        else if (touch->effect != TOUCH_EVERYTHING)
            touch_range(&analysis, i);
        else if (sweeps++ < 4 * SWEEPING_VISITS)
            sweep(&analysis, i);
    }
    arrfree(analysis.records);
    hmfree(analysis.granules);
    trace_release(&analysis.trace);
}
