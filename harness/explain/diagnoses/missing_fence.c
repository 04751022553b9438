/* A load was done before others could see the store ahead of it, and so missed their write. */
#include "harness/explain/inquiry.h"

bool diagnose_missing_fence(struct inquiry *inquiry)
{
    struct scene *scene = inquiry->scene;
    if (inquiry->circumstances->pauses_unproven)
        return false;
    EACH (event, scene->log->events) {
        const struct site *load =
            event->kind == EVENT_OVERTAKING ? site_numbered(scene, event->overtaking.site) : NULL;
        if (!load)
            continue;
        const char *object =
            say_object(scene, event, event->overtaking.address, load->instruction.size);
        const char *place = say_place(scene, stack_at_site(scene, event->overtaking.site));
        tell_conflicts(inquiry);
        tell(inquiry,
             "thread %s had read %s in %s before others could see its write, and so missed a "
             "change to it",
             name_of(scene, event), object ?: "shared memory", place);
        tell(inquiry, "only a full fence, or a sequentially consistent store, keeps a read from "
                      "passing an earlier write");
        note(inquiry, event, STEP_ACTION,
             say(scene, "has read the old %s in %s", object ?: "value", place));
        return true;
    }
    return false;
}
