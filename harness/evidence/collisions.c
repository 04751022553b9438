#include "harness/evidence/collisions.h"

#include "harness/common/memory.h"

/* Every trial is scanned. These keep the scan linear however many threads a shuffle holds. */
enum { MOST_HELD = 32, MOST_COLLISIONS = 64 };

/* What a call does to its first argument, or to the state with this number. */
static const struct import {
    const char *names[12];
    struct intent intent;
} imports[] = {
    {{"strcpy", "stpcpy", "sprintf", "__strcpy_chk", "__sprintf_chk"},
     {.shared = SHARED_MEMORY, .writes = true}},
    {{"read", "write", "readv", "writev", "pread", "pwrite", "pread64", "pwrite64", "send", "recv",
      "sendmsg", "recvmsg"},
     {.shared = SHARED_DESCRIPTOR}},
    {{"gmtime", "localtime"}, {.shared = SHARED_IN_LIBC, .address = 1, .writes = true}},
    {{"asctime", "ctime"}, {.shared = SHARED_IN_LIBC, .address = 2, .writes = true}},
    {{"strtok"}, {.shared = SHARED_IN_LIBC, .address = 3, .writes = true}},
};

/* False if the site's nature does not say what it touches. */
static bool read_site(struct program *program, const struct site *site, struct intent *intent)
{
    int flags = site->instruction.flags;
    if (site->kind == SITE_CALL) {
        intent->shared = site->call == CALL_CLOSE ? SHARED_DESCRIPTOR : SHARED_MEMORY;
        intent->callee = site->call == CALL_CLOSE ? "close" : "free";
        intent->writes = true;
        return site->call == CALL_CLOSE || site->call == CALL_FREE;
    }
    if (site->kind != SITE_INSTRUCTION || !(flags & INSTRUCTION_NAMED)) {
        intent->size = site->instruction.size;
        intent->writes = flags & INSTRUCTION_WRITES;
        intent->locked = flags & INSTRUCTION_ATOMIC;
        return site->kind == SITE_INSTRUCTION && intent->size;
    }
    struct image *image = program_image(program, site->module);
    const char *callee = image ? image_callee(image, &site->instruction) : NULL;
    for (const struct import *import = imports; callee && import < imports + COUNT_OF(imports);
         import++)
        for (size_t i = 0; i < COUNT_OF(import->names); i++)
            if (string_equal(import->names[i], callee)) {
                *intent = import->intent;
                intent->callee = import->names[i];
                return true;
            }
    return false;
}

struct scan {
    const struct plan *plan;
    struct program *program;
    struct planned {
        bool looked_up, touches;
        struct intent intent;
    } * pauses; /* in step with the plan's */
};

/* False if the pause does not say which bytes come next. */
static bool read_intent(struct scan *scan, const struct event *event, struct intent *intent)
{
    if (event->pause.index < 0 || event->pause.index >= arrlen(scan->plan->pauses))
        return false;
    const struct pause *pause = &scan->plan->pauses[event->pause.index];
    struct planned *planned = &scan->pauses[event->pause.index];
    if (!planned->looked_up && !pause->after && pause->site != NO_SITE)
        planned->touches =
            read_site(scan->program, &scan->program->sites[pause->site], &planned->intent);
    planned->looked_up = true;
    *intent = planned->intent;
    intent->pause = event;
    intent->site = pause->site;
    if (intent->shared == SHARED_MEMORY) {
        intent->address = event->pause.address;
        intent->size = intent->callee ? event->pause.size : intent->size;
    } else {
        /* Only the low half of an int's register is set. */
        intent->address = intent->address ?: (uint32_t)event->pause.address;
        intent->size = 1;
    }
    return planned->touches && intent->address && intent->size &&
           (intent->shared != SHARED_DESCRIPTOR || intent->address <= INT32_MAX);
}

static bool collide(const struct log *log, const struct intent *a, const struct intent *b)
{
    const struct log_thread *one = &log->threads[a->pause->thread];
    const struct log_thread *other = &log->threads[b->pause->thread];
    return a->shared == b->shared &&
           (a->address - b->address < b->size || b->address - a->address < a->size) &&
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
                                  struct program *program)
{
    if (!arrlen(plan->pauses))
        return NULL;
    AUTO_FREE struct planned *pauses = allocate(arrlenu(plan->pauses) * sizeof *pauses);
    struct scan scan = {plan, program, pauses};
    struct collision *found = NULL;
    struct intent held[MOST_HELD], next;
    int count = 0;
    EACH (event, log->events) {
        if (event->kind != EVENT_PAUSE && event->kind != EVENT_RESUME)
            continue;
        for (int i = count; i--;)
            if (held[i].pause->thread == event->thread)
                held[i] = held[--count];
        if (event->kind != EVENT_PAUSE || !read_intent(&scan, event, &next))
            continue;
        for (int i = 0; i < count && arrlen(found) < MOST_COLLISIONS; i++)
            if (collide(log, &held[i], &next))
                add_once(&found, (struct collision){{held[i], next}});
        if (count < MOST_HELD)
            held[count++] = next;
    }
    return found;
}
