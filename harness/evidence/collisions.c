#include "harness/evidence/collisions.h"

#include "harness/common/memory.h"

/* Every trial is scanned. These keep the scan linear however many threads a shuffle holds. */
enum { MOST_HELD = 32, MOST_COLLISIONS = 64 };

/* False if the pause does not say which bytes come next. */
static bool read_intent(const struct event *pause, const struct plan *plan,
                        const struct program *program, struct intent *intent)
{
    if (pause->site < 0 || pause->site >= arrlen(plan->pauses) || !pause->address)
        return false;
    const struct pause *planned = &plan->pauses[pause->site];
    if (planned->after || planned->site == NO_SITE)
        return false;
    const struct site *site = &program->sites[planned->site];
    *intent = (struct intent){.pause = pause,
                              .site = planned->site,
                              .address = pause->address,
                              .size = site->instruction.size,
                              .writes = site->instruction.flags & INSTRUCTION_WRITES,
                              .locked = site->instruction.flags & INSTRUCTION_ATOMIC};
    return site->kind == SITE_INSTRUCTION && intent->size;
}

static bool collide(const struct log *log, const struct intent *a, const struct intent *b)
{
    const struct log_thread *one = &log->threads[a->pause->thread];
    const struct log_thread *other = &log->threads[b->pause->thread];
    return (a->address - b->address < b->size || b->address - a->address < a->size) &&
           (a->writes || b->writes) && one->pid == other->pid && one->image == other->image;
}

uint64_t collision_key(const struct collision *collision)
{
    uint64_t a = (uint32_t)collision->sides[0].site, b = (uint32_t)collision->sides[1].site;
    return a < b ? a << 32 | b : b << 32 | a;
}

static void add_once(struct collision **found, struct collision collision)
{
    EACH (known, *found)
        if (collision_key(known) == collision_key(&collision))
            return;
    arrput(*found, collision);
}

struct collision *collisions_find(const struct log *log, const struct plan *plan,
                                  const struct program *program)
{
    struct collision *found = NULL;
    struct intent held[MOST_HELD], next;
    int count = 0;
    EACH (event, plan->pauses ? log->events : NULL) {
        if (event->kind != EVENT_PAUSE && event->kind != EVENT_RESUME)
            continue;
        for (int i = count; i--;)
            if (held[i].pause->thread == event->thread)
                held[i] = held[--count];
        if (event->kind != EVENT_PAUSE || !read_intent(event, plan, program, &next))
            continue;
        for (int i = 0; i < count && arrlen(found) < MOST_COLLISIONS; i++)
            if (collide(log, &held[i], &next))
                add_once(&found, (struct collision){{held[i], next}});
        if (count < MOST_HELD)
            held[count++] = next;
    }
    return found;
}
