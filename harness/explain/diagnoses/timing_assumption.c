/* The program counts on a thread being quick, as with a sleep in place of a wait. */
#include "harness/explain/inquiry.h"

bool diagnose_timing_assumption(struct inquiry *inquiry)
{
    if (!inquiry->circumstances->needs_long_pause || !inquiry->holds)
        return false;
    tell_conflicts(inquiry);
    tell(inquiry,
         "short pauses do no harm: it fails only if the thread is held for long, as when a "
         "sleep or a time limit stands in for a wait");
    return true;
}
