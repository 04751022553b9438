#include "harness/search/steps.h"

#include <string.h>

enum { WORD = 8, SMALL_NUMBERS = 4096, UNSIZED_BLOCK = 64, MOST_THREAD_NAMES = 4096 };
enum { LOCK_BYTES = 4, MOST_LOCKS_HELD = 16 };

struct thread_state_in_log {
    int *locks;     /* the steps that took those held */
    long open_step; /* a call whose end is wherever the thread is seen next, or -1 */
};

struct reader {
    struct search *search;
    const struct log *log;
    struct traced_step *steps;
    struct thread_state_in_log *threads;
    int phase;
    bool main_has_joined;
    struct {
        uint64_t key;
        uint32_t value;
    } * visits;
    struct {
        uint64_t key;
        int value;
    } * call_sites;
    struct {
        int key;
        struct call_effect value;
    } * effects;
    struct guard {
        uint64_t key;
    } * guards; /* of local statics, which the C++ runtime gets right */
};

/* Hidden state and descriptors get addresses that no real memory has. */
static uint64_t address_of_state(const char *name)
{
    return hash_bytes(name, strlen(name)) << 3 | UINT64_C(1) << 63;
}

static uint64_t address_of_argument(uint64_t argument)
{
    return argument < SMALL_NUMBERS ? argument * WORD : argument;
}

static struct traced_step visit(struct reader *reader, const struct event *event, int site)
{
    uint64_t key = (uint64_t)site << 16 | event->thread;
    uint32_t count = hmget(reader->visits, key) + 1;
    hmput(reader->visits, key, count);
    site_note_visit(reader->search, site, &reader->log->threads[event->thread].name, count);

    struct thread_state_in_log *thread = &reader->threads[event->thread];
    struct traced_step step = {.begin = {site, count, false},
                               .end = {site, count, true},
                               .thread = event->thread,
                               .phase = reader->phase,
                               .section = site,
                               .address = event->kind == EVENT_CALL ? event->call.object
                                                                    : event->access.address,
                               .size = WORD};
    for (long i = thread->open_step; i >= 0 && i < arrlen(reader->steps); i++) {
        if (reader->steps[i].thread != step.thread || reader->steps[i].end.site != NO_SITE)
            break;
        reader->steps[i].end = step.begin;
    }
    thread->open_step = -1;
    long held = arrlen(thread->locks);
    for (long i = held > STEP_LOCKS ? held - STEP_LOCKS : 0; i < held; i++)
        step.locks[step.lock_count++] = thread->locks[i];
    /* Unoptimised C++ takes every lock at one site, so the user's code under it says which. */
    struct traced_step *lock = held ? &reader->steps[arrlast(thread->locks)] : NULL;
    if (lock && site_is_system(reader->search, lock->section) &&
        !site_is_system(reader->search, site))
        lock->section = site;
    return step;
}

static void add(struct reader *reader, struct traced_step step, enum touch touch, uint64_t address)
{
    step.touch = touch;
    step.address = address;
    arrput(reader->steps, step);
}

/* Returns the step that took it, or NULL if it is not held. */
static struct traced_step *release_lock(struct reader *reader, const struct traced_step *unlock)
{
    int *held = reader->threads[unlock->thread].locks;
    for (long i = arrlen(held); i--;) {
        struct traced_step *lock = &reader->steps[held[i]];
        if (lock->address == unlock->address) {
            lock->end = unlock->end;
            arrdel(held, i);
            return lock;
        }
    }
    return NULL;
}

static void take_lock(struct reader *reader, int thread)
{
    if (arrlen(reader->threads[thread].locks) == MOST_LOCKS_HELD)
        arrdel(reader->threads[thread].locks, 0);
    arrput(reader->threads[thread].locks, (int)arrlen(reader->steps));
}

/* Rust, CPython and every spin lock take their locks without a call: a guess is all we have. */
static void guess_at_lock(struct reader *reader, const struct traced_step *step, bool exchanges)
{
    struct traced_step *lock = release_lock(reader, step);
    if (lock)
        lock->inline_lock = lock->touch == TOUCH_WRITE;
    else if (exchanges)
        take_lock(reader, step->thread);
}

static void read_named_call(struct reader *reader, const struct event *event,
                            struct traced_step step)
{
    struct call_effect effect = hmget(reader->effects, event->access.site);
    if (!effect.known) {
        struct program *program = reader->search->program;
        const struct site *site = &program->sites[event->access.site];
        effect =
            call_effect(image_callee(program_image(program, site->module), &site->instruction));
        hmput(reader->effects, event->access.site, effect);
    }
    struct traced_step *guard = effect.once == ONCE_ENDS ? release_lock(reader, &step) : NULL;
    if (guard)
        guard->guards_once = true;
    if (effect.once == ONCE_BEGINS) {
        take_lock(reader, step.thread);
        hmputs(reader->guards, (struct guard){event->access.address});
    }
    step.size = effect.sized ? event->access.size : WORD;
    add(reader, step, effect.state ? TOUCH_WRITE : effect.first,
        effect.state ? address_of_state(effect.state) : address_of_argument(event->access.address));
    if (effect.second)
        add(reader, step, effect.second, event->access.source);
}

