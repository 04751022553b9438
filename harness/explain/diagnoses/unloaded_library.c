/* A fault on the code or data of a library, after a dlclose. */
#include "harness/explain/inquiry.h"

static bool runs_in(const struct frame *stack, const char *module)
{
    EACH (frame, stack)
        if (string_equal(frame->module, module))
            return true;
    return false;
}

bool diagnose_unloaded_library(struct inquiry *inquiry)
{
    struct scene *scene = inquiry->scene;
    const struct event *crash = scene->victim;
    if (!crash || crash->kind != EVENT_CRASH || crash->crash.signal != SIGSEGV ||
        !crash->crash.is_fault)
        return false;
    struct place place = log_place(scene->log, crash, crash->crash.address);
    const struct event *closing = last_call(scene, CALL_DLCLOSE, crash, crash, false);
    if (place.module == NO_MODULE || !closing)
        return false;
    const struct module *library = scene->program->modules[place.module];
    /* A fault on the data of a library that is still running is a write to a constant. */
    if (library->executable || module_is_system(library->path) ||
        (!jumped_wild(scene) && runs_in(stack_of(scene, crash), library->name)))
        return false;
    const char *closer = say_doer(scene, closing);
    tell_pauses(inquiry);
    tell(inquiry, "thread %s called dlclose in %s", name_of(scene, closing), closer);
    tell(inquiry, "then thread %s %s %s, where %s was no longer loaded", name_of(scene, crash),
         jumped_wild(scene) ? "went to run" : "touched",
         jumped_wild(scene) ? say_place(scene, stack_at(scene, crash, crash->crash.address))
                            : say_variable(scene, place),
         library->name);
    note(inquiry, closing, STEP_ACTION, say(scene, "calls dlclose in %s", closer));
    show_stack(inquiry, "unloaded", closing);
    add_key(inquiry, "unloaded", hash_text(library->name), doer_of(scene, closing));
    return true;
}
