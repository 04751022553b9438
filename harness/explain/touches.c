/* The touches of a trace that a cause can be told in. */
#include "harness/explain/inquiry.h"
#include "harness/program/elf_file.h"

/* Locks and counts that are built from atomics. */
static const char *const lock_functions[] = {"*[Mm]utex*",    "*[Rr]w[Ll]ock*", "*futex*",
                                             "*_Sp_counted*", "*::Arc<*",       NULL};

static bool is_in_lock(struct scene *scene, int site)
{
    const struct frame *stack = stack_at_site(scene, site);
    const char *function = stack ? frames_culprit(stack)->function : NULL;
    return module_is_system(scene->program->modules[scene->program->sites[site].module]->path) ||
           stack_inside(stack, lock_functions) ||
           (function && matches_any(function, lock_functions));
}

/* Every thread writes a lock's word, and that is no race. */
static void mark_locks(struct scene *scene, struct touch *touches)
{
    struct {
        uint64_t key;
        bool value;
    } *words = NULL, *in_lock = NULL;
    EACH (touch, touches) {
        uint64_t site = (uint64_t)touch->begin.site;
        if (touch->atomic && hmgeti(in_lock, site) < 0)
            hmput(in_lock, site, is_in_lock(scene, touch->begin.site));
        if (touch->atomic && hmget(in_lock, site))
            hmput(words, touch->address, true);
    }
    EACH (touch, touches)
        if (touch->effect == TOUCH_UNLOCK || (words && touch->effect <= TOUCH_UPDATE &&
                                              !touch->callee && hmget(words, touch->address)))
            touch->effect = TOUCH_LOCK;
    hmfree(words);
    hmfree(in_lock);
}

static const struct hold *hold_at(const struct hold *holds, const struct event *pause)
{
    long low = 0;
    for (long high = arrlen(holds); low < high;) {
        long middle = low + (high - low) / 2;
        if (holds[middle].pause < pause)
            low = middle + 1;
        else
            high = middle;
    }
    return low < arrlen(holds) && holds[low].pause == pause ? &holds[low] : NULL;
}

const struct hold *touch_hold(const struct inquiry *inquiry, const struct touch *touch)
{
    return touch->sighting == SEEN_PENDING ? hold_at(inquiry->holds, touch->event) : NULL;
}

static bool can_be_told(const struct scene *scene, const struct hold *holds,
                        const struct touch *touch)
{
    /* The access that a thread was held before is known from the pause, if no trace shows it. */
    if (touch->sighting == SEEN_PENDING) {
        const struct hold *hold = hold_at(holds, touch->event);
        return hold && !(hold->resumed && (scene->outcome->trial.orders & ORDER_TRACE));
    }
    enum call call = touch->event->kind == EVENT_CALL ? touch->event->call.kind : CALL_NONE;
    /* A wake-up may rightly come after the free, and the environment has its own diagnosis. */
    if (call == CALL_FUTEX_WAIT || call == CALL_FUTEX_WAKE || call == CALL_GETENV ||
        call == CALL_SETENV)
        return false;
    return touch->sighting == SEEN_DONE && touch->space != SPACE_GUARDED &&
           touch->effect != TOUCH_NOTHING && touch->effect != TOUCH_GUESS &&
           touch->effect != TOUCH_EVERYTHING;
}

struct touch *touches_choose(struct scene *scene, const struct trace *trace,
                             const struct hold *holds)
{
    bool crashed = scene->victim && scene->victim->kind == EVENT_CRASH;
    struct touch *touches = NULL;
    EACH (touch, trace->touches)
        if (!(crashed && touch->event > scene->victim) && can_be_told(scene, holds, touch))
            arrput(touches, *touch);
    mark_locks(scene, touches);
    return touches;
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
