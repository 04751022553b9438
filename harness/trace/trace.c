#include "harness/trace/trace.h"

#include "harness/common/memory.h"
#include "harness/trace/clocks.h"
#include "harness/trace/library.h"

enum { WORD = 8, SMALL_NUMBERS = 4096, UNSIZED_BLOCK = 64 };
enum { LOCK_BYTES = 4, MOST_LOCKS_HELD = 16, MOST_SHARINGS = 256 };

struct reading_thread {
    int *locks;       /* the touches that took those held */
    int latest;       /* the first touch of its latest access or call, or -1 */
    bool latest_open; /* that was a call, which ends wherever the thread is seen next */
};

struct reader {
    struct program *program;
    const struct log *log;
    struct trace trace;
    int clock; /* of the event being read */
    struct reading_thread *threads;
    bool main_has_joined;
    const struct event **sharings;
    struct {
        uint64_t key;
        int value;
    } * call_sites, *last_touches; /* the second by site and thread */
    struct guard {
        uint64_t key;
    } * guards; /* of local statics, which the C++ runtime gets right */
};

static const struct site *instruction_site(const struct reader *reader, int site)
{
    const struct site *sites = reader->program->sites;
    return site >= 0 && site < arrlen(sites) && sites[site].kind == SITE_INSTRUCTION ? &sites[site]
                                                                                     : NULL;
}

static uint64_t visitor_key(int site, int thread)
{
    return (uint64_t)site << 16 | (uint64_t)thread;
}

static struct touch touch_at(const struct reader *reader, const struct event *event, int site,
                             uint32_t visit)
{
    return (struct touch){.event = event,
                          .begin = {site, visit ?: 1, false},
                          .end = {site, visit ?: 1, true},
                          .size = 1,
                          .thread = event->thread,
                          .phase = reader->trace.phases - 1,
                          .time = (uint32_t)(event - reader->log->events),
                          .clock = reader->clock,
                          .section = site};
}

/* The same, for what the thread is seen to do. */
static struct touch visit(struct reader *reader, const struct event *event, int site,
                          uint32_t number)
{
    struct touch touch = touch_at(reader, event, site, number), *touches = reader->trace.touches;
    struct reading_thread *thread = &reader->threads[event->thread];
    for (long i = thread->latest; thread->latest_open && i < arrlen(touches) &&
                                  touches[i].event == touches[thread->latest].event;
         i++)
        touches[i].end = touch.begin;
    thread->latest = (int)arrlen(touches);
    thread->latest_open = false;
    long held = arrlen(thread->locks);
    for (long i = held > TOUCH_LOCKS ? held - TOUCH_LOCKS : 0; i < held; i++)
        touch.locks[touch.lock_count++] = thread->locks[i];
    /* Unoptimised C++ takes every lock at one site, so the user's code under it says which. */
    struct touch *lock = held ? &touches[arrlast(thread->locks)] : NULL;
    if (lock && program_site_is_system(reader->program, lock->section) &&
        !program_site_is_system(reader->program, site))
        lock->section = site;
    return touch;
}

/* A forked child has its parent's mappings, and so does the list here: they share an image. */
static struct touch at_address(const struct reader *reader, struct touch touch, uint64_t address)
{
    const struct log_thread *threads = reader->log->threads;
    touch.space = SPACE_MEMORY;
    touch.address = address;
    EACH (event, reader->sharings) {
        if (address - (*event)->sharing.start < (*event)->sharing.size &&
            threads[(*event)->thread].image == threads[touch.thread].image) {
            touch.space = SPACE_SHARED;
            touch.address = (*event)->sharing.identity + (address - (*event)->sharing.start);
        }
    }
    return touch;
}

static struct touch on_object(struct touch touch, enum space space, uint64_t object)
{
    touch.space = space;
    touch.address = object;
    touch.size = 1;
    return touch;
}

static struct touch on_state(struct touch touch, enum space space, const char *name)
{
    return on_object(touch, space, hash_text(name));
}

static void add(struct reader *reader, struct touch touch, enum effect effect)
{
    touch.effect = effect;
    arrput(reader->trace.touches, touch);
    /* The second touch of a copy belongs to the same visit as the first. */
    uint64_t key = visitor_key(touch.begin.site, touch.thread);
    long known = hmgeti(reader->last_touches, key);
    if (touch.sighting != SEEN_PENDING &&
        (known < 0 ||
         reader->trace.touches[reader->last_touches[known].value].begin.visit < touch.begin.visit))
        hmput(reader->last_touches, key, (int)arrlen(reader->trace.touches) - 1);
}

