#include "harness/failure/identity.h"

#include "harness/common/memory.h"
#include "harness/common/random.h"

uint64_t identity_key(const struct identity *identity)
{
    uint64_t words = identity->test ?: identity->line;
    return words ? hash_mix(identity->place, words) : identity->place;
}

static enum match match_one(const struct sought *sought, const struct identity *known,
                            const struct identity *seen)
{
    bool is_same_test = known->test == seen->test && identity_key(seen) != sought->unrelated;
    /* With more probes, a run stops before whatever the use of the block had led to. */
    bool came_first = seen->caught_early && !known->caught_early && is_same_test;
    if (known->kind != seen->kind)
        return came_first ? MATCH_STAND_IN : MATCH_NONE;
    /* A recipe need not say more of its failure than the kind. */
    if (!known->place || identity_key(known) == identity_key(seen))
        return MATCH_SAME;
    bool same_words = (known->test || known->line || known->assertion) &&
                      known->line == seen->line && known->assertion == seen->assertion &&
                      known->memory_error == seen->memory_error;
    bool stands_in = same_words || (known->memory_error && seen->memory_error);
    return came_first || (sought->takes_stand_ins && stands_in && is_same_test) ? MATCH_STAND_IN
                                                                                : MATCH_NONE;
}

enum match sought_match(const struct sought *sought, const struct identity *seen)
{
    enum match best = MATCH_NONE;
    EACH (known, sought->identities) {
        enum match match = match_one(sought, known, seen);
        best = match > best ? match : best;
    }
    return best;
}

void sought_add(struct sought *sought, const struct identity *seen)
{
    if (sought_match(sought, seen) != MATCH_SAME)
        arrput(sought->identities, *seen);
}

void sought_release(struct sought *sought)
{
    arrfree(sought->identities);
}
