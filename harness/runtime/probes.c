/*
 * Putting the plan's probes into the code, and taking them out (see stubs.h). Other threads may be
 * running that code meanwhile, and may still trap on a patch just lifted. A stub is never unmapped.
 * All of it runs in signal handlers.
 */
#include "harness/runtime/probes.h"

enum { PATCHED_MODULES = 4 * ARENA_MODULES, SPARED_RANGES = 64 };
#define WRITABLE_CODE (PROT_READ | PROT_WRITE | PROT_EXEC)

struct patched_module patched[PATCHED_MODULES];
_Atomic size_t patched_count;
static _Atomic bool locked;
static _Thread_local bool holds_lock;
static bool frozen;

/* Code that must stay as it is, and the loss to log if that leaves out a probe. */
static struct spared {
    uintptr_t start, end;
    enum fact why;
} spared[SPARED_RANGES];
static size_t spared_count;

/* With signals blocked, so that no handler finds the lock taken by its own thread. */
static uint64_t lock(void)
{
    uint64_t mask = system_mask(SIG_BLOCK, ALL_BUT_FAULTS);
    while (atomic_exchange(&locked, true))
        SYSTEM(sched_yield);
    holds_lock = true;
    return mask;
}

static void unlock(uint64_t mask)
{
    holds_lock = false;
    locked = false;
    system_mask(SIG_SETMASK, mask);
}

void probes_after_fork(void)
{
    locked = false;
}

static uintptr_t page_of(uintptr_t address)
{
    return address & ~(uintptr_t)(PAGE_BYTES - 1);
}

/* Asked each time, since the program may have protected its code again. */
static bool make_writable(const struct patched_module *module, uint32_t first, uint32_t end)
{
    uintptr_t from = page_of((uintptr_t)code_of(module, first));
    uintptr_t to = (uintptr_t)code_of(module, end - 1) + JUMP_BYTES;
    to = to < module->text_end ? to : module->text_end;
    return SYSTEM(mprotect, from, to - from, WRITABLE_CODE) == 0;
}

static uintptr_t end_of(const struct patched_module *module, uint32_t index)
{
    return (uintptr_t)code_of(module, index) + module->probes[index].instruction.length;
}

/* Whether a run, or one that its stubs run on into, is in a spared range. Logs the loss if so. */
static bool is_spared(const struct patched_module *module, uint32_t first)
{
    uint32_t last = first;
    while (spared_count && last + 1 < module->count &&
           (uintptr_t)code_of(module, last + 1) == end_of(module, last))
        last++;
    uintptr_t end = end_of(module, last);
    for (const struct spared *range = spared; range < spared + spared_count; range++) {
        if ((uintptr_t)code_of(module, first) < range->end && end > range->start) {
            log_fact(range->why);
            return true;
        }
    }
    return false;
}

static uint8_t *map_at(uintptr_t address, size_t bytes)
{
    uint8_t *memory = system_map(address, bytes, WRITABLE_CODE);
    if (memory && (uintptr_t)memory != address)
        SYSTEM(munmap, memory, bytes);
    return (uintptr_t)memory == address ? memory : NULL;
}

static bool map_mirror(struct patched_module *module)
{
    for (const int32_t *distance = stubs_distances; (module->distance = *distance); distance++) {
        uintptr_t start = page_of((uintptr_t)mirror_of(module, 0));
        uintptr_t end = (uintptr_t)mirror_of(module, module->count - 1) + JUMP_BYTES;
        if ((intptr_t)start > 0 && map_at(start, end - start))
            return true;
    }
    return false;
}

/*
 * Stubs must be within 32-bit reach of the module and of its mirror. Where the kernel puts new
 * mappings is so for most libraries; otherwise they go somewhere between the two.
 */
static uint8_t *map_stubs(const struct patched_module *module, size_t bytes)
{
    enum { NEAR = 1 << 29, PLACES = 16 };
    uintptr_t mirror = page_of((uintptr_t)mirror_of(module, 0));
    uint8_t *memory = NULL;
    if (__builtin_labs((intptr_t)patched - (intptr_t)module->text) < NEAR)
        memory = system_map(0, bytes, WRITABLE_CODE);
    if (memory && __builtin_labs((intptr_t)memory - (intptr_t)module->text) < NEAR)
        return memory;
    if (memory)
        SYSTEM(munmap, memory, bytes);
    memory = NULL;
    for (int place = 0; place < PLACES && !memory; place++)
        memory =
            map_at(page_of(mirror - (intptr_t)module->distance / PLACES * place - bytes), bytes);
    return memory;
}