/* Returns the touch that took it, or NULL if it is not held. */
static struct touch *release_lock(struct reader *reader, const struct touch *unlock)
{
    int *held = reader->threads[unlock->thread].locks;
    for (long i = arrlen(held); i--;) {
        struct touch *lock = &reader->trace.touches[held[i]];
        if (lock->address == unlock->address) {
            lock->end = unlock->end;
            arrdel(held, i);
            return lock;
        }
    }
    return NULL;
}

/* For the touch that is added next. */
static void take_lock(struct reader *reader, int thread)
{
    if (arrlen(reader->threads[thread].locks) == MOST_LOCKS_HELD)
        arrdel(reader->threads[thread].locks, 0);
    arrput(reader->threads[thread].locks, (int)arrlen(reader->trace.touches));
}

/* Rust, CPython and every spin lock take their locks without a call: a guess is all we have. */
static void guess_at_lock(struct reader *reader, const struct touch *touch, bool exchanges)
{
    struct touch *lock = release_lock(reader, touch);
    if (lock)
        lock->inline_lock = touch_changes(lock);
    else if (exchanges)
        take_lock(reader, touch->thread);
}

static void read_named_call(struct reader *reader, const struct site *site, struct touch touch)
{
    const struct event *event = touch.event;
    touch.callee = program_callee(reader->program, site);
    const struct library_call *call = library_find(touch.callee);
    touch.size = call->first == TOUCH_GUESS ? WORD : event->access.size;
    struct touch first = at_address(reader, touch, event->access.address);
    struct touch *guard = call->once == ONCE_ENDS ? release_lock(reader, &first) : NULL;
    if (guard)
        guard->guards_once = true;
    if (call->once == ONCE_BEGINS) {
        take_lock(reader, touch.thread);
        hmputs(reader->guards, (struct guard){first.address});
    }
    if (call->state)
        first = on_state(touch, call->space, call->state);
    else if (call->space == SPACE_DESCRIPTORS || event->access.address < SMALL_NUMBERS)
        first = on_object(touch, SPACE_DESCRIPTORS, (uint32_t)event->access.address);
    add(reader, first, call->first == TOUCH_LOCK || !first.size ? TOUCH_NOTHING : call->first);
    if (call->second && touch.size)
        add(reader, at_address(reader, touch, event->access.source), call->second);
}

static struct touch of_instruction(const struct reader *reader, struct touch touch,
                                   const struct instruction *code, uint64_t address)
{
    touch.size = code->size ?: 1;
    touch.atomic = code->flags & INSTRUCTION_ATOMIC;
    touch.effect = !(code->flags & INSTRUCTION_WRITES) ? TOUCH_READ
                   : code->flags & INSTRUCTION_READS   ? TOUCH_UPDATE
                                                       : TOUCH_WRITE;
    if (code->flags & (INSTRUCTION_CALLS | INSTRUCTION_JUMPS))
        touch.end.site = NO_SITE;
    return at_address(reader, touch, address);
}

static void read_access(struct reader *reader, const struct event *event)
{
    const struct site *site = instruction_site(reader, event->access.site);
    if (!site)
        return;
    const struct instruction *code = &site->instruction;
    struct touch touch =
        of_instruction(reader, visit(reader, event, event->access.site, event->access.visit), code,
                       event->access.address);
    reader->threads[event->thread].latest_open = touch.end.site == NO_SITE;
    if (code->flags & INSTRUCTION_NAMED) {
        read_named_call(reader, site, touch);
        return;
    }
    if (code->flags & INSTRUCTION_REPEATS)
        touch.size = event->access.size;
    bool is_guard = reader->guards && hmgeti(reader->guards, touch.address) >= 0;
    if (!is_guard && touch_changes(&touch) && touch.size <= LOCK_BYTES)
        guess_at_lock(reader, &touch, code->flags & INSTRUCTION_EXCHANGES);
    add(reader, touch, is_guard ? TOUCH_NOTHING : touch.effect);
}

