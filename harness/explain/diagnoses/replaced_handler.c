/* A fatal signal whose handler belonged to one module, until another took it away. */
#include "harness/explain/inquiry.h"

enum { FIRST_FUNCTION = 4096 }; /* below it are SIG_DFL, SIG_IGN and null pointers */

/* Crash reporters put the old handler back and raise the signal again, which undoes nothing. */
static bool is_in_handler(struct scene *scene, const struct event *event, uint64_t handler)
{
    int module = log_place(scene->log, event, handler).module;
    size_t count;
    const uint64_t *addresses = log_words(scene->log, event, &count);
    /* Our runtime calls each handler, and is itself called from libc's signal frame. */
    for (size_t i = 1; i + 2 < count && i < STACK_DEPTH; i++) {
        int caller = log_place(scene->log, event, addresses[i]).module;
        if (caller != NO_MODULE && scene->program->modules[caller]->ours &&
            log_place(scene->log, event, addresses[i - 1]).module == module &&
            (!scene->victim || event->thread == scene->victim->thread))
            return true;
    }
    return false;
}

/* A change that was only found later has no stack, so the new handler must stand for its author. */
static const struct frame *thief_of(struct scene *scene, const struct event *change)
{
    return frames_culprit(change->handler.found_later
                              ? stack_at(scene, change, change->handler.after)
                              : stack_of(scene, change));
}

static const struct event *find_theft(struct scene *scene, int number)
{
    const struct event *theft = NULL, *crash = scene->victim;
    int left = 256;
    EACH (event, scene->log->events) {
        if (event->kind != EVENT_HANDLER || event->handler.signal != number ||
            (crash && (event > crash || !same_process(scene, event, crash))) || left-- <= 0)
            continue;
        int owner = log_place(scene->log, event, event->handler.before).module;
        if (theft) {
            if (event->handler.after == theft->handler.before && !theft->handler.found_later &&
                !is_in_handler(scene, event, theft->handler.after))
                theft = NULL;
        } else if (owner != NO_MODULE &&
                   owner != log_place(scene->log, event, event->handler.after).module) {
            const struct frame *thief = thief_of(scene, event);
            if (thief && !string_equal(thief->module, scene->program->modules[owner]->name))
                theft = event;
        }
    }
    return theft;
}

static const char *say_handler(struct scene *scene, const struct event *event, uint64_t handler)
{
    if (handler < FIRST_FUNCTION)
        return handler == (uintptr_t)SIG_IGN ? "SIG_IGN" : "the default action";
    const struct frame *stack = stack_at(scene, event, handler);
    const struct frame *frame = arrlen(stack) ? &arrlast(stack) : NULL;
    return frame ? say(scene, "%s%s", scene_keep(scene, frame_describe(frame)),
                       say_module(scene, frame))
                 : "an unknown function";
}

bool diagnose_replaced_handler(struct inquiry *inquiry)
{
    struct scene *scene = inquiry->scene;
    const struct event *crash = scene->victim;
    /* A library that goes round our wrappers can end the process without our seeing the crash. */
    int number = crash ? crash->crash.signal : scene->outcome->code;
    /* An abort or a null pointer is a failure whoever handles it. */
    if ((!crash && scene->outcome->kind != FAILURE_CRASH) || number == SIGABRT ||
        (crash && (crash->kind != EVENT_CRASH ||
                   (crash->crash.is_fault && crash->crash.address < FIRST_FUNCTION))))
        return false;
    const struct event *theft = find_theft(scene, number);
    if (!theft)
        return false;
    const char *signal = signal_name(scene, number);
    const char *successor = say_handler(scene, theft, theft->handler.after);
    tell_pauses(inquiry);
    tell(inquiry, "the handler of %s was %s", signal,
         say_handler(scene, theft, theft->handler.before));
    if (theft->handler.found_later) {
        tell(inquiry, "it was replaced with %s", successor);
    } else {
        const char *place = say_doer(scene, theft);
        tell(inquiry, "thread %s replaced it with %s, in %s", name_of(scene, theft), successor,
             place);
        note(inquiry, theft, STEP_ACTION,
             say(scene, "replaces the handler of %s in %s", signal, place));
        show_stack(inquiry, "the handler was replaced", theft);
    }
    tell(inquiry, "then %s got %s, and the process died",
         crash ? say(scene, "thread %s", name_of(scene, crash)) : "a thread", signal);
    add_key(inquiry, "handler",
            hash_mix((uint64_t)number, hash_text(thief_of(scene, theft)->module)),
            thief_of(scene, theft));
    return true;
}
