/* Another thread came to the bytes of a memcpy when only some of them had been copied. */
#include "harness/explain/inquiry.h"

bool diagnose_torn_copy(struct inquiry *inquiry)
{
    struct scene *scene = inquiry->scene;
    EACH (conflict, inquiry->conflicts) {
        const struct hold *hold = conflict->hold;
        const char *callee = hold ? program_callee(scene->program, hold->site) : NULL;
        if (!callee || !scene->outcome->trial.plan.pauses[hold->index].halfway ||
            inquiry->circumstances->pauses_unproven)
            continue;
        tell_conflicts(inquiry);
        tell(inquiry, "%s had copied only a part of the bytes by then", callee);
        return true;
    }
    return false;
}
