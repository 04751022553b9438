/* A forked child waits for a lock that another thread of its parent held at the fork. */
#include "harness/explain/inquiry.h"

/* libc's own locks record no owner: look for a thread held inside the same function of libc. */
static const struct hold *find_insider(struct inquiry *inquiry, const struct event *forking,
                                       const struct frame *entry)
{
    struct scene *scene = inquiry->scene;
    const char *const names[] = {entry->function, NULL};
    EACH (conflict, inquiry->conflicts) {
        const struct hold *hold = conflict->hold;
        if (hold && hold->pause->thread != forking->thread && hold->pause < forking &&
            stack_inside(stack_of(scene, hold->pause), names))
            return hold;
    }
    return NULL;
}

bool diagnose_lock_lost_in_fork(struct inquiry *inquiry)
{
    static const char *const internal_locks[] = {"*lll_lock_wait*", NULL};
    static const char *const public_names[] = {"[!_]*", NULL};
    struct scene *scene = inquiry->scene;
    const struct stuck *stuck = stuck_of(scene, scene->victim);
    if (!stuck || !thread_of(scene, stuck->event)->forked)
        return false;
    const struct log_thread *threads = scene->log->threads, *child = thread_of(scene, stuck->event);
    const struct frame *stack = stack_of(scene, stuck->event), *culprit = frames_culprit(stack);
    bool internal = stack_inside(stack, internal_locks) && stuck->event->stuck.call == CALL_NONE;
    if (!internal && (!call_takes_lock(stuck->event->stuck.call) ||
                      (stuck->holder >= 0 && threads[stuck->holder].pid == child->pid)))
        return false;
    const struct event *forking = NULL;
    EACH (event, scene->log->events)
        if (event->kind == EVENT_CALL && event->call.kind == CALL_FORK &&
            event->thread == child->parent && event < stuck->event)
            forking = event;
    const struct frame *entry = internal ? stack_inside(stack, public_names) : NULL;
    const struct hold *insider = forking && entry ? find_insider(inquiry, forking, entry) : NULL;

    if (insider)
        tell_hold(inquiry, insider, "");
    else
        tell_pauses(inquiry);
    const char *meanwhile = "";
    if (stuck->holder >= 0)
        meanwhile = say(scene, " while thread %s held the lock", threads[stuck->holder].name.text);
    else if (insider)
        meanwhile = say(scene, " while thread %s was inside %s", name_of(scene, insider->pause),
                        entry->function);
    const char *place = forking ? say(scene, " in %s", say_doer(scene, forking)) : "";
    tell(inquiry, "thread %s forked%s%s", threads[child->parent].name.text, place, meanwhile);
    if (forking) {
        note(inquiry, forking, STEP_ACTION, say(scene, "forks%s", place));
        show_stack(inquiry, "forked", forking);
    }
    tell(inquiry, "the child %s in %s, and has no other thread to release it",
         internal ? say(scene, "waits for the lock inside %s", entry ? entry->function : "libc")
                  : say_wait(scene, stuck->event),
         say_place(scene, stack));
    add_code_key(inquiry, "fork", culprit);
    return true;
}
