/* The input is the length of .eh_frame_hdr in one byte, that section, and then .eh_frame. */
#include "harness/common/memory.h"
#include "harness/program/flow.h"

#include <assert.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!size || data[0] >= size)
        return 0;
    struct span index = {(uint8_t *)data + 1, data[0], 0x1000};
    struct span frames = {index.bytes + index.size, size - 1 - index.size, 0x1000 + index.size};
    struct unwind_entry *entries = eh_frame_entries(index, frames);
    uint64_t end = 0;
    EACH (entry, entries) {
        assert(entry->function.offset >= end && entry->function.size > 0);
        end = (uint64_t)entry->function.offset + entry->function.size;
    }
    arrfree(entries);

    /* The same bytes as a function: no site may reach outside it, or start inside another. */
    struct decoded *body =
        flow_decode(frames, &(struct unwind_entry){.side_entrances = data[0] & 1});
    end = frames.address;
    EACH (decoded, body) {
        const struct instruction *instruction = &decoded->instruction;
        assert(!instruction->flags || instruction->offset >= end);
        assert(!instruction->relative_at || instruction->relative_at + 4 <= instruction->length);
        if (instruction->offset + instruction->length > end)
            end = instruction->offset + instruction->length;
    }
    assert(end <= frames.address + frames.size);
    arrfree(body);
    return 0;
}
