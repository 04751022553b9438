/* Threads wait for each other's locks, or for each other's ends, in a ring. */
#include "harness/explain/inquiry.h"

static void tell_link(struct inquiry *inquiry, const struct stuck *stuck)
{
    struct scene *scene = inquiry->scene;
    const struct event *event = stuck->event, *taken = stuck_taking(scene, stuck);
    const char *wait = say_stuck(scene, event);
    const char *holder = stuck->blocker == stuck
                             ? "itself"
                             : say(scene, "thread %s", name_of(scene, stuck->blocker->event));
    if (event != scene->victim)
        note(inquiry, event, STEP_ACTION, say_wait(scene, event));
    if (event->stuck.call == CALL_JOIN) {
        tell(inquiry, "%s", wait);
    } else if (taken) {
        const char *place = say_doer(scene, taken);
        const char *lock = say_object(scene, taken, taken->call.object, 1);
        tell(inquiry, "%s, held by %s since %s", wait, holder, place);
        note(inquiry, taken, STEP_ACTION,
             say(scene, "locks %s in %s", lock ? lock : "a mutex", place));
    } else {
        tell(inquiry, "%s, held by %s", wait, holder);
    }
}

bool diagnose_lock_cycle(struct inquiry *inquiry)
{
    enum { MOST_LINKS = 16 };
    const struct stuck *first = stuck_of(inquiry->scene, inquiry->scene->victim), *stuck = first;
    if (!first || !first->on_cycle)
        return false;
    tell_pauses(inquiry);
    for (int links = 0; links < MOST_LINKS && (!links || stuck != first); links++) {
        tell_link(inquiry, stuck);
        stuck = stuck->blocker;
    }
    add_symptom_key(inquiry);
    return true;
}
