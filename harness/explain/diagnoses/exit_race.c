/* A thread was still running while another ran the exit handlers. */
#include "harness/explain/inquiry.h"

static bool follows(const struct touch *touch, const struct event *leaving)
{
    return touch && touch->event > leaving && touch->event->thread == leaving->thread;
}

/* A thread that was running in a clash with the handlers, or NULL. */
static const struct event *rival_in(const struct clash *clash, const struct event *leaving)
{
    if (!clash->own)
        return NULL;
    return follows(clash->own, leaving)     ? clash->other->event
           : follows(clash->other, leaving) ? clash->own->event
                                            : NULL;
}

/* What the handlers changed, of the last things that the victim touched. */
static struct clash find_damage(const struct inquiry *inquiry, const struct event *leaving)
{
    int left = 16;
    for (long i = arrlen(inquiry->touches); left && i--;) {
        const struct touch *own = &inquiry->touches[i];
        if (own->event->thread != inquiry->scene->victim->thread)
            continue;
        left--;
        for (const struct touch *other = own - 1; other >= touch_from(inquiry, leaving); other--)
            if (follows(other, leaving) && touch_changes(other) && touches_overlap(own, other))
                return (struct clash){own, other, 0};
    }
    return (struct clash){0};
}

bool diagnose_exit_race(struct inquiry *inquiry)
{
    struct scene *scene = inquiry->scene;
    const struct event *victim = scene->victim, *leaving = NULL, *rival = NULL;
    if (!victim || victim->kind != EVENT_CRASH)
        return false;
    EACH (event, scene->log->events)
        if (!leaving && event < victim && event->kind == EVENT_POINT &&
            event->point.kind == SITE_EXIT && !event->point.after &&
            same_process(scene, event, victim))
            leaving = event;
    if (!leaving)
        return false;
    bool clashed = false;
    EACH (conflict, inquiry->conflicts) {
        clashed |= conflict->before.own || conflict->after.own;
        rival = rival ? rival : rival_in(&conflict->before, leaving);
        rival = rival ? rival : rival_in(&conflict->after, leaving);
    }
    bool bystander = victim->thread != leaving->thread;
    struct clash damage = bystander && !rival ? find_damage(inquiry, leaving) : (struct clash){0};
    /* Two threads that outlive main may have a race of their own. */
    if (!rival && (!bystander || (clashed && !damage.own)))
        return false;
    const struct event *straggler = bystander ? victim : rival;
    const struct frame *routine = stack_at(scene, straggler, thread_of(scene, straggler)->routine);
    add_code_key(inquiry, "exit", arrlen(routine) ? &arrlast(routine) : NULL);
    if (rival)
        tell_conflicts(inquiry);
    else
        tell_pauses(inquiry);
    const struct frame *stack = stack_of(scene, leaving);
    const char *how = stack_has_user(stack) ? say(scene, "exit in %s", say_place(scene, stack))
                                            : "exit, as main returned,";
    tell(inquiry, "thread %s called %s and ran the exit handlers while thread %s was still running",
         name_of(scene, leaving), how, name_of(scene, straggler));
    note(inquiry, leaving, STEP_ACTION, "starts the exit handlers");
    if (damage.own) {
        tell_touch(inquiry, "in them,", damage.other, NULL);
        tell_touch(inquiry, "then", damage.own, "it");
    }
    struct late_use late = late_use_find(inquiry);
    if (late.freed)
        show_stack(inquiry, "freed", late.freed->event);
    return true;
}
