#include "harness/evidence/collisions.h"

#include "harness/common/memory.h"
#include "harness/common/random.h"
#include "harness/program/elf_file.h"
#include "harness/trace/library.h"

/* Every trial is scanned. These keep the scan linear however many threads a shuffle holds. */
enum { MOST_HELD = 32, MOST_COLLISIONS = 64 };

static const char *const string_writers[] = {"*printf", "*printf_chk", "*cpy", "*cpy_chk", NULL};
/* Not memcmp, into which compilers merge comparisons that the source may never come to. */
static const char *const string_readers[] = {"str*", "ato?", "puts", NULL};

/* False unless the call is sure to touch it. Much in the library's table is only likely. */
static bool read_import(const char *callee, const struct event *event, struct intent *intent)
{
    const struct library_call *call = library_find(callee);
    intent->is_call = true;
    intent->space = call->space;
    intent->writes = call->first != TOUCH_USE && call->first != TOUCH_READ;
    if (call->space == SPACE_HIDDEN) {
        /* Not the table's state: its families share less than they seem to. */
        intent->address = hash_text(callee);
        return string_equal(call->state, "strtok") || string_equal(call->state, "time");
    }
    if (call->space == SPACE_DESCRIPTORS)
        return true;
    /* Of a string, only the first byte is sure. */
    bool is_range = call->length == LENGTH_GIVEN;
    intent->size = is_range ? event->pause.size : event->pause.size > 0;
    if (call->first == TOUCH_READ)
        return matches_any(callee, string_readers);
    return call->first == TOUCH_WRITE && (is_range || matches_any(callee, string_writers));
}

/* False if the pause does not say which bytes come next. */
static bool read_intent(const struct event *event, const struct plan *plan, struct program *program,
                        struct intent *intent)
{
    if (event->pause.index < 0 || event->pause.index >= arrlen(plan->pauses))
        return false;
    const struct pause *pause = &plan->pauses[event->pause.index];
    if (pause->after || pause->site == NO_SITE)
        return false;
    const struct site *site = &program->sites[pause->site];
    int flags = site->instruction.flags;
    *intent = (struct intent){
        .pause = event, .site = pause->site, .address = event->pause.argument, .size = 1};
    if (site->kind == SITE_CALL && site->call == CALL_CLOSE) {
        intent->space = SPACE_DESCRIPTORS;
        intent->is_call = true;
        intent->writes = true;
    } else if (site->kind == SITE_INSTRUCTION && !(flags & INSTRUCTION_NAMED)) {
        intent->address = event->pause.address;
        intent->size = site->instruction.size;
        intent->writes = flags & INSTRUCTION_WRITES;
        intent->locked = flags & INSTRUCTION_ATOMIC;
    } else if (site->kind != SITE_INSTRUCTION ||
               !read_import(program_callee(program, site), event, intent)) {
        return false;
    }
    if (intent->space != SPACE_DESCRIPTORS)
        return intent->address && intent->size;
    intent->address = (uint32_t)intent->address; /* only that half of an int's register is set */
    return intent->address <= INT32_MAX;
}

static bool collide(const struct log *log, const struct intent *a, const struct intent *b)
{
    const struct log_thread *one = &log->threads[a->pause->thread];
    const struct log_thread *other = &log->threads[b->pause->thread];
    return a->space == b->space &&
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
    struct collision *found = NULL;
    struct intent held[MOST_HELD], next;
    int count = 0;
    EACH (event, log->events) {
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
