/*
 * Finds where two threads touched one thing in an order that could have been the other way round.
 * Only creating and joining a thread count as fixing an order: a lock or a signal that happened to
 * order two accesses this time may not the next. A conflict is a place to aim, never a verdict.
 */
#include "harness/search/steps.h"

#include <math.h>

enum {
    GRANULE = 8,
    ACCESS_BYTES = 128, /* of a long copy */
    BLOCK_BYTES = 16384,
    RECORDS_PER_GRANULE = 16,
    CLOCKED_THREADS = 512,
    SWEEPING_VISITS = 3,

};

static const double PROBABLY_LOCKED = 0.1;
/* Two threads at one heap address may only have had the memory in turn; a global they do share. */
static const double GLOBAL_PROMISE = 2;

/* One thread's accesses to a granule from one site. */
struct record {
    int first, last; /* steps */
    int next;        /* record, or -1 */
    uint8_t bytes;
};

struct analysis {
    struct search *search;
    const struct log *log;
    const struct trial *trial; /* if more pauses could be built on its plan */
    const struct traced_step *steps;
    struct record *records;
    struct {
        uint64_t key;
        int value;
    } * granules;
    double promise_of_place; /* of the memory being touched */
    int threads;
    int *clocks; /* [a][b]: steps of thread b below this number come before all that a does next */
};

static int *clock_of(const struct analysis *analysis, int thread)
{
    return &analysis->clocks[(size_t)thread * analysis->threads];
}

static bool is_ordered(const struct analysis *analysis, int earlier, int thread)
{
    int other = analysis->steps[earlier].thread;
    return other == thread || (thread < analysis->threads && other < analysis->threads &&
                               earlier < clock_of(analysis, thread)[other]);
}

static void order(struct analysis *analysis, uint64_t from, uint64_t to, int step)
{
    if (from >= (uint64_t)analysis->threads || to >= (uint64_t)analysis->threads)
        return;
    int *source = clock_of(analysis, (int)from), *target = clock_of(analysis, (int)to);
    for (int i = 0; i < analysis->threads; i++)
        target[i] = source[i] > target[i] ? source[i] : target[i];
    target[from] = step + 1;
}

static struct side side_of(const struct analysis *analysis, const struct traced_step *step)
{
    return (struct side){analysis->log->threads[step->thread].name, step->begin, step->end};
}

/* The pauses that were in force in the meeting's phase may be what it takes to get there. */
static void offer_context(struct analysis *analysis, struct conflict *conflict,
                          const struct meeting *meeting)
{
    const struct trial *trial = analysis->trial;
    int first = 0, end = trial->aim_count ? 0 : (int)arrlen(trial->plan.pauses);
    for (const struct aim *aimed = trial->aims; aimed < trial->aims + trial->aim_count; aimed++) {
        if (aimed->phase == meeting->phase) {
            first = aimed->first;
            end = aimed->end;
        }
    }
    while (end > first &&
           trial->plan.pauses[end - 1].site == site_of_life(analysis->search, SITE_EXIT))
        end--;
    bool better = !conflict->context.pauses || end - first < arrlen(conflict->context.pauses) ||
                  (conflict->tries > 4 && random_chance(&analysis->search->random, 0.1));
    if (end == first || end - first > LONGEST_CONTEXT || !better)
        return;
    plan_release(&conflict->context);
    plan_append(&conflict->context, &trial->plan, first, end);
    conflict->meetings[MEETING_FIRST] = *meeting;
}

static uint64_t lateness(const struct meeting *meeting)
{
    return (uint64_t)meeting->sides[0].begin.visit + meeting->sides[1].begin.visit;
}

