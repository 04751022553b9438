/* What is known of each site: who visits it, and how much attention it deserves. */
#include "harness/search/knowledge.h"

#include <fnmatch.h>
#include <string.h>

/* A standard library is seldom at fault, though its callers' races show inside it. */
static const double SYSTEM_WEIGHT = 0.3, SYSTEM_ATOMIC_WEIGHT = 0.12, FOCUSED_WEIGHT = 200;
enum { NEARBY_BYTES = 256 };

struct site_knowledge *site_knowledge(struct search *search, int site)
{
    while (arrlen(search->sites) <= site)
        arrput(search->sites, (struct site_knowledge){0});
    return &search->sites[site];
}

void site_note_visit(struct search *search, int site, const struct thread_name *thread,
                     uint32_t visit)
{
    struct site_knowledge *known = site_knowledge(search, site);
    if (!known->visitor_count)
        arrput(search->seen, site);
    known->visits = visit > known->visits ? visit : known->visits;
    for (int i = 0; i < VISITORS && i < known->visitor_count; i++) {
        struct visitor *visitor = &known->visitors[i];
        if (memcmp(&visitor->thread, thread, sizeof *thread) == 0) {
            visitor->visits = visit > visitor->visits ? visit : visitor->visits;
            return;
        }
    }
    if (visit > 1)
        return;
    long slot = known->visitor_count++;
    if (slot >= VISITORS)
        slot = (long)random_below(&search->random, (uint64_t)known->visitor_count);
    if (slot < VISITORS)
        known->visitors[slot] = (struct visitor){*thread, visit};
}

static bool is_named(char *const *globs, const char *name)
{
    EACH (glob, globs)
        if (name && (fnmatch(*glob, name, 0) == 0 || strstr(name, *glob)))
            return true;
    return false;
}

static bool is_in_focus(struct search *search, int site)
{
    char *const *globs = search->cell->focus;
    struct frame *frames = NULL;
    if (globs)
        program_site_frames(search->program, site, &frames);
    bool focused = false;
    EACH (frame, frames)
        focused |= is_named(globs, frame->function) || is_named(globs, frame->file) ||
                   is_named(globs, frame->module);
    frames_free(frames);
    search->focus_matched |= focused;
    return focused;
}

uint64_t function_at(struct search *search, struct place place)
{
    struct image *image =
        search->instructions ? program_image(search->program, place.module) : NULL;
    long function = image ? image_function_at(image, (uint32_t)place.offset) : -1;
    return hash_mix((uint64_t)place.module,
                    function >= 0 ? (uint64_t)function : ~(place.offset / NEARBY_BYTES));
}

uint64_t site_function(struct search *search, int site)
{
    struct site_knowledge *known = site_knowledge(search, site);
    const struct site *place = &search->program->sites[site];
    if (!known->function && place->module != NO_MODULE)
        known->function =
            function_at(search, (struct place){place->module, place->instruction.offset});
    return known->function ?: place->kind;
}

static struct site_knowledge *weigh(struct search *search, int site)
{
    struct site_knowledge *known = site_knowledge(search, site);
    const struct site *place = &search->program->sites[site];
    if (known->weight)
        return known;
    bool atomic = place->instruction.flags & INSTRUCTION_ATOMIC;
    known->weight = is_in_focus(search, site)                        ? FOCUSED_WEIGHT
                    : !program_site_is_system(search->program, site) ? 1
                    : atomic                                         ? SYSTEM_ATOMIC_WEIGHT
                                                                     : SYSTEM_WEIGHT;
    return known;
}

double site_weight(struct search *search, int site)
{
    const struct site_knowledge *known = weigh(search, site);
    if (known->banned ||
        (search->program->sites[site].kind == SITE_INSTRUCTION && !search->instructions))
        return 0;
    return known->weight * preference_for(search, site);
}
