/* The patched code of this process, for probes.c, which writes it, and traps.c, which reads it. */
#pragma once

#include "harness/runtime/runtime.h"

enum status { NEVER_SET, SET, HALF_LIFTED, LIFTED };

struct probe_state {
    uint32_t stub; /* from the head */
    /* The rest is kept at the first instruction of a run. */
    uint16_t traps;
    _Atomic uint8_t status;
    uint8_t original[JUMP_BYTES];
};

/* A module with several executable segments has one for each. */
struct patched_module {
    uintptr_t bias, text, text_end;
    const struct probe *probes;
    uint32_t count;
    _Atomic bool present;
    int32_t distance; /* to its mirror */
    uint8_t *head, *stubs_end;
    struct probe_state *states;
};

extern struct patched_module patched[];
extern _Atomic size_t patched_count;

#define EACH_PATCHED(module)                                                                       \
    for (struct patched_module * (module) = patched; (module) < patched + patched_count; (module)++)

static inline uint8_t *code_of(const struct patched_module *module, uint32_t index)
{
    return (uint8_t *)(module->bias + module->probes[index].instruction.offset);
}

static inline uint8_t *mirror_of(const struct patched_module *module, uint32_t index)
{
    return code_of(module, index) + JUMP_BYTES + module->distance;
}

static inline uint32_t end_of_run(const struct patched_module *module, uint32_t first)
{
    while (++first < module->count && module->probes[first].instruction.patch == PATCH_NONE)
        continue;
    return first;
}

struct stub stub_of(const struct patched_module *module, uint32_t index);
void probes_lift_run(struct patched_module *module, uint32_t first);