static void read_access(struct reader *reader, const struct event *event)
{
    const struct site *sites = reader->search->program->sites;
    if (event->access.site < 0 || event->access.site >= arrlen(sites) ||
        sites[event->access.site].kind != SITE_INSTRUCTION)
        return;
    struct instruction instruction = sites[event->access.site].instruction;
    struct traced_step step = visit(reader, event, event->access.site);
    if (instruction.flags & (INSTRUCTION_CALLS | INSTRUCTION_JUMPS)) {
        step.end.site = NO_SITE;
        reader->threads[event->thread].open_step = arrlen(reader->steps);
    }
    if (instruction.flags & INSTRUCTION_NAMED) {
        read_named_call(reader, event, step);
        return;
    }
    if (reader->guards && hmgeti(reader->guards, step.address) >= 0)
        return;
    step.size = instruction.size;
    step.atomic = instruction.flags & INSTRUCTION_ATOMIC;
    if ((instruction.flags & INSTRUCTION_WRITES) && step.size <= LOCK_BYTES)
        guess_at_lock(reader, &step, instruction.flags & INSTRUCTION_EXCHANGES);
    add(reader, step, instruction.flags & INSTRUCTION_WRITES ? TOUCH_WRITE : TOUCH_READ,
        event->access.address);
}

static int call_site(struct reader *reader, const struct event *event)
{
    uint64_t key = hash_mix(event->call.caller,
                            reader->log->threads[event->thread].image << 8 | event->call.kind);
    long known = hmgeti(reader->call_sites, key);
    if (known >= 0)
        return reader->call_sites[known].value;
    struct place place = log_place(reader->log, event, event->call.caller);
    struct site site = {
        SITE_CALL, place.module, {.offset = (uint32_t)place.offset}, event->call.kind};
    int index = place.module == NO_MODULE ? NO_SITE : program_site(reader->search->program, site);
    hmput(reader->call_sites, key, index);
    return index;
}

static void follow_phases(struct reader *reader, const struct event *event)
{
    if (!string_equal(reader->log->threads[event->thread].name.text, "0"))
        return;
    reader->phase += event->call.kind == CALL_CREATE && reader->main_has_joined;
    if (event->call.kind == CALL_CREATE || event->call.kind == CALL_JOIN)
        reader->main_has_joined = event->call.kind == CALL_JOIN;
    if (reader->phase >= reader->search->phases)
        reader->search->phases = reader->phase + 1;
}

static void read_call(struct reader *reader, const struct event *event)
{
    static const enum touch touches[CALL_KINDS] = {
        [CALL_LOCK] = TOUCH_LOCK,
        [CALL_READ_LOCK] = TOUCH_LOCK,
        [CALL_WRITE_LOCK] = TOUCH_LOCK,
        [CALL_WAIT] = TOUCH_LOCK,
        [CALL_SIGNAL] = TOUCH_LOCK,
        [CALL_SEMAPHORE_WAIT] = TOUCH_LOCK,
        [CALL_SEMAPHORE_POST] = TOUCH_LOCK,
        [CALL_FUTEX_WAIT] = TOUCH_READ,
        [CALL_FUTEX_WAKE] = TOUCH_LOCK,
        [CALL_CREATE] = TOUCH_CREATE,
        [CALL_JOIN] = TOUCH_JOIN,
        [CALL_MALLOC] = TOUCH_ALLOCATE,
        [CALL_FREE] = TOUCH_FREE,
        [CALL_GETENV] = TOUCH_READ,
        [CALL_SETENV] = TOUCH_WRITE,
        [CALL_FORK] = TOUCH_EVERYTHING,
        [CALL_DLCLOSE] = TOUCH_EVERYTHING,
        [CALL_CLOSE] = TOUCH_WRITE,
        [CALL_SIGACTION] = TOUCH_EVERYTHING,
    };
    int site =
        event->call.kind && event->call.kind < CALL_KINDS ? call_site(reader, event) : NO_SITE;
    if (site == NO_SITE)
        return;
    follow_phases(reader, event);
    struct traced_step step = visit(reader, event, site);
    enum touch touch = touches[event->call.kind];
    if (touch == TOUCH_ALLOCATE || touch == TOUCH_FREE)
        step.size = event->call.size ? event->call.size : UNSIZED_BLOCK;
    step.shared_lock = event->call.kind == CALL_READ_LOCK;
    if (event->call.kind == CALL_LOCK || event->call.kind == CALL_READ_LOCK ||
        event->call.kind == CALL_WRITE_LOCK)
        take_lock(reader, step.thread);
    if (event->call.kind == CALL_UNLOCK)
        release_lock(reader, &step);
    if (event->call.kind == CALL_CLOSE) {
        add(reader, step, TOUCH_GUESS, address_of_state("files"));
        step.address = address_of_argument(step.address);
    }
    add(reader, step, touch, step.address);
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

static void read_point(struct reader *reader, const struct event *event)
{
    if (event->point.after || event->point.kind < SITE_THREAD_START ||
        event->point.kind > SITE_EXIT)
        return;
    struct traced_step step = visit(reader, event, site_of_life(reader->search, event->point.kind));
    if (event->point.kind == SITE_THREAD_START)
        note_thread(reader->search, &reader->log->threads[event->thread].name);
    add(reader, step, event->point.kind == SITE_EXIT ? TOUCH_EVERYTHING : TOUCH_NOTHING, 0);
}

struct traced_step *steps_read(struct search *search, const struct log *log)
{
    struct reader reader = {.search = search, .log = log};
    reader.threads = allocate(arrlenu(log->threads) * sizeof *reader.threads);
    for (long i = 0; i < arrlen(log->threads); i++)
        reader.threads[i].open_step = -1;
    EACH (event, log->events) {
        if (event->kind == EVENT_ACCESS)
            read_access(&reader, event);
        else if (event->kind == EVENT_CALL)
            read_call(&reader, event);
        else if (event->kind == EVENT_POINT)
            read_point(&reader, event);
    }
    for (long i = 0; i < arrlen(log->threads); i++)
        arrfree(reader.threads[i].locks);
    free(reader.threads);
    hmfree(reader.visits);
    hmfree(reader.call_sites);
    hmfree(reader.effects);
    hmfree(reader.guards);
    return reader.steps;
}
