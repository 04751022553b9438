/*
 * Lock-free code often reads what another thread may be writing, and throws the value away if a
 * guard word has changed meanwhile. That shows in the code on either side of the two accesses:
 *
 *   seqlock           the reader loads the guard before and after; the writer changed it before
 *   compare-and-swap  the reader loads the guard before, or is loading it, and exchanges it after
 *
 * The code is taken in order of address, with that of the callers and of what they call.
 */
#include "harness/explain/race_code.h"

/* A guard is close by. Without optimisation it is inside helpers, such as std::atomic's two. */
enum { FRAMES = 3, CALL_DEPTH = 3, NEAREST = 64 /* accesses on each side, in each frame */ };

struct access {
    int module;
    struct instruction code;
};

struct surroundings {
    struct access *before, *after; /* stb_ds arrays, nearest first */
    const struct access *own;      /* the first of `before`; NULL if a call makes the access */
};

/* Appends what a function touches from `start` up to `end`, going backwards if that is lower. */
static void add_accesses(struct image *image, int module, uint32_t start, uint32_t end, int depth,
                         long most, struct access **accesses)
{
    struct outline outline = image_outline(image, start);
    long step = end < start ? -1 : 1, first = outline.function.offset;
    long sites = arrlen(outline.instructions), calls = arrlen(outline.calls);
    long site = step < 0 ? sites - 1 : 0, call = step < 0 ? calls - 1 : 0;
    for (long at = start;
         at >= first && at <= first + outline.function.size && arrlen(*accesses) < most;
         at += step) {
        while (site >= 0 && site < sites && (outline.instructions[site].offset - at) * step < 0)
            site += step;
        while (call >= 0 && call < calls && (outline.calls[call].return_offset - at) * step < 0)
            call += step;
        if (site >= 0 && site < sites && outline.instructions[site].offset == at &&
            outline.instructions[site].size)
            arrput(*accesses, ((struct access){module, outline.instructions[site]}));
        /* A caller's frame is one byte before the return address of the call that is under way. */
        if (call >= 0 && call < calls && outline.calls[call].return_offset == at && at != start &&
            outline.calls[call].target && depth < CALL_DEPTH)
            add_accesses(image, module, outline.calls[call].target, UINT32_MAX, depth + 1, most,
                         accesses);
    }
    outline_release(&outline);
}

static struct surroundings surroundings_of(struct program *program, const struct frame *stack)
{
    struct surroundings around = {0};
    int frames = 0;
    EACH (frame, stack) {
        if (frame->inlined || frames++ >= FRAMES)
            continue;
        int module = (int)arrlen(program->modules) - 1;
        while (module >= 0 && !string_equal(program->modules[module]->name, frame->module))
            module--;
        struct image *image = module >= 0 ? program_image(program, module) : NULL;
        if (!image)
            continue;
        add_accesses(image, module, (uint32_t)frame->offset, 0, 0, arrlen(around.before) + NEAREST,
                     &around.before);
        add_accesses(image, module, (uint32_t)frame->offset + 1, UINT32_MAX, 0,
                     arrlen(around.after) + NEAREST, &around.after);
    }
    if (around.before && around.before->code.offset == stack->offset)
        around.own = around.before;
    return around;
}

/* Through a pointer, the same size and displacement have to do. */
static bool may_be_same_word(const struct access *a, const struct access *b)
{
    const struct instruction *x = &a->code, *y = &b->code;
    if (x->base != REGISTER_NEXT_PC && y->base != REGISTER_NEXT_PC)
        return x->size == y->size && x->displacement == y->displacement;
    if (x->base != y->base) /* unoptimised code takes a variable's address first */
        return x->size == y->size && !(x->base == REGISTER_NEXT_PC ? y : x)->displacement;
    return a->module == b->module &&
           x->offset + x->length + x->displacement == y->offset + y->length + y->displacement;
}

/* A second ordinary read of an ordinary variable is just one more race. */
static bool announces(struct program *program, const struct surroundings *writer,
                      const struct access *guard)
{
    EACH (access, writer->before)
        if (access != writer->own && access->code.flags & INSTRUCTION_WRITES &&
            may_be_same_word(access, guard) &&
            !write_is_ordinary(program, access->module, &access->code))
            return true;
    return false;
}

bool read_is_optimistic(struct program *program, const struct frame *reader,
                        const struct frame *writer)
{
    struct surroundings read = surroundings_of(program, reader);
    struct surroundings write = surroundings_of(program, writer);
    bool found = false;
    EACH (guard, read.before) {
        bool read_again = false;
        EACH (check, guard->code.flags & INSTRUCTION_WRITES ? NULL : read.after) {
            bool same = may_be_same_word(guard, check);
            found |= same && check->code.flags & INSTRUCTION_EXCHANGES;
            read_again |= same && !(check->code.flags & INSTRUCTION_WRITES);
        }
        found = found || (read_again && guard != read.own && announces(program, &write, guard));
    }
    arrfree(read.before);
    arrfree(read.after);
    arrfree(write.before);
    arrfree(write.after);
    return found;
}
