/* The allocator, or the quarantine, refused to free a block again. */
#include "harness/explain/inquiry.h"

#include <string.h>

/* Two threads that free at once may log in either order. */
static const struct touch *other_free(const struct inquiry *inquiry, const struct event *again)
{
    const struct touch *earlier = block_history(inquiry, again, again->call.object, false);
    if (earlier && earlier->effect == TOUCH_FREE)
        return earlier;
    EACH (touch, inquiry->touches)
        if (touch->event > again && touch->effect == TOUCH_FREE &&
            touch_covers(touch, again->call.object))
            return touch;
    return NULL;
}

bool diagnose_double_free(struct inquiry *inquiry)
{
    struct scene *scene = inquiry->scene;
    const char *message = crash_message(scene);
    bool refused = message && (strstr(message, "freed twice") || strstr(message, "double free"));
    const struct event *again = NULL;
    EACH (touch, inquiry->touches)
        if (refused && touch->event->thread == scene->victim->thread)
            again = touch->effect == TOUCH_FREE ? touch->event : NULL;
    const struct touch *first = again ? other_free(inquiry, again) : NULL;
    /* libc's "double free or corruption" is not proof by itself. */
    if (!first && !(refused && !strstr(message, "corruption")) &&
        !sanitizer_says(scene, "double-free"))
        return false;
    tell_conflicts(inquiry);
    if (first)
        tell_block(inquiry, first);
    if (refused)
        tell(inquiry, "thread %s freed %s again in %s", name_of(scene, scene->victim),
             first ? "it" : "a block", say_doer(scene, again ? again : scene->victim));
    return true;
}
