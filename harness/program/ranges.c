#include "harness/program/ranges.h"

#include "harness/common/memory.h"

static int by_start(const void *first, const void *second)
{
    const struct range *a = first, *b = second;
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    return (a->value > b->value) - (a->value < b->value);
}

void ranges_sort(struct range *ranges)
{
    if (ranges)
        qsort(ranges, arrlen(ranges), sizeof *ranges, by_start);
}

const struct range *ranges_find(const struct range *ranges, uint64_t address)
{
    size_t low = 0, high = arrlen(ranges);
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (ranges[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low && address < ranges[low - 1].end ? &ranges[low - 1] : NULL;
}
