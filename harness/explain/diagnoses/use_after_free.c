/* A block was used after it had been freed. */
#include "harness/explain/inquiry.h"

bool diagnose_use_after_free(struct inquiry *inquiry)
{
    struct scene *scene = inquiry->scene;
    struct late_use late = late_use_find(inquiry);
    bool poisoned = crashed_holding(scene, FREED_BYTE) && scene->victim->crash.is_fault;
    if (!late.freed && !poisoned && !crash_detail(scene, EVENT_LATE_USE) &&
        !sanitizer_says(scene, "use-after-free"))
        return false;
    tell_conflicts(inquiry);
    if (!late.freed) {
        if (crash_detail(scene, EVENT_LATE_USE))
            tell_past_of_block(inquiry);
        else if (poisoned)
            tell(inquiry, "thread %s crashed on a value that was read from a freed block",
                 name_of(scene, scene->victim));
        return true;
    }
    bool told = is_noted(inquiry, late.freed->event) && is_noted(inquiry, late.use);
    tell_block(inquiry, late.freed);
    if (told)
        return true;
    if (late.use) {
        const char *place = say_doer(scene, late.use);
        tell(inquiry, "after that thread %s used it in %s", name_of(scene, late.use), place);
        if (late.use != scene->victim)
            note(inquiry, late.use, STEP_ACTION, say(scene, "uses the block in %s", place));
    } else {
        tell(inquiry, "after that it was written to");
    }
    return true;
}
