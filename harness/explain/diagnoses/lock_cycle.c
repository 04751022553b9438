/* Threads wait for each other's locks, or for each other's ends, in a ring. */
#include "harness/explain/inquiry.h"

static void tell_link(struct inquiry *inquiry, const struct stall *stall)
{
    struct scene *scene = inquiry->scene;
    const struct event *event = stall->event, *taken = stall_taking(scene, stall);
    const char *wait = say_stall(scene, event);
    const char *holder = stall->blocker == stall
                             ? "itself"
                             : say(scene, "thread %s", name_of(scene, stall->blocker->event));
    if (event != scene->victim)
        note(inquiry, event, STEP_ACTION, say_wait(scene, event));
    if (event->call == CALL_JOIN) {
        tell(inquiry, "%s", wait);
    } else if (taken) {
        const char *place = say_doer(scene, taken);
        const char *lock = say_object(scene, taken, taken->address, 1);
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
    const struct stall *first = stall_of(inquiry->scene, inquiry->scene->victim), *stall = first;
    if (!first || !first->on_cycle)
        return false;
    tell_pauses(inquiry);
    for (int links = 0; links < MOST_LINKS && (!links || stall != first); links++) {
        tell_link(inquiry, stall);
        stall = stall->blocker;
    }
    add_symptom_key(inquiry);
    return true;
}
