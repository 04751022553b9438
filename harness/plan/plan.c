#include "harness/plan/plan.h"

#include "harness/common/memory.h"

#include <math.h>

struct pause pause_marking(int site)
{
    return (struct pause){.site = site, .who = WHO_FIRST, .visit = 1, .until = UNTIL_QUIET};
}

struct plan plan_copy(const struct plan *plan)
{
    struct plan copy = *plan;
    copy.pauses = NULL;
    EACH (pause, plan->pauses)
        arrput(copy.pauses, *pause);
    return copy;
}

void plan_release(struct plan *plan)
{
    arrfree(plan->pauses);
}

void plan_remove(struct plan *plan, int index)
{
    arrdel(plan->pauses, index);
    if (index < arrlen(plan->pauses))
        plan->pauses[index].same_object = false;
    EACH (pause, plan->pauses) {
        if (pause->until == index)
            pause->until = UNTIL_QUIET;
        else if (pause->until > index)
            pause->until--;
    }
}

void plan_append(struct plan *plan, const struct plan *from, int first, int end)
{
    int shift = (int)arrlen(plan->pauses) - first;
    for (int i = first; i < end; i++) {
        struct pause pause = from->pauses[i];
        pause.until = pause.until >= first && pause.until < end ? pause.until + shift : UNTIL_QUIET;
        pause.same_object &= i > first;
        arrput(plan->pauses, pause);
    }
}

void plan_forget_names(struct plan *plan, int first)
{
    for (int i = first; i < arrlen(plan->pauses); i++) {
        if (plan->pauses[i].who == WHO_THREAD) {
            plan->pauses[i].who = WHO_FIRST;
            plan->pauses[i].thread = (struct thread_name){0};
        }
    }
}

int plan_length(const struct plan *plan)
{
    int length = 0;
    EACH (pause, plan->pauses)
        length += pause->limit_us > 0;
    return length;
}

bool plan_is_shuffle(const struct plan *plan)
{
    EACH (pause, plan->pauses)
        if (pause->visit == EVERY_VISIT)
            return true;
    return false;
}

struct plan plan_without_pauses(const struct plan *plan)
{
    return (struct plan){.poison = plan->poison, .variables = plan->variables};
}

struct plan plan_with_limits(const struct plan *plan, uint32_t least_us, uint32_t most_us)
{
    struct plan changed = plan_copy(plan);
    EACH (pause, changed.pauses)
        if (pause->limit_us)
            pause->limit_us = (uint32_t)fmin(fmax(pause->limit_us, least_us), most_us);
    return changed;
}
