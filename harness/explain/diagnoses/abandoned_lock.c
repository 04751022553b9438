/* A thread waits for a lock whose holder ended without releasing it. */
#include "harness/explain/inquiry.h"

bool diagnose_abandoned_lock(struct inquiry *inquiry)
{
    struct scene *scene = inquiry->scene;
    const struct stuck *stuck = stuck_of(scene, scene->victim);
    if (!stuck || stuck->holder < 0 || stuck->blocker || scene->outcome->kind != FAILURE_DEADLOCK)
        return false;
    const struct event *taken = stuck_taking(scene, stuck);
    const char *holder = scene->log->threads[stuck->holder].name.text;
    tell_pauses(inquiry);
    tell(inquiry, "%s", say_stuck(scene, stuck->event));
    if (taken) {
        const char *place = say_doer(scene, taken);
        tell(inquiry, "thread %s locked it in %s, and has ended without unlocking it", holder,
             place);
        note(inquiry, taken, STEP_ACTION, say(scene, "locks it in %s", place));
    } else {
        tell(inquiry, "thread %s has ended without unlocking it", holder);
    }
    add_code_key(inquiry, "abandoned", doer_of(scene, taken ? taken : stuck->event));
    return true;
}