/* `site` and `other` tell this conflict from others; most often they are those of the steps. */
static struct conflict *note_as(struct analysis *analysis, int site, int other,
                                const struct traced_step *earlier, const struct traced_step *later,
                                double promise)
{
    struct search *search = analysis->search;
    struct conflict *conflict = conflict_between(search, site, other);
    if (!conflict)
        return NULL;
    struct meeting meeting = {{side_of(analysis, earlier), side_of(analysis, later)}, later->phase};
    if (!conflict->times_seen)
        conflict->meetings[MEETING_FIRST] = meeting;
    /* Most traces follow a loop only so far. But visits that depend on timing may never come again.
     */
    if (lateness(&meeting) >= lateness(&conflict->meetings[MEETING_LAST]) ||
        (conflict->misses > 2 && conflict->misses * 2 > conflict->tries))
        conflict->meetings[MEETING_LAST] = meeting;
    if (!random_below(&search->random, (uint64_t)++conflict->times_seen))
        conflict->meetings[MEETING_ANY] = meeting;
    conflict->promise = fmax(conflict->promise, promise);
    bool ordinary =
        search->sites[earlier->begin.site].ordinary && search->sites[later->begin.site].ordinary;
    if (ordinary)
        plan_release(&conflict->context);
    else if (analysis->trial)
        offer_context(analysis, conflict, &meeting);
    return conflict;
}

static struct conflict *note(struct analysis *analysis, const struct traced_step *earlier,
                             const struct traced_step *later, double promise)
{
    return note_as(analysis, earlier->section, later->section, earlier, later, promise);
}

/* Among many turns of one lock, the one that does something new deserves an aim of its own. */
static void note_locked(struct analysis *analysis, const struct traced_step *a,
                        const struct traced_step *a_lock, const struct traced_step *b,
                        const struct traced_step *b_lock, double promise)
{
    bool a_is_new = a->begin.visit == 1 && a_lock->begin.visit > 2;
    bool b_is_new = b->begin.visit == 1 && b_lock->begin.visit > 2;
    note_as(analysis, a_is_new ? a->begin.site : a_lock->section,
            b_is_new ? b->begin.site : b_lock->section, a_lock, b_lock, promise);
}

static double promise_of(const struct traced_step *a, const struct traced_step *b)
{
    if (a->touch == TOUCH_FREE || b->touch == TOUCH_FREE)
        return 1.5;
    if (a->touch == TOUCH_GUESS || b->touch == TOUCH_GUESS)
        return a->begin.site == b->begin.site ? 0.1 : 0.3;
    if (a->touch == TOUCH_LOCK && b->touch == TOUCH_LOCK)
        return a->lock_count || b->lock_count ? 1 : 0.3;
    return a->atomic && b->atomic ? 0.5 : 1;
}

static bool is_initialising(const struct analysis *analysis, const struct traced_step *step)
{
    for (int i = 0; i < step->lock_count; i++)
        if (analysis->steps[step->locks[i]].guards_once)
            return true;
    return false;
}

