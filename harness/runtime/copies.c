/*
 * A halfway pause at a call of memcpy comes after the first half of the bytes. Both halves are
 * copied here, and the call is left with nothing to do. Runs in the trap handler.
 */
#include "harness/runtime/runtime.h"

#include <sys/uio.h>

/* No C library stops inside a vector, or splits fewer than two. */
enum { VECTOR_BYTES = SHORTEST_TORN_COPY / 2 };

/* Through the kernel, so that a bad pointer still faults in the program's own call. */
static bool copy(const struct arguments *call, size_t from, size_t to)
{
    struct iovec target = {(void *)(call->values[0] + from), to - from};
    struct iovec source = {(void *)(call->values[1] + from), to - from};
    return SYSTEM(process_vm_readv, system_pid(), &target, 1, &source, 1, 0) == (long)(to - from);
}

size_t copy_first_half(const struct arguments *call)
{
    uintptr_t target = call->values[0], source = call->values[1], size = call->values[2];
    bool overlaps = target - source < size || source - target < size;
    /* A sanitizer must see the whole range. */
    if (size < SHORTEST_TORN_COPY || overlaps || runtime_is_sanitized())
        return 0;
    size_t half = size / 2 - (target + size / 2) % VECTOR_BYTES;
    return copy(call, 0, half) ? half : 0;
}

void copy_rest(struct arguments *call, size_t copied)
{
    if (copied && copy(call, copied, call->values[2]))
        call->values[2] = 0;
}
