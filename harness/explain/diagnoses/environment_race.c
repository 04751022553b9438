/* A crash in getenv, after another thread changed the environment. */
#include "harness/explain/inquiry.h"

bool diagnose_environment_race(struct inquiry *inquiry)
{
    static const char *const readers[] = {"getenv", "*secure_getenv", NULL};
    struct scene *scene = inquiry->scene;
    const struct event *crash = scene->victim;
    if (!crash || crash->kind != EVENT_CRASH)
        return false;
    const struct frame *stack = stack_of(scene, crash);
    const struct event *change = last_call(scene, CALL_SETENV, crash, crash, true);
    if (!change || !stack_inside(stack, readers))
        return false;
    /* The caller matters even if it is a language's runtime. */
    const struct frame *calls = stack_of(scene, change), *writer = calls;
    while (writer && writer < &arrlast(calls) && (!writer->module || writer->inlined) &&
           writer->system)
        writer++;
    const char *function =
        writer != calls && !calls->module && calls->function ? calls->function : "setenv";
    const char *place = writer ? say(scene, "%s%s", scene_keep(scene, frame_describe(writer)),
                                     say_module(scene, writer))
                               : "an unknown place";
    if (writer && writer != frames_culprit(calls) && stack_has_user(calls))
        place = say(scene, "%s, under %s", place, say_place(scene, calls));
    tell_pauses(inquiry);
    tell(inquiry, "thread %s called %s in %s", name_of(scene, change), function, place);
    tell(inquiry, "that can free the array that thread %s was reading in getenv, called from %s",
         name_of(scene, crash), say_place(scene, stack));
    note(inquiry, change, STEP_ACTION, say(scene, "calls %s in %s", function, place));
    show_stack(inquiry, "the environment was changed", change);
    add_key(inquiry, "environment", writer ? hash_text(writer->module) : 0, writer);
    return true;
}
