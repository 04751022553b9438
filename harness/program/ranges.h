/* An index of address ranges, as an stb_ds array: fill it, sort it once, then look things up. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct range {
    uint64_t start, end;
    uint64_t value; /* of ranges with one start, look-up gives the one with the greatest value */
};

void ranges_sort(struct range *ranges);

/* The last range to start at or before `address`, if it holds that address; else NULL. */
const struct range *ranges_find(const struct range *ranges, uint64_t address);
