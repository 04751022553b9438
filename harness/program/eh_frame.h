/* Function bounds from the unwind tables. Any bytes are safe to parse; bad entries are skipped. */
#pragma once

#include "harness/program/elf_file.h"
#include "harness/program/image.h"

struct unwind_entry {
    struct function function;
    uint32_t
        frame_registers; /* a bit for each DWARF register that the prologue finds its frame by */
    bool side_entrances; /* it has landing pads, or is a part split from another function */
    bool special;        /* a signal's return path, or the outermost frame of a thread */
};

/* The address of .eh_frame according to .eh_frame_hdr, or 0. */
uint64_t eh_frame_address(struct span index);

/* An stb_ds array in order of offset, with no empty or overlapping functions. */
struct unwind_entry *eh_frame_entries(struct span index, struct span frames);
