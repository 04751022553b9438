/* Reading logged instructions and calls as touches of memory, descriptors and libc's own state. */
#include "harness/explain/inquiry.h"
#include "harness/program/elf_file.h"

#include <fnmatch.h>

enum { BY_ARGUMENT = 0, WORD = sizeof(uint64_t) };

/* What an imported function does to its first argument. */
static const struct import {
    const char *glob;
    enum space space;
    enum effect effect;
    int size;
    bool reads_second;
} imports[] = {
    {"?(__)mem@(cpy|move|pcpy)?(_chk)", SPACE_MEMORY, TOUCH_WRITE, BY_ARGUMENT, true},
    {"?(__)memset?(_chk)", SPACE_MEMORY, TOUCH_WRITE, BY_ARGUMENT, false},
    {"@(mem|b)cmp", SPACE_MEMORY, TOUCH_READ, BY_ARGUMENT, true},
    {"?(__)st[rp]?(n)@(cpy|cat)?(_chk)", SPACE_MEMORY, TOUCH_WRITE, 1, true},
    {"str?(n)?(case)cmp", SPACE_MEMORY, TOUCH_READ, 1, true},
    {"@(str?(n)len|str?(r)chr|str?(n)dup|memchr|puts)", SPACE_MEMORY, TOUCH_READ, 1, false},
    {"?(__)?(v)s?(n)printf?(_chk)", SPACE_MEMORY, TOUCH_WRITE, 1, false},
    {"@(pthread_@(mutex|cond|rwlock)|sem)_@(init|destroy)", SPACE_MEMORY, TOUCH_WRITE, WORD, false},
    {"@(pthread_@(mutex|rwlock)_*lock|pthread_cond_*|sem_@(wait|post))", SPACE_MEMORY, TOUCH_LOCK,
     1, false},
    {"_ZNSt7__cxx1112basic_string*", SPACE_MEMORY, TOUCH_WRITE, 2 * WORD, false},
    {"_ZNKSt7__cxx1112basic_string*", SPACE_MEMORY, TOUCH_READ, 2 * WORD, false},
    {"@(?(p)@(read|write)?(v|64)|@(send|recv)?(to|from|msg)|?(__)dprintf?(_chk)|fsync|lseek?(64))",
     SPACE_DESCRIPTORS, TOUCH_READ, 1, false},
    {"@(gmtime|localtime|asctime|ctime|strtok|getpw@(nam|uid)|gethostbyname|inet_ntoa|setlocale)",
     SPACE_HIDDEN, TOUCH_UPDATE, 1, false},
};

/* Locks and counts that are built from atomics. */
static const char *const lock_functions[] = {"*[Mm]utex*",    "*[Rr]w[Ll]ock*", "*futex*",
                                             "*_Sp_counted*", "*::Arc<*",       NULL};

struct known_site {
    bool looked_up;
    bool in_lock;
    const char *callee;
    const struct import *import;
};

static void look_up(struct scene *scene, const struct site *site, struct known_site *known)
{
    known->looked_up = true;
    known->callee = site_callee(scene->program, site);
    if (site->instruction.flags & INSTRUCTION_ATOMIC && site->module != NO_MODULE) {
        const struct frame *stack = stack_at_site(scene, (int)(site - scene->program->sites));
        const char *function = stack ? frames_culprit(stack)->function : NULL;
        known->in_lock = module_is_system(scene->program->modules[site->module]->path) ||
                         stack_inside(stack, lock_functions) ||
                         (function && matches_any(function, lock_functions));
    }
    for (size_t i = 0; known->callee && !known->import && i < COUNT_OF(imports); i++)
        if (fnmatch(imports[i].glob, known->callee, FNM_EXTMATCH) == 0)
            known->import = &imports[i];
}

static struct touch touch_of_instruction(const struct event *event, const struct site *site,
                                         uint64_t address)
{
    int flags = site->instruction.flags;
    return (struct touch){.event = event,
                          .address = address,
                          .size = site->instruction.size ? site->instruction.size : 1,
                          .effect = !(flags & INSTRUCTION_WRITES) ? TOUCH_READ
                                    : flags & INSTRUCTION_READS   ? TOUCH_UPDATE
                                                                  : TOUCH_WRITE,
                          .atomic = flags & INSTRUCTION_ATOMIC};
}

static void add_import(const struct event *event, const struct known_site *known,
                       struct touch **touches)
{
    const struct import *import = known->import;
    struct touch touch = {.event = event,
                          .address = event->access.address,
                          .size = import->size ? (uint64_t)import->size : event->access.size,
                          .space = import->space,
                          .effect = import->effect,
                          .callee = known->callee};
    if (import->space != SPACE_MEMORY)
        touch.address = (uint32_t)(import->space == SPACE_HIDDEN ? hash_text(known->callee)
                                                                 : event->access.address);
    arrput(*touches, touch);
    touch.address = event->access.source;
    touch.effect = TOUCH_READ;
    if (import->reads_second)
        arrput(*touches, touch);
}

