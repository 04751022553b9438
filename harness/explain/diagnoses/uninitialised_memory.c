/* The program relies on what a new heap block happens to hold. */
#include "harness/explain/inquiry.h"

bool diagnose_uninitialised_memory(struct inquiry *inquiry)
{
    struct scene *scene = inquiry->scene;
    /* If a pause is needed too, the block was published too soon, and that is a race. */
    if (!inquiry->circumstances->needs_no_pause || !crashed_holding(scene, FRESH_BYTE))
        return false;
    tell(inquiry, "thread %s crashed in %s on a value from a heap block that was never written",
         name_of(scene, scene->victim), say_place(scene, stack_of(scene, scene->victim)));
    add_symptom_key(inquiry);
    return true;
}
