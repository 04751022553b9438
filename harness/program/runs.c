/*
 * A run is as short as a jump allows, so each of its instructions starts inside that jump, whose
 * bytes all trap. A branch that we do not know of, as through a jump table, therefore either misses
 * the run or is caught and sent on. Known targets only ever start a run, as a trap is slow.
 */
#include "harness/program/runs.h"

#include "harness/common/memory.h"

enum { LONGEST_BRIDGE = 8 }; /* instructions */

struct chooser {
    const struct decoded *body;
    struct span code;
    bool *is_target; /* for each byte of the code */
    struct instruction *moved;
    long end; /* in the body, of the last run */
};

static uint32_t end_of(const struct instruction *instruction)
{
    return instruction->offset + instruction->length;
}

static bool leaves(const struct decoded *decoded)
{
    return decoded->flow == FLOW_JUMP || decoded->flow == FLOW_END;
}

/* A branch over a prefix enters in its middle, so only its first byte may change. */
static bool is_overlapped(const struct decoded *body, long index)
{
    return index + 1 < arrlen(body) &&
           body[index + 1].instruction.offset < end_of(&body[index].instruction);
}

/* Whether a copy of the instruction at `index` can come after a copy of the one before it. */
static bool follows(const struct decoded *body, long index)
{
    const struct decoded *own = &body[index], *before = own - 1;
    return own->instruction.offset == end_of(&before->instruction) && own->instruction.form &&
           before->instruction.form && !is_overlapped(body, index) && !leaves(before) &&
           before->flow != FLOW_CALL;
}

/* Whether one jump can also cover both. Padding aligns the target of some branch. */
static bool joins(const struct chooser *chooser, long index)
{
    const struct decoded *body = chooser->body;
    return index > 0 && index < arrlen(body) && follows(body, index) &&
           !body[index - 1].is_padding &&
           !chooser->is_target[body[index].instruction.offset - chooser->code.address];
}

/* Whether padding that nothing runs fills the bytes from `start` up to `end`. */
static bool is_spare(const struct chooser *chooser, uint32_t start, uint32_t end)
{
    struct span code = chooser->code;
    struct decoded padding;
    for (size_t at = start - code.address; at < end - code.address;
         at += padding.instruction.length)
        if (at >= code.size || chooser->is_target[at] ||
            !decoder_decode(code.bytes + at, code.size - at, code.address + at, 0, &padding) ||
            !padding.is_padding)
            return false;
    return true;
}

/*
 * Copies what lies between the last run and the next, so that a thread goes from one stub to the
 * other without the three jumps of leaving and entering. The originals stay as they are.
 */
static void bridge(struct chooser *chooser, long next)
{
    bool is_straight = chooser->moved && next - chooser->end <= LONGEST_BRIDGE;
    for (long i = chooser->end; is_straight && i < next; i++)
        is_straight = follows(chooser->body, i) && chooser->body[i].flow != FLOW_CALL;
    for (long i = chooser->end; is_straight && i < next; i++)
        arrput(chooser->moved, chooser->body[i].instruction);
}

static void add_run(struct chooser *chooser, long site)
{
    const struct decoded *body = chooser->body;
    long first = site, last = site;
#define IS_SHORT (end_of(&body[last].instruction) - body[first].instruction.offset < JUMP_BYTES)
    bool alone = is_overlapped(body, site);
    /* A moved call upsets the processor's guesses at returns, so it is taken last. */
    while (!alone && IS_SHORT && joins(chooser, last + 1) && body[last + 1].flow != FLOW_CALL)
        last++;
    while (!alone && IS_SHORT && first >= chooser->end && joins(chooser, first))
        first--;
    bool extends_last = first < chooser->end;
    if (!alone && !extends_last && IS_SHORT && joins(chooser, last + 1))
        last++;
    bool fits =
        !IS_SHORT || (leaves(&body[last]) && is_spare(chooser, end_of(&body[last].instruction),
                                                      body[first].instruction.offset + JUMP_BYTES));
#undef IS_SHORT
    if (!extends_last && !fits)
        first = last = site;
    if (!extends_last)
        bridge(chooser, first);
    for (long i = extends_last ? chooser->end : first; i <= last; i++) {
        arrput(chooser->moved, body[i].instruction);
        if (i == first)
            arrlast(chooser->moved).patch = fits && !alone ? PATCH_JUMP : PATCH_TRAP;
    }
    chooser->end = last + 1;
}

struct instruction *runs_choose(const struct decoded *body, struct span code)
{
    AUTO_FREE bool *is_target = allocate(code.size + 1);
    struct chooser chooser = {.body = body, .code = code, .is_target = is_target};
    EACH (decoded, body)
        if (decoded->target - code.address < code.size)
            is_target[decoded->target - code.address] = true;
    for (long i = 0; i < arrlen(body); i++)
        if (i >= chooser.end && body[i].instruction.flags)
            add_run(&chooser, i);
    return chooser.moved;
}
