/* What a cell needs to itself while it runs, and so which cells may run side by side. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Start from a zeroed struct. It also serves for all that several cells claim. */
struct claim {
    bool machine;  /* no other cell may run */
    bool any_name; /* it uses files or ports, and it is not known which */
    bool has_names;
    struct claimed {
        uint64_t key;
    } * keys; /* an stb_ds set: hashes of its names, and of its runner's locks */
};

void claim_release(struct claim *claim);
void claim_add_name(struct claim *claim, uint64_t hash);
void claim_add_lock(struct claim *claim, const char *lock);
void claim_add(struct claim *sum, const struct claim *more);

bool claim_uses_names(const struct claim *claim);

/* Its time goes by the size of the second. */
bool claims_clash(struct claim *large, const struct claim *small);