static void read_pause(struct reader *reader, const struct event *event)
{
    const struct site *site = instruction_site(reader, event->pause.site);
    const char *callee = site ? program_callee(reader->program, site) : NULL;
    bool copies = event->pause.size && library_find(callee)->is_copy;
    if (!site || !(event->pause.address || copies))
        return;
    struct touch touch =
        of_instruction(reader, touch_at(reader, event, event->pause.site, event->pause.visit),
                       &site->instruction, copies ? event->pause.argument : event->pause.address);
    touch.sighting = SEEN_PENDING;
    touch.callee = callee;
    touch.size = copies ? event->pause.size : touch.size;
    add(reader, touch, copies ? TOUCH_WRITE : touch.effect);
}

static void read_hand_over(struct reader *reader, const struct event *event)
{
    const struct site *site = instruction_site(reader, event->hand_over.site);
    int taker = reader->threads[event->thread].latest;
    if (!site || taker < 0 || event->hand_over.thread >= arrlen(reader->log->threads))
        return;
    struct touch touch = of_instruction(
        reader, touch_at(reader, event, event->hand_over.site, event->hand_over.visit),
        &site->instruction, event->hand_over.address);
    touch.sighting = SEEN_RECALLED;
    touch.taker = taker;
    touch.thread = event->hand_over.thread;
    touch.time = event->hand_over.epoch;
    touch.clock = 0;
    /* A copy has two touches, and the second is its source. */
    const struct touch *source = &reader->trace.touches[taker + 1];
    if (taker + 1 < arrlen(reader->trace.touches) && source->event == source[-1].event &&
        touches_overlap(source, &touch))
        touch.taker++;
    add(reader, touch, event->hand_over.wrote ? TOUCH_WRITE : TOUCH_READ);
}

static int call_site(struct reader *reader, const struct event *event, uint64_t caller,
                     uint8_t call)
{
    if (!call || call >= CALL_KINDS)
        return NO_SITE;
    uint64_t key = hash_mix(caller, reader->log->threads[event->thread].image << 8 | call);
    long known = hmgeti(reader->call_sites, key);
    if (known >= 0)
        return reader->call_sites[known].value;
    struct place place = log_place(reader->log, event, caller);
    struct site site = {SITE_CALL, place.module, {.offset = (uint32_t)place.offset}, .call = call};
    int index = place.module == NO_MODULE ? program_site_of_life(reader->program, SITE_NOWHERE)
                                          : program_site(reader->program, site);
    hmput(reader->call_sites, key, index);
    return index;
}

static void follow_phases(struct reader *reader, const struct event *event)
{
    enum call call = event->call.kind;
    if ((call != CALL_CREATE && call != CALL_JOIN) ||
        !string_equal(reader->log->threads[event->thread].name.text, "0"))
        return;
    reader->trace.phases += call == CALL_CREATE && reader->main_has_joined;
    reader->main_has_joined = call == CALL_JOIN;
}

static void read_call(struct reader *reader, const struct event *event)
{
    static const struct {
        enum effect effect;
        enum space space;
    } calls[CALL_KINDS] = {
        [CALL_LOCK] = {TOUCH_LOCK, SPACE_MEMORY},
        [CALL_READ_LOCK] = {TOUCH_LOCK, SPACE_MEMORY},
        [CALL_WRITE_LOCK] = {TOUCH_LOCK, SPACE_MEMORY},
        [CALL_UNLOCK] = {TOUCH_UNLOCK, SPACE_MEMORY},
        [CALL_WAIT] = {TOUCH_LOCK, SPACE_MEMORY},
        [CALL_SIGNAL] = {TOUCH_LOCK, SPACE_MEMORY},
        [CALL_SEMAPHORE_WAIT] = {TOUCH_LOCK, SPACE_MEMORY},
        [CALL_SEMAPHORE_POST] = {TOUCH_LOCK, SPACE_MEMORY},
        [CALL_FUTEX_WAIT] = {TOUCH_READ, SPACE_MEMORY},
        [CALL_FUTEX_WAKE] = {TOUCH_LOCK, SPACE_MEMORY},
        [CALL_MALLOC] = {TOUCH_ALLOCATE, SPACE_MEMORY},
        [CALL_FREE] = {TOUCH_FREE, SPACE_MEMORY},
        [CALL_GETENV] = {TOUCH_READ, SPACE_MEMORY},
        [CALL_SETENV] = {TOUCH_WRITE, SPACE_MEMORY},
        [CALL_FORK] = {TOUCH_EVERYTHING, SPACE_MEMORY},
        [CALL_DLCLOSE] = {TOUCH_EVERYTHING, SPACE_MEMORY},
        [CALL_SIGACTION] = {TOUCH_EVERYTHING, SPACE_MEMORY},
        [CALL_CLOSE] = {TOUCH_FREE, SPACE_DESCRIPTORS},
        [CALL_FILE_READ] = {TOUCH_READ, SPACE_FILES},
        [CALL_FILE_WRITE] = {TOUCH_WRITE, SPACE_FILES},
        [CALL_FILE_LOCK] = {TOUCH_UPDATE, SPACE_FILE_LOCKS},
    };
    enum call call = event->call.kind;
    int site = call_site(reader, event, event->call.caller, event->call.kind);
    if (site == NO_SITE)
        return;
    follow_phases(reader, event);
    struct touch touch = visit(reader, event, site, event->call.visit);
    touch = calls[call].space ? on_object(touch, calls[call].space, event->call.object)
                              : at_address(reader, touch, event->call.object);
    if (call == CALL_MALLOC || call == CALL_FREE)
        touch.size = event->call.size ?: UNSIZED_BLOCK;
    touch.shared_lock = call == CALL_READ_LOCK;
    if (call_takes_lock(call))
        take_lock(reader, touch.thread);
    if (call == CALL_UNLOCK)
        release_lock(reader, &touch);
    add(reader, touch, calls[call].effect);
    if (call == CALL_CLOSE) /* the number may go to another thread's next open */
        add(reader, on_state(touch, SPACE_GUARDED, library_find("open")->state), TOUCH_GUESS);
}

