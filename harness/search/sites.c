/* What is known of each site: who visits it, and how much attention it deserves. */
#include "harness/search/knowledge.h"

#include "harness/program/policy.h"

#include <fnmatch.h>
#include <string.h>

/* A standard library is seldom at fault, though its callers' races show inside it. */
static const double SYSTEM_WEIGHT = 0.3, FOCUSED_WEIGHT = 200, PREFERRED_WEIGHT = 100;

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
    char *const *globs = search->runner->cell->focus;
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

static bool is_system(struct program *program, const struct site *site)
{
    if (site->module == NO_MODULE)
        return false;
    if (module_is_system(program->modules[site->module]->path))
        return true;
    AUTO_FREE char *function =
        symbols_function(program_symbols(program, site->module), site->instruction.offset);
    return policy_is_system_code(function, NULL);
}

double site_weight(struct search *search, int site)
{
    struct site_knowledge *known = site_knowledge(search, site);
    const struct site *place = &search->program->sites[site];
    if (known->banned || (place->kind == SITE_INSTRUCTION && !search->instructions))
        return 0;
    if (!known->weight)
        known->weight = is_in_focus(search, site)           ? FOCUSED_WEIGHT
                        : is_system(search->program, place) ? SYSTEM_WEIGHT
                                                            : 1;
    return known->preferred ? known->weight * PREFERRED_WEIGHT : known->weight;
}

int site_of_life(struct search *search, enum site_kind kind)
{
    return program_site(search->program, (struct site){.kind = kind, .module = NO_MODULE});
}

bool search_missed_focus(const struct search *search)
{
    return search->runner->cell->focus && arrlen(search->seen) && !search->focus_matched;
}
