/* The program counts on a thread being quick, as with a sleep in place of a wait. */
#include "harness/explain/inquiry.h"

bool diagnose_timing_assumption(struct inquiry *inquiry)
{
    if (!inquiry->circumstances->needs_long_pause || !inquiry->holds)
        return false;
    /* Two steps that another thread can come between are a race, however late that thread is. */
    EACH (conflict, inquiry->conflicts)
        if (!conflict->minor && conflict->before.own && conflict->after.own &&
            touches_overlap(conflict->before.own, conflict->after.own))
            return false;
    tell_conflicts(inquiry);
    tell(inquiry,
         "short pauses do no harm: it fails only if the thread is held for long, as when a "
         "sleep or a time limit stands in for a wait");
    return true;
}
