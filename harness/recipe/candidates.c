#include "harness/recipe/candidates.h"

#include "harness/common/memory.h"
#include "harness/program/demangle.h"

#include <string.h>

uint64_t anchor_symbol(struct symbols *symbols, uint64_t offset)
{
    const char *symbol = symbols_linkage_name(symbols, offset);
    return symbol ? hash_bytes(symbol, demangle_stem_length(symbol)) : 0;
}

void anchor_locate(struct anchor *anchor, struct symbols *symbols)
{
    uint64_t offset = anchor->offset - (anchor->kind == SITE_CALL);
    const char *symbol = symbols_linkage_name(symbols, offset);
    if (symbol) {
        anchor->function = demangle_function(symbol);
        anchor->symbol = anchor_symbol(symbols, offset);
        anchor->cold = strstr(symbol, ".cold");
    }
    struct frame *frames = NULL;
    symbols_frames(symbols, offset, &frames);
    const struct frame *frame = frames_culprit(frames);
    anchor->inlined = frame->inlined ? string_copy(frame->function) : NULL;
    anchor->file = string_copy(frame->file);
    anchor->source = string_copy(frame->source);
    anchor->line = frame->line;
    int declared = symbols_function_line(symbols, offset, (int)(frame - frames));
    if (declared && frame->line >= declared)
        anchor->line_in_function = frame->line - declared + 1;
    frames_free(frames);
}

static struct anchor describe_instruction(const struct instruction *instruction,
                                          struct image *image, struct symbols *symbols)
{
    struct anchor anchor = {.access = ACCESS_CALL, .size = instruction->size};
    if (instruction->flags & INSTRUCTION_NAMED) {
        anchor.target = demangle_function(image_callee(image, instruction));
        return anchor;
    }
    anchor.access = !(instruction->flags & INSTRUCTION_WRITES) ? ACCESS_READ
                    : instruction->flags & INSTRUCTION_READS   ? ACCESS_UPDATE
                                                               : ACCESS_WRITE;
    uint64_t address = instruction->displacement, start;
    if (instruction->base == REGISTER_NEXT_PC)
        address += instruction->offset + instruction->length;
    else if (instruction->base != REGISTER_NONE)
        anchor.field = instruction->displacement;
    if (instruction->base == REGISTER_NEXT_PC || instruction->base == REGISTER_NONE)
        anchor.target = symbols_variable(symbols, address, &start);
    if (anchor.target)
        anchor.field = (int)(address - start);
    return anchor;
}

static struct anchor describe_call(const struct outgoing_call *call, struct symbols *symbols)
{
    return (struct anchor){.access = ACCESS_CALL,
                           .target = call->import   ? demangle_function(call->import)
                                     : call->target ? symbols_function(symbols, call->target)
                                                    : NULL};
}

struct candidates candidates_find(struct program *program, int module, uint64_t offset,
                                  enum site_kind kind)
{
    struct image *image = program_image(program, module);
    struct symbols *symbols = program_symbols(program, module);
    struct outline outline = image ? image_outline(image, offset) : (struct outline){0};
    struct candidates candidates = {.function = outline.function};
    if (kind == SITE_CALL) {
        EACH (call, outline.calls)
            arrput(candidates.all, ((struct candidate){describe_call(call, symbols),
                                                       {.offset = call->return_offset}}));
    } else {
        EACH (instruction, outline.instructions)
            arrput(candidates.all,
                   ((struct candidate){describe_instruction(instruction, image, symbols),
                                       *instruction}));
    }
    EACH (candidate, candidates.all) {
        struct anchor *anchor = &candidate->anchor;
        anchor->kind = kind;
        anchor->offset = candidate->instruction.offset;
        anchor->shape = outline.shape;
        anchor->from_start = (int)(anchor->offset - outline.function.offset);
        anchor_locate(anchor, symbols);
    }
    outline_release(&outline);
    return candidates;
}

void candidates_release(struct candidates *candidates)
{
    EACH (candidate, candidates->all)
        anchor_release(&candidate->anchor);
    arrfree(candidates->all);
}

const char *anchor_owner(const struct anchor *anchor)
{
    return anchor->inlined ? anchor->inlined : anchor->function;
}

bool names_agree(const char *a, const char *b)
{
    return a && b && (!strcmp(a, b) || !strcmp(unqualified(a), b) || !strcmp(a, unqualified(b)));
}

/* An increment is a read and a write in one build, and a single update in another. */
static bool same_deed(const struct anchor *a, const struct anchor *b)
{
    return (a->access == b->access || (a->access >= ACCESS_WRITE && b->access >= ACCESS_WRITE)) &&
           string_equal(a->target, b->target) && a->field == b->field &&
           (a->target || a->size == b->size);
}

const struct candidate **candidates_alike(const struct candidates *candidates,
                                          const struct anchor *model)
{
    const struct candidate **alike = NULL;
    EACH (candidate, candidates->all)
        if (same_deed(model, &candidate->anchor))
            arrput(alike, candidate);
    return alike;
}

static bool same_text(const struct anchor *a, const struct anchor *b)
{
    return a->source && string_equal(a->source, b->source) &&
           names_agree(anchor_owner(a), anchor_owner(b));
}

int *candidates_twin_lines(const struct candidates *candidates, const struct anchor *model)
{
    int *lines = NULL;
    EACH (candidate, candidates->all) {
        if (!same_text(model, &candidate->anchor))
            continue;
        long at = 0;
        while (at < arrlen(lines) && lines[at] < candidate->anchor.line)
            at++;
        if (at == arrlen(lines) || lines[at] != candidate->anchor.line)
            arrins(lines, at, candidate->anchor.line);
    }
    return lines;
}

/*
 * How well a site stands in for another on the same line; 0 if it does not. A line seldom writes
 * twice, so a write will do even if one build reaches the variable through a register.
 */
static int fit(const struct anchor *model, const struct anchor *site)
{
    if (same_deed(model, site))
        return 3;
    if (model->access >= ACCESS_WRITE && site->access >= ACCESS_WRITE)
        return !model->target || !site->target || !strcmp(model->target, site->target);
    bool reads = model->access == ACCESS_READ && site->access == ACCESS_UPDATE;
    return reads && string_equal(model->target, site->target) && model->field == site->field ? 2
                                                                                             : 0;
}

const struct candidate **candidates_on_line(const struct candidates *candidates,
                                            const struct anchor *model, int line)
{
    const struct candidate **best = NULL;
    int best_fit = 1;
    EACH (candidate, candidates->all) {
        const struct anchor *site = &candidate->anchor;
        int its_fit = site->line == line && same_text(model, site) ? fit(model, site) : 0;
        if (its_fit > best_fit) {
            best_fit = its_fit;
            arrfree(best);
        }
        if (its_fit == best_fit)
            arrput(best, candidate);
    }
    return best;
}