static void add_call(const struct event *event, struct touch **touches)
{
    struct touch touch = {.event = event,
                          .address = event->call.object,
                          .size = event->call.size ? event->call.size : 1,
                          .effect = TOUCH_LOCK};
    if (event->call.kind == CALL_MALLOC || event->call.kind == CALL_FREE) {
        touch.effect = event->call.kind == CALL_FREE ? TOUCH_FREE : TOUCH_ALLOCATE;
    } else if (event->call.kind == CALL_CLOSE) {
        touch.space = SPACE_DESCRIPTORS;
        touch.effect = TOUCH_FREE;
    } else if (!is_lock(event->call.kind)) {
        return;
    }
    arrput(*touches, touch);
}

/* The access that a thread was held before is known from the pause, if no trace shows it. */
static void add_pending(const struct scene *scene, const struct hold *hold, struct touch **touches)
{
    const struct pause *pause = &scene->outcome->trial.plan.pauses[hold->index];
    bool traced = hold->resumed && scene->outcome->trial.orders & ORDER_TRACE;
    if (traced || pause->after || !hold->pause->pause.address)
        return;
    arrput(*touches, touch_of_instruction(hold->pause, hold->site, hold->pause->pause.address));
    arrlast(*touches).pending = hold;
}

/* Every thread writes a lock's word, and that is no race. */
static void mark_locks(struct touch *touches, const struct known_site *sites)
{
    struct {
        uint64_t key;
    } *words = NULL;
    EACH (touch, touches) {
        if (touch->atomic && !touch->pending && sites[touch->event->access.site].in_lock)
            hmputs(words, (__typeof__(*words)){touch->address});
    }
    EACH (touch, touches)
        if (words && touch->effect <= TOUCH_UPDATE && !touch->callee &&
            hmgeti(words, touch->address) >= 0)
            touch->effect = TOUCH_LOCK;
    hmfree(words);
}

struct touch *touches_find(struct scene *scene, const struct hold *holds)
{
    struct touch *touches = NULL;
    AUTO_FREE struct known_site *sites =
        allocate((arrlenu(scene->program->sites) + 1) * sizeof *sites);
    long next_hold = 0;
    EACH (event, scene->log->events) {
        const struct site *site = site_of(scene, event);
        if (event == scene->victim && event->kind == EVENT_CRASH)
            break;
        if (site && !sites[event->access.site].looked_up)
            look_up(scene, site, &sites[event->access.site]);
        if (event->kind == EVENT_CALL)
            add_call(event, &touches);
        else if (next_hold < arrlen(holds) && holds[next_hold].pause == event)
            add_pending(scene, &holds[next_hold++], &touches);
        else if (site && sites[event->access.site].import)
            add_import(event, &sites[event->access.site], &touches);
        else if (site && !(site->instruction.flags & INSTRUCTION_NAMED))
            arrput(touches, touch_of_instruction(event, site, event->access.address));
    }
    mark_locks(touches, sites);
    return touches;
}

bool touch_changes(const struct touch *touch)
{
    return touch->effect == TOUCH_WRITE || touch->effect == TOUCH_UPDATE ||
           touch->effect == TOUCH_FREE;
}

bool touches_overlap(const struct touch *a, const struct touch *b)
{
    return a->space == b->space &&
           (a->address - b->address < b->size || b->address - a->address < a->size);
}

bool touch_covers(const struct touch *touch, uint64_t address)
{
    return touch->space == SPACE_MEMORY && address - touch->address < touch->size;
}

const char *touch_variable(struct scene *scene, const struct touch *touch)
{
    return touch && touch->space == SPACE_MEMORY
               ? say_variable(scene, log_place(scene->log, touch->event, touch->address))
               : NULL;
}

const struct touch *touch_from(const struct inquiry *inquiry, const struct event *event)
{
    long low = 0, high = arrlen(inquiry->touches);
    while (low < high) {
        long middle = low + (high - low) / 2;
        if (inquiry->touches[middle].event < event)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? inquiry->touches + low : inquiry->touches;
}

const struct touch *block_history(const struct inquiry *inquiry, const struct event *event,
                                  uint64_t address, bool allocations_only)
{
    for (const struct touch *touch = touch_from(inquiry, event); touch != inquiry->touches;) {
        touch--;
        if ((touch->effect == TOUCH_ALLOCATE ||
             (touch->effect == TOUCH_FREE && !allocations_only)) &&
            touch_covers(touch, address) && same_process(inquiry->scene, touch->event, event))
            return touch;
    }
    return NULL;
}