struct stub stub_of(const struct patched_module *module, uint32_t index)
{
    const struct probe *probe = &module->probes[index];
    const struct instruction *code = &probe->instruction;
    uint32_t ticket = (uint32_t)(probe - process.arena->probes) | TICKET_ISSUED |
                      (code->flags & INSTRUCTION_WRITES ? TICKET_WRITES : 0);
    if (probe->pause || probe->may_overtake ||
        (code->flags & (INSTRUCTION_NAMED | INSTRUCTION_REPEATS)) || code->size > sizeof(uint64_t))
        ticket |= TICKET_NO_SHORTCUT;
    return (struct stub){module->head + module->states[index].stub, code,
                         (uintptr_t)code_of(module, index), probe->site >= 0 ? ticket : 0,
                         probe->pauses_after ? ticket | TICKET_AFTER : 0};
}

/* Nothing is moved unless memory matches the file that was decoded. */
static bool write_run(struct patched_module *module, uint32_t first, uint32_t end)
{
    for (uint32_t i = first; i < end && module->stubs_end; i++) {
        module->states[i].stub = (uint32_t)(module->stubs_end - module->head);
        struct stub stub = stub_of(module, i);
        size_t length = stub.instruction->length;
        bool matches =
            stub.pc >= module->text && stub.pc + length <= module->text_end &&
            instruction_checksum(code_of(module, i), length) == stub.instruction->checksum;
        module->stubs_end = matches ? stubs_write(&stub, module->head) : NULL;
    }
    return module->stubs_end;
}

/* A run's stubs end in a jump back, unless they can run on into those of the next. */
static void write_stubs(struct patched_module *module)
{
    uintptr_t back = 0;
    for (uint32_t first = 0, end; first < module->count; first = end) {
        end = end_of_run(module, first);
        uint8_t *code = code_of(module, first), *after_last = module->stubs_end;
        bool is_entry = module->probes[first].is_entry, wanted = !is_spared(module, first);
        bool runs_on = wanted && !is_entry && back == (uintptr_t)code;
        module->stubs_end -= runs_on ? JUMP_BYTES : 0;
        if (wanted && !is_entry && write_run(module, first, end)) {
            back = end_of(module, end - 1);
            module->stubs_end = machine_write_jump(module->stubs_end, back);
            module->states[first].status = SET;
            continue;
        }
        if (runs_on)
            machine_write_jump(after_last - JUMP_BYTES, back);
        module->stubs_end = after_last;
        back = 0;
        for (uint32_t i = first; i < end; i++)
            module->states[i].stub = (uint32_t)(after_last - module->head);
        if (wanted && is_entry && (uintptr_t)code >= module->text && *code != TRAP_BYTE)
            module->states[first].status = SET;
        else if (wanted && !is_entry)
            log_fact(FACT_CANNOT_PATCH);
    }
}

static size_t patch_bytes(const struct patched_module *module, uint32_t index)
{
    return module->probes[index].instruction.patch == PATCH_JUMP ? JUMP_BYTES : 1;
}

static void patch_run(struct patched_module *module, uint32_t first)
{
    struct probe_state *state = &module->states[first];
    uint8_t *code = code_of(module, first);
    memcpy(state->original, code, patch_bytes(module, first));
    if (patch_bytes(module, first) == JUMP_BYTES) {
        machine_write_jump(mirror_of(module, first), (uintptr_t)module->head + state->stub);
        stubs_patch(code, module->distance);
    } else {
        *(volatile uint8_t *)code = TRAP_BYTE;
    }
}

static void patch(uintptr_t bias, struct code code, const struct probe *probes, uint32_t count)
{
    if (patched_count == PATCHED_MODULES) {
        log_fact(FACT_PROBES_FULL);
        return;
    }
    struct patched_module *module = &patched[patched_count];
    *module = (struct patched_module){
        .bias = bias, .text = code.start, .text_end = code.end, .probes = probes, .count = count};
    size_t state_bytes = (count * sizeof *module->states / STUBS_HEAD_BYTES + 1) * STUBS_HEAD_BYTES;
    size_t bytes = state_bytes + STUBS_HEAD_BYTES + (size_t)count * MOST_STUB_BYTES;
    uint8_t *memory = map_mirror(module) ? map_stubs(module, bytes) : NULL;
    if (!memory || !make_writable(module, 0, count)) {
        log_fact(FACT_CANNOT_PATCH);
        return;
    }
    module->states = (struct probe_state *)memory;
    module->head = memory + state_bytes;
    module->stubs_end = module->head + STUBS_HEAD_BYTES;
    stubs_write_head(module->head);
    write_stubs(module);
    module->present = true;
    patched_count++;
    for (uint32_t i = 0; i < count; i++)
        if (module->states[i].status == SET)
            patch_run(module, i);
}