/* Accesses under one lock cannot meet, but the stretches that hold them can change places. */
static void note_access(struct analysis *analysis, const struct traced_step *a,
                        const struct traced_step *b)
{
    const struct log_thread *threads = analysis->log->threads;
    double promise = promise_of(a, b) * analysis->promise_of_place;
    if (threads[a->thread].pid != threads[b->thread].pid) {
        /* Processes share descriptors and files, and memory only if they ask to. */
        if (a->touch == TOUCH_FREE || b->touch == TOUCH_FREE)
            return;
        promise /= 8;
    }
    if (is_initialising(analysis, a))
        promise *= PROBABLY_LOCKED;
    for (int i = 0; i < a->lock_count; i++) {
        for (int j = 0; j < b->lock_count; j++) {
            const struct traced_step *left = &analysis->steps[a->locks[i]];
            const struct traced_step *right = &analysis->steps[b->locks[j]];
            if (left->address != right->address || (left->shared_lock && right->shared_lock))
                continue;
            if (left->touch == TOUCH_LOCK) {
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

static bool only_reads(const struct traced_step *step)
{
    return step->touch == TOUCH_READ || step->shared_lock;
}

static void touch_granule(struct analysis *analysis, int index, uint64_t granule, uint8_t bytes)
{
    const struct traced_step *step = &analysis->steps[index];
    long slot = hmgeti(analysis->granules, granule);
    int head = slot < 0 ? -1 : analysis->granules[slot].value, count = 0, alike = 0;
    struct record *own = NULL, *oldest = NULL;
    for (int at = head; at >= 0 && analysis->records; at = analysis->records[at].next, count++) {
        struct record *record = &analysis->records[at];
        const struct traced_step *other = &analysis->steps[record->last];
        alike += other->begin.site == step->begin.site;
        if (other->begin.site == step->begin.site && other->thread == step->thread)
            own = record;
        if (!oldest || record->last < oldest->last)
            oldest = record;
        if (!(record->bytes & bytes) || (only_reads(step) && only_reads(other)) ||
            is_ordered(analysis, record->last, step->thread))
            continue;
        if (record->first != record->last && !is_ordered(analysis, record->first, step->thread))
            note_access(analysis, &analysis->steps[record->first], step);
        note_access(analysis, other, step);
    }
    if (own) {
        own->last = index;
        own->bytes |= bytes;
    } else if (alike >= 2 || step->touch == TOUCH_FREE) {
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
    const struct traced_step *step = &analysis->steps[index];
    const struct site *site = &analysis->search->program->sites[step->begin.site];
    bool global = site->kind == SITE_INSTRUCTION && site->instruction.base == REGISTER_NEXT_PC;
    analysis->promise_of_place = global ? GLOBAL_PROMISE : 1;
    bool block = step->touch == TOUCH_FREE || step->touch == TOUCH_ALLOCATE;
    uint64_t left = (uint64_t)fmin(step->size, block ? BLOCK_BYTES : ACCESS_BYTES);
    for (uint64_t at = step->address, taken; left; at += taken, left -= taken) {
        taken = left < GRANULE - at % GRANULE ? left : GRANULE - at % GRANULE;
        uint64_t granule = at / GRANULE;
        if (step->touch != TOUCH_ALLOCATE)
            touch_granule(analysis, index, granule, (uint8_t)(((1u << taken) - 1) << at % GRANULE));
        /* At either end of a block's life, since a hot call is not always logged. */
        if (block && analysis->granules)
            (void)hmdel(analysis->granules, granule);
    }
}

/* Fork, exit and dlclose can strike any other thread anywhere, before or after it got there now. */
static void sweep(struct analysis *analysis, int index)
{
    const struct traced_step *step = &analysis->steps[index];
    const struct log_thread *threads = analysis->log->threads;
    const struct site *sites = analysis->search->program->sites;
    for (int i = 0; step->begin.visit <= SWEEPING_VISITS && i < arrlen(analysis->steps); i++) {
        const struct traced_step *other = &analysis->steps[i];
        if (threads[other->thread].pid != threads[step->thread].pid ||
            is_ordered(analysis, i, step->thread))
            continue;
        bool at_call = sites[other->begin.site].kind != SITE_INSTRUCTION;
        struct conflict *conflict = note(analysis, step, other, at_call ? 0.8 : 0.4);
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

void analysis_learn(struct search *search, const struct outcome *outcome)
{
    const struct log *log = &outcome->log;
    const struct plan *plan = &outcome->trial.plan;
    struct traced_step *steps = steps_read(search, log);
    struct analysis analysis = {.search = search, .log = log, .steps = steps};
    if (only_orders_starts(search->program, plan)) {
        EACH (step, steps)
            search->sites[step->begin.site].ordinary = true;
    } else if (outcome->trial.strategy && !plan_is_shuffle(plan)) {
        analysis.trial = &outcome->trial;
    }
    analysis.threads = (int)fmin((double)arrlen(log->threads), CLOCKED_THREADS);
    analysis.clocks = allocate(sizeof(int) * analysis.threads * analysis.threads);
    int sweeps = 0;
    for (int i = 0; i < arrlen(steps); i++) {
        const struct traced_step *step = &steps[i];
        const struct log_thread *thread = &log->threads[step->thread];
        if (thread->forked && step->begin.site == site_of_life(search, SITE_THREAD_START))
            order(&analysis, thread->parent, step->thread, i);
        if (step->touch == TOUCH_CREATE)
            order(&analysis, step->thread, step->address, i);
        else if (step->touch == TOUCH_JOIN)
            order(&analysis, step->address, step->thread, i);
        else if (step->touch == TOUCH_EVERYTHING && sweeps++ < 4 * SWEEPING_VISITS)
            sweep(&analysis, i);
        else if (step->touch != TOUCH_NOTHING && step->touch != TOUCH_EVERYTHING)
            touch_range(&analysis, i);
    }
    free(analysis.clocks);
    arrfree(analysis.records);
    hmfree(analysis.granules);
    arrfree(steps);
}
