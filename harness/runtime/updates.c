/*
 * `counter++` compiles to one instruction, which loads and then stores: the race is inside it. So a
 * pause before such an instruction counts as coming after its load. If another thread writes the
 * word meanwhile, which is a data race, the loaded value is put back for the instruction to use.
 * Runs in the trap handler.
 */
#include "harness/runtime/runtime.h"

/* A fault here would be fatal, though the program may have a handler ready for its own. */
bool word_is_readable(uintptr_t address, size_t size)
{
    return address % PAGE_BYTES + size <= PAGE_BYTES && system_can_read(address);
}

uint64_t word_load(uintptr_t address, size_t size)
{
    return size == 1   ? *(volatile uint8_t *)address
           : size == 2 ? *(volatile uint16_t *)address
           : size == 4 ? *(volatile uint32_t *)address
                       : *(volatile uint64_t *)address;
}

static void word_store(uintptr_t address, size_t size, uint64_t value)
{
    if (size == 1)
        *(volatile uint8_t *)address = (uint8_t)value;
    else if (size == 2)
        *(volatile uint16_t *)address = (uint16_t)value;
    else if (size == 4)
        *(volatile uint32_t *)address = (uint32_t)value;
    else
        *(volatile uint64_t *)address = value;
}

struct update update_begin(const struct instruction *instruction, uintptr_t address)
{
    if (!(instruction->flags & INSTRUCTION_DIVISIBLE) || !process.arena->orders.pauses ||
        !word_is_readable(address, instruction->size))
        return (struct update){0};
    return (struct update){address, instruction->size, word_load(address, instruction->size),
                           self.pauses};
}

void update_finish(const struct update *update)
{
    if (update->size && update->pauses != self.pauses &&
        word_is_readable(update->address, update->size) &&
        word_load(update->address, update->size) != update->loaded)
        word_store(update->address, update->size, update->loaded);
}
