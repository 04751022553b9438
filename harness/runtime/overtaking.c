/*
 * On x86 a load may be done while an earlier store still waits in the processor's store buffer. A
 * halfway pause at such a store reads what the load is going to, and the load later gets that
 * value. Whatever would have drained the buffer meanwhile calls it off. Safe in signal handlers.
 */
#include "harness/runtime/runtime.h"

static _Thread_local struct early_load {
    const struct probe *load; /* NULL if there is none */
    uintptr_t address;
    uint64_t value;
    uint32_t barriers;
} early;

static const struct probe *load_after(const struct probe *store)
{
    const struct probe *end = process.arena->probes + process.arena->orders.probes % ARENA_PROBES;
    uint32_t offset = store->instruction.offset + store->instruction.next_load;
    const struct probe *load = store;
    while (load + 1 < end && load->instruction.offset < offset)
        load++;
    return load->instruction.offset == offset && load->may_overtake ? load : NULL;
}

/* If arithmetic in between changes its registers, this is wrong, and the load will notice. */
static uintptr_t address_of(const struct instruction *load, const struct instruction *store,
                            const ucontext_t *context)
{
    uint64_t registers[MACHINE_REGISTERS];
    machine_registers(context, registers);
    uintptr_t base = load->base == REGISTER_NEXT_PC
                         ? machine_pc(context) + store->next_load + load->length
                     : load->base < MACHINE_REGISTERS ? registers[load->base]
                                                      : 0;
    uintptr_t index = load->index < MACHINE_REGISTERS ? registers[load->index] : 0;
    return base + index * load->scale + (uintptr_t)(intptr_t)load->displacement;
}

void overtaking_begin(const struct probe *store, uintptr_t stored_at, const ucontext_t *context)
{
    const struct probe *load =
        instruction_can_be_overtaken(&store->instruction) ? load_after(store) : NULL;
    if (!load)
        return;
    uintptr_t address = address_of(&load->instruction, &store->instruction, context);
    size_t size = load->instruction.size;
    bool reads_own_store =
        address - stored_at < store->instruction.size || stored_at - address < size;
    uint32_t barriers = process.arena->state.barriers;
    if (!reads_own_store && word_is_readable(address, size))
        early = (struct early_load){load, address, word_load(address, size), barriers};
}

bool overtaking_is_due(const struct probe *load)
{
    return early.load == load;
}

bool overtaking_finish(const struct probe *load, uintptr_t address, ucontext_t *context)
{
    struct early_load done = early;
    early.load = NULL;
    size_t size = load->instruction.size;
    if (done.load != load || done.address != address || !word_is_readable(address, size) ||
        word_load(address, size) == done.value || done.barriers != process.arena->state.barriers)
        return false;
    log_event(EVENT_OVERTAKING, (struct event){.overtaking = {address, load->site}});
    stubs_skip_load(context, &load->instruction, done.value);
    return true;
}

void overtaking_call_off(void)
{
    early.load = NULL;
}

void overtaking_note_barrier(void)
{
    if (process.active)
        process.arena->state.barriers++;
}
