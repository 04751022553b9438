/* A thread waits for a lock whose holder ended without releasing it. */
#include "harness/explain/inquiry.h"

bool diagnose_abandoned_lock(struct inquiry *inquiry)
{
    struct scene *scene = inquiry->scene;
    const struct stall *stall = stall_of(scene, scene->victim);
    if (!stall || stall->holder < 0 || stall->blocker || scene->outcome->kind != FAILURE_DEADLOCK)
        return false;
    const struct event *taken = stall_taking(scene, stall);
    const char *holder = scene->log->threads[stall->holder].name.text;
    tell_pauses(inquiry);
    tell(inquiry, "%s", say_stall(scene, stall->event));
    if (taken) {
        const char *place = say_doer(scene, taken);
        tell(inquiry, "thread %s locked it in %s, and has ended without unlocking it", holder,
             place);
        note(inquiry, taken, STEP_ACTION, say(scene, "locks it in %s", place));
    } else {
        tell(inquiry, "thread %s has ended without unlocking it", holder);
    }
    add_code_key(inquiry, "abandoned", doer_of(scene, taken ? taken : stall->event));
    return true;
}
