/* The failure depends on the order of two threads, and nothing more particular is known. */
#include "harness/explain/inquiry.h"

bool diagnose_race(struct inquiry *inquiry)
{
    if (!inquiry->conflicts && !sanitizer_says(inquiry->scene, "data race"))
        return false;
    tell_conflicts(inquiry);
    return true;
}
