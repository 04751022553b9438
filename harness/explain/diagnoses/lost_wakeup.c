/* A thread waits for a wake-up that nobody is left to give. */
#include "harness/explain/inquiry.h"

static enum call waker_of(enum call wait)
{
    return wait == CALL_WAIT             ? CALL_SIGNAL
           : wait == CALL_SEMAPHORE_WAIT ? CALL_SEMAPHORE_POST
           : wait == CALL_FUTEX_WAIT     ? CALL_FUTEX_WAKE
                                         : CALL_NONE;
}

bool diagnose_lost_wakeup(struct inquiry *inquiry)
{
    struct scene *scene = inquiry->scene;
    const struct event *stuck = scene->victim, *wait = NULL, *wake = NULL;
    if (scene->outcome->kind != FAILURE_DEADLOCK || !stuck || !waker_of(stuck->stuck.call))
        return false;
    EACH (event, scene->log->events) {
        if (event->kind != EVENT_CALL || event->call.object != stuck->stuck.object ||
            !same_process(scene, event, stuck))
            continue;
        if (event->call.kind == waker_of(stuck->stuck.call))
            wake = event;
        else if (event->call.kind == stuck->stuck.call && event->thread == stuck->thread)
            wait = event;
    }
    add_code_key(inquiry, "waiter", frames_culprit(stack_of(scene, stuck)));
    tell_conflicts(inquiry);
    tell(inquiry, "%s, and no thread is left to wake it", say_stuck(scene, stuck));
    if (wake) {
        const char *place = say_doer(scene, wake);
        tell(inquiry, "the last wake-up came from thread %s in %s%s", name_of(scene, wake), place,
             wait && wake < wait ? ", before the wait began" : "");
        note(inquiry, wake, STEP_ACTION, say(scene, "signals in %s", place));
    }
    return true;
}