static void patch_segments(const struct loaded_module *module, const struct probed_module *probed)
{
    const struct probe *next = &process.arena->probes[probed->first], *end = next + probed->count;
    for (struct code code = {0}; layout_next_code(module, &code);) {
        const struct probe *first = next;
        while (next < end && module->bias + next->instruction.offset < code.end)
            next++;
        if (next > first)
            patch(module->bias, code, first, (uint32_t)(next - first));
    }
}

void probes_set(const struct loaded_module *module)
{
    for (uint32_t i = 0; i < process.arena->orders.modules; i++) {
        if (process.arena->modules[i].key != module->key)
            continue;
        OWN_WORK;
        uint64_t mask = lock();
        if (process.retired) {
            log_fact(spared[0].why);
        } else {
            process.probed = true;
            patch_segments(module, &process.arena->modules[i]);
        }
        unlock(mask);
    }
}

void probes_forget(const struct loaded_module *gone)
{
    EACH_PATCHED (module) {
        if (!module->present || module->text < gone->start || module->text >= gone->end)
            continue;
        module->present = false;
        /* The library may come back to the same place. */
        uintptr_t start = page_of((uintptr_t)mirror_of(module, 0));
        SYSTEM(munmap, start, (uintptr_t)mirror_of(module, module->count - 1) + JUMP_BYTES - start);
    }
}

/*
 * Lifts the chosen runs from `first` up to `end`. Each jump first becomes a trap, and the system
 * call then gives other processors time to see that before the rest of it changes. Code that the
 * program has rewritten is left alone.
 */
static void lift(struct patched_module *module, uint32_t first, uint32_t end,
                 bool (*is_chosen)(const struct patched_module *, uint32_t))
{
    bool any = false;
    for (uint32_t i = first; i < end; i++) {
        if (module->states[i].status != SET || (is_chosen && !is_chosen(module, i)))
            continue;
        if (!any && !make_writable(module, i, end))
            return;
        any = true;
        uint8_t *code = code_of(module, i);
        bool is_ours = patch_bytes(module, i) == JUMP_BYTES ? stubs_is_patch(code, module->distance)
                                                            : *code == TRAP_BYTE;
        module->states[i].status = is_ours ? HALF_LIFTED : LIFTED;
        if (is_ours)
            *(volatile uint8_t *)code = TRAP_BYTE;
    }
    if (any)
        SYSTEM(getpid);
    for (uint32_t i = first; any && i < end; i++) {
        if (module->states[i].status != HALF_LIFTED)
            continue;
        for (size_t at = patch_bytes(module, i); at--;)
            ((volatile uint8_t *)code_of(module, i))[at] = module->states[i].original[at];
        module->states[i].status = LIFTED;
    }
}

void probes_lift_run(struct patched_module *module, uint32_t first)
{
    uint64_t mask = lock();
    lift(module, first, end_of_run(module, first), NULL);
    unlock(mask);
}

static void lift_spared(void)
{
    EACH_PATCHED (module)
        if (module->present && spared_count && !frozen)
            lift(module, 0, module->count, is_spared);
}

void probes_spare(uintptr_t start, uintptr_t end, enum fact why)
{
    /* While another thread is still lifting, the caller could not bear what is left, so it waits.
     */
    if (!process.arena || holds_lock || (process.retired && !locked))
        return;
    OWN_WORK;
    uint64_t mask = lock();
    bool is_known = process.retired;
    for (const struct spared *range = spared; range < spared + spared_count; range++)
        is_known |= start >= range->start && end <= range->end;
    if (!is_known) {
        process.retired = end == UINTPTR_MAX || spared_count == SPARED_RANGES;
        spared_count = process.retired ? 0 : spared_count;
        spared[spared_count++] = process.retired ? (struct spared){0, UINTPTR_MAX, why}
                                                 : (struct spared){start, end, why};
        lift_spared();
    }
    unlock(mask);
}

void probes_retire(enum fact why)
{
    probes_spare(0, UINTPTR_MAX, why);
}

void probes_spare_libc(void)
{
    struct dl_find_object libc;
    if (_dl_find_object(gnu_get_libc_version, &libc) == 0)
        probes_spare((uintptr_t)libc.dlfo_map_start, (uintptr_t)libc.dlfo_map_end,
                     FACT_LIBC_SPARED);
}

void probes_freeze(bool freeze)
{
    if (!patched_count)
        return;
    OWN_WORK;
    uint64_t mask = lock();
    frozen = freeze;
    lift_spared();
    unlock(mask);
}
