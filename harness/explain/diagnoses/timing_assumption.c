/* The program counts on a thread being quick, as with a sleep in place of a wait. */
#include "harness/explain/inquiry.h"

#include <string.h>

enum { JUST_BEFORE = 16 };

/* The sleep after which another thread went for what the held one had yet to write, or NULL. */
static const struct event *find_sleep(struct scene *scene, const struct conflict *conflict)
{
    const struct clash *late = &conflict->after;
    if (conflict->before.own || !late->own || !touch_changes(late->own))
        return NULL;
    const struct event *event = late->other->event;
    for (int left = JUST_BEFORE; left && (event = previous_of(scene, event)); left--) {
        const struct site *site = site_of(scene, event);
        const char *callee = site ? program_callee(scene->program, site) : NULL;
        if (callee && strstr(callee, "sleep"))
            return event;
    }
    return NULL;
}

bool diagnose_timing_assumption(struct inquiry *inquiry)
{
    struct scene *scene = inquiry->scene;
    const struct event *sleeping = NULL;
    EACH (conflict, inquiry->conflicts) {
        if (conflict->minor)
            continue;
        /* Two steps that a thread can come between are a race, however late that thread is. */
        if (is_two_sided(conflict))
            return false;
        sleeping = sleeping ? sleeping : find_sleep(scene, conflict);
    }
    bool needs_long = inquiry->circumstances->needs_long_pause && arrlen(inquiry->holds);
    if (!sleeping && !needs_long)
        return false;
    tell_conflicts(inquiry);
    if (sleeping) {
        const char *place = say_doer(scene, sleeping);
        tell(inquiry,
             "thread %s had slept first, in %s, but a sleep does not wait for the other thread",
             name_of(scene, sleeping), place);
        note(inquiry, sleeping, STEP_ACTION, say(scene, "sleeps in %s", place));
    }
    if (needs_long)
        tell(inquiry, "it fails only if the pause is long, as when a sleep or a time limit stands "
                      "in for a wait");
    return true;
}
