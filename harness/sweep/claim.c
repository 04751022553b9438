#include "harness/sweep/claim.h"

#include "harness/common/memory.h"
#include "harness/common/random.h"

#include <string.h>

void claim_release(struct claim *claim)
{
    hmfree(claim->keys);
    *claim = (struct claim){0};
}

void claim_add_name(struct claim *claim, uint64_t hash)
{
    claim->has_names = true;
    hmputs(claim->keys, (struct claimed){hash});
}

void claim_add_lock(struct claim *claim, const char *lock)
{
    hmputs(claim->keys, (struct claimed){hash_bytes(lock, strlen(lock))});
}

void claim_add(struct claim *sum, const struct claim *more)
{
    sum->machine |= more->machine;
    sum->any_name |= more->any_name;
    sum->has_names |= more->has_names;
    for (long i = 0; i < hmlen(more->keys); i++)
        hmputs(sum->keys, more->keys[i]);
}

bool claim_uses_names(const struct claim *claim)
{
    return claim->any_name || claim->has_names;
}

bool claims_clash(struct claim *large, const struct claim *small)
{
    if (large->machine || small->machine || (large->any_name && claim_uses_names(small)) ||
        (small->any_name && claim_uses_names(large)))
        return true;
    for (long i = 0; large->keys && i < hmlen(small->keys); i++)
        if (hmgeti(large->keys, small->keys[i].key) >= 0)
            return true;
    return false;
}
