#include "harness/recipe/anchor.h"

#include "harness/common/memory.h"
#include "harness/recipe/candidates.h"

void anchor_release(struct anchor *anchor)
{
    free(anchor->module);
    free(anchor->function);
    free(anchor->inlined);
    free(anchor->file);
    free(anchor->source);
    free(anchor->target);
    *anchor = (struct anchor){0};
}

/* Frees the list. */
static struct ordinal ordinal_in(const struct candidate **list, const struct candidate *candidate)
{
    struct ordinal ordinal = {0};
    EACH (entry, list)
        if (*entry == candidate)
            ordinal = (struct ordinal){(int)(entry - list) + 1, (int)arrlen(list)};
    arrfree(list);
    return ordinal;
}

static bool has_unique_shape(struct image *image, struct function function, uint64_t shape)
{
    uint64_t *offsets = NULL;
    int sharers = 0;
    image_functions_of_size(image, function.size, &offsets);
    for (long i = 0; i < arrlen(offsets) && sharers < 2; i++) {
        struct outline outline = image_outline(image, offsets[i]);
        sharers += outline.shape == shape;
        outline_release(&outline);
    }
    arrfree(offsets);
    return sharers == 1;
}

/* Takes the anchor out of the candidates. */
static struct anchor take_ranked(const struct candidates *candidates, struct candidate *candidate,
                                 struct image *image)
{
    struct anchor anchor = candidate->anchor;
    anchor.alike = ordinal_in(candidates_alike(candidates, &anchor), candidate);
    anchor.on_line = ordinal_in(candidates_on_line(candidates, &anchor, anchor.line), candidate);
    int *lines = candidates_twin_lines(candidates, &anchor);
    EACH (line, lines)
        if (*line == anchor.line)
            anchor.twin = (struct ordinal){(int)(line - lines) + 1, (int)arrlen(lines)};
    arrfree(lines);
    if (has_unique_shape(image, candidates->function, anchor.shape))
        anchor.function_size = (int)candidates->function.size;
    candidate->anchor = (struct anchor){0};
    return anchor;
}

struct anchor anchor_make(struct program *program, int index)
{
    /* A pause that was itself not found stays so: it becomes an instruction in no module. */
    struct site site =
        index == NO_SITE ? (struct site){.module = NO_MODULE} : program->sites[index];
    struct anchor anchor = {.kind = site.kind, .offset = site.instruction.offset};
    if (site.module == NO_MODULE)
        return anchor;
    struct candidates candidates =
        candidates_find(program, site.module, anchor.offset - (site.kind == SITE_CALL), site.kind);
    struct candidate *own = NULL;
    EACH (candidate, candidates.all)
        if (candidate->anchor.offset == anchor.offset)
            own = candidate;
    if (own)
        anchor = take_ranked(&candidates, own, program_image(program, site.module));
    else
        anchor_locate(&anchor, program_symbols(program, site.module));
    candidates_release(&candidates);
    anchor.call = site.call;
    anchor.module = string_copy(program->modules[site.module]->name);
    anchor.key = program->modules[site.module]->key;
    return anchor;
}