static void read_point(struct reader *reader, const struct event *event)
{
    enum site_kind kind = event->point.kind;
    if (!event->point.after && kind >= SITE_THREAD_START && kind <= SITE_EXIT)
        add(reader, visit(reader, event, program_site_of_life(reader->program, kind), 1),
            kind == SITE_EXIT ? TOUCH_EVERYTHING : TOUCH_NOTHING);
}

static void read_total(struct reader *reader, const struct event *event)
{
    int site = event->total.caller
                   ? call_site(reader, event, event->total.caller, event->total.call)
                   : event->total.site;
    long known = hmgeti(reader->last_touches, visitor_key(site, event->thread));
    struct touch *touches = reader->trace.touches;
    if (known < 0 || !touches)
        return;
    int first = reader->last_touches[known].value;
    for (long i = first; i < arrlen(touches) && touches[i].event == touches[first].event; i++)
        if (event->total.visits > touches[i].begin.visit)
            touches[i].later_visits = event->total.visits - touches[i].begin.visit;
}

static void read_sharing(struct reader *reader, const struct event *event)
{
    if (arrlen(reader->sharings) == MOST_SHARINGS)
        arrdel(reader->sharings, 0);
    arrput(reader->sharings, event);
}

struct trace trace_read(struct program *program, const struct log *log)
{
    static void (*const readers[UINT8_MAX + 1])(struct reader *, const struct event *) = {
        [EVENT_ACCESS] = read_access,       [EVENT_CALL] = read_call,
        [EVENT_POINT] = read_point,         [EVENT_PAUSE] = read_pause,
        [EVENT_HAND_OVER] = read_hand_over, [EVENT_SHARING] = read_sharing,
    };
    struct reader reader = {
        .program = program, .log = log, .trace = {.phases = 1, .clocks = clocks_open(log)}};
    for (long i = 0; i < arrlen(log->threads); i++)
        arrput(reader.threads, (struct reading_thread){.latest = -1});
    EACH (event, log->events) {
        reader.clock = clocks_advance(reader.trace.clocks, event);
        if (readers[event->kind])
            readers[event->kind](&reader, event);
    }
    EACH (event, log->events) /* last, as a hand-over may recall a thread that has ended */
        if (event->kind == EVENT_TOTAL)
            read_total(&reader, event);
    EACH (thread, reader.threads)
        arrfree(thread->locks);
    arrfree(reader.threads);
    arrfree(reader.sharings);
    hmfree(reader.call_sites);
    hmfree(reader.last_touches);
    hmfree(reader.guards);
    return reader.trace;
}

void trace_release(struct trace *trace)
{
    arrfree(trace->touches);
    clocks_close(trace->clocks);
}

bool trace_orders(const struct trace *trace, const struct touch *earlier, const struct touch *later)
{
    return earlier->thread == later->thread ||
           clocks_have_heard(trace->clocks, later->clock, earlier->thread, earlier->time);
}
