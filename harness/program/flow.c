/*
 * A patch in data corrupts it, and hand-written assembly keeps tables inside functions. So we
 * follow branches from the entry. That misses the cases of a switch and landing pads; in a function
 * that can have those, we also decode the gaps, and keep them only if all of it fits together.
 */
#include "harness/program/flow.h"

#include "harness/common/memory.h"

enum mark {
    MARK_START = 1,  /* of an instruction */
    MARK_INSIDE = 2, /* one of its other bytes */
    MARK_DATA = 4,   /* an operand points here */
};

struct walk {
    struct span code;
    const struct unwind_entry *entry;
    uint8_t *marks;
    struct decoded *found;
    bool indirect; /* it jumps to a computed address */
    bool confused; /* some path met bytes that do not decode, or that decode in two ways */
    bool new_data;
};

/* Returns whether the next instruction may run after this one. */
static bool record(struct walk *walk, size_t at, const struct decoded *decoded, size_t **pending)
{
    size_t size = walk->code.size, length = decoded->instruction.length;
    for (size_t i = 0; i < length; i++) {
        walk->confused |= walk->marks[at + i] != 0;
        walk->marks[at + i] |= i ? MARK_INSIDE : MARK_START;
    }
    arrput(walk->found, *decoded);
    size_t data = decoded->address - walk->code.address;
    if (data > 0 && data < size && !(walk->marks[data] & MARK_DATA)) {
        walk->marks[data] |= MARK_DATA;
        walk->new_data = true;
    }
    size_t target = decoded->target - walk->code.address;
    bool inward = target > 0 && target < size;
    if (inward)
        arrput(*pending, target);
    walk->indirect |= decoded->flow == FLOW_JUMP && !decoded->target;
    /* A call into the function's own body is a way to get the address of what follows it. */
    if (decoded->flow == FLOW_CALL && inward && at + length < target)
        walk->marks[at + length] |= MARK_DATA;
    return decoded->flow != FLOW_JUMP && decoded->flow != FLOW_END;
}

static void follow(struct walk *walk, size_t start)
{
    size_t *pending = NULL;
    arrput(pending, start);
    while (arrlen(pending)) {
        struct decoded decoded;
        for (size_t at = arrpop(pending);
             at < walk->code.size && !(walk->marks[at] & (MARK_START | MARK_DATA));
             at += decoded.instruction.length) {
            bool valid =
                decoder_decode(walk->code.bytes + at, walk->code.size - at, walk->code.address + at,
                               walk->entry->frame_registers, &decoded);
            walk->confused |= !valid;
            if (!valid || !record(walk, at, &decoded, &pending))
                break;
        }
    }
    arrfree(pending);
}

static void fill_gaps(struct walk *walk)
{
    bool in_data = false;
    for (size_t at = 0; at < walk->code.size && !walk->confused; at++) {
        if (walk->marks[at])
            in_data = walk->marks[at] & MARK_DATA;
        else if (!in_data)
            follow(walk, at);
    }
}

/* Forgets all but where data was seen. */
static void walk_again(struct walk *walk, bool with_gaps)
{
    for (size_t at = 0; at < walk->code.size; at++)
        walk->marks[at] &= MARK_DATA;
    arrfree(walk->found);
    walk->indirect = walk->confused = walk->new_data = false;
    follow(walk, 0);
    if (with_gaps && (walk->indirect || walk->entry->side_entrances))
        fill_gaps(walk);
}

static int by_offset(const void *a, const void *b)
{
    uint32_t first = ((const struct decoded *)a)->instruction.offset;
    uint32_t second = ((const struct decoded *)b)->instruction.offset;
    return (first > second) - (first < second);
}

struct decoded *flow_decode(struct span code, const struct unwind_entry *entry)
{
    AUTO_FREE uint8_t *marks = allocate(code.size);
    struct walk walk = {.code = code, .entry = entry, .marks = marks};
    walk_again(&walk, true);
    if (walk.new_data)
        walk_again(&walk, true);
    if (walk.confused || walk.new_data)
        walk_again(&walk, false);
    /* A branch may skip a prefix; a patch at its target would split the longer instruction. */
    EACH (decoded, walk.found)
        if (marks[decoded->instruction.offset - code.address] != MARK_START)
            decoded->instruction.flags = decoded->instruction.form = 0;
    if (walk.found)
        qsort(walk.found, arrlen(walk.found), sizeof *walk.found, by_offset);
    return walk.found;
}
