/* Meetings that no order of whole instructions gives: inside a copy, and past a buffered store. */
#include "harness/search/knowledge.h"

static struct pause *add(struct plan *plan, struct pause like, const struct side *side, int site)
{
    like.until = (int)arrlen(plan->pauses) + 1;
    return pause_add(plan, like, (struct moment){site, side->begin.visit, false}, WHO_THREAD,
                     &side->thread);
}

static bool add_torn_copy(struct plan *plan, struct pause like, const struct side *copier,
                          const struct side *other)
{
    if (!copier->is_long_copy)
        return false;
    add(plan, like, other, other->begin.site);
    struct pause *middle = add(plan, like, copier, copier->begin.site);
    middle->halfway = true;
    middle->until = UNTIL_QUIET;
    return true;
}

static int site_of(struct search *search, int module, const struct instruction *instruction)
{
    return program_site(search->program,
                        (struct site){SITE_INSTRUCTION, module, .instruction = *instruction});
}

/*
 * Each thread stores to its own word and then loads the other's. If the reader's store is buffered,
 * both see the old values. With no call between the writer's two steps, nothing can drain it.
 */
static bool add_overtaking(struct search *search, struct plan *plan, struct pause like,
                           const struct side *reader, const struct side *writer)
{
    struct site load = search->program->sites[reader->begin.site];
    struct site write = search->program->sites[writer->begin.site];
    if (load.kind != SITE_INSTRUCTION || !write.instruction.next_load)
        return false;
    struct image *own = program_image(search->program, load.module);
    struct image *theirs = program_image(search->program, write.module);
    const struct instruction *store = own ? image_store_before(own, load.instruction.offset) : NULL;
    const struct instruction *read =
        theirs ? image_moved_at(theirs, write.instruction.offset + write.instruction.next_load)
               : NULL;
    if (!store || !read || !instruction_can_be_overtaken(store))
        return false;
    int buffered = site_of(search, load.module, store),
        misled = site_of(search, write.module, read);
    if (!conflict_is_known(search, buffered, misled))
        return false;
    add(plan, like, writer, writer->begin.site);
    add(plan, like, reader, buffered)->halfway = true;
    struct pause *marker = add(plan, like, writer, misled);
    marker->after = true;
    marker->until = UNTIL_QUIET;
    marker->limit_us = 0;
    return true;
}

bool halfway_add_meeting(struct search *search, struct plan *plan, struct pause like,
                         const struct meeting *meeting, int attempt)
{
    for (int i = attempt; i < attempt + 2; i++) {
        const struct side *one = &meeting->sides[i % 2], *other = &meeting->sides[(i + 1) % 2];
        if (add_torn_copy(plan, like, one, other) || add_overtaking(search, plan, like, one, other))
            return true;
    }
    return false;
}
