/*
 * Heap poisoning: new blocks hold junk, and freed ones are overwritten and kept from reuse for a
 * while, so that a lost race crashes. Blocks get no headers and all come from the next allocator.
 */
#include "harness/runtime/runtime.h"

enum {
    FILLED_BYTES = 4096,
    QUARANTINE_BLOCKS = 2048,
    QUARANTINE_BYTES = 16 << 20,
    SIZE_SHIFT = 48,
    PLACES = 1 << 20,
    BYTES_PER_PLACE = 16,
    BIRTHS = 1 << 14,
    DEED_DEPTH = 14,
    MOST_STACKS = 100000,
};
#define FREED_WORD (FREED_BYTE * UINT64_C(0x0101010101010101))

/* The allocation or the release of a block. */
struct deed {
    const void *block;
    uint64_t thread;
    uint64_t frames[DEED_DEPTH];
};

static bool sizes_known, foreign;
/* Each is the address of a block, with in its top bits the size that probes look out for. */
static _Atomic uint64_t quarantine[QUARANTINE_BLOCKS];
/* By address: where in the quarantine to look. Stale entries do no harm. */
static uint16_t places[PLACES];
static _Atomic size_t quarantined_count, quarantined_bytes, stack_count;
static struct deed births[BIRTHS];
/* In step with the quarantine, since the log may have had no room for them. */
static struct deed pasts[QUARANTINE_BLOCKS][2];

static const void *module_of(const void *code)
{
    struct dl_find_object found = {0};
    _dl_find_object((void *)code, &found);
    return found.dlfo_link_map;
}

void heap_prepare(void)
{
    /* An allocator that the executable defines comes before our wrappers. */
    bool wrapped = module_of(dlsym(RTLD_DEFAULT, "free")) == module_of(heap_prepare);
    foreign = !wrapped || module_of(real.free) != module_of(gnu_get_libc_version);
    sizes_known = wrapped && module_of(real.free) == module_of(real.malloc_usable_size) &&
                  !runtime_is_sanitized();
}

bool heap_is_foreign(void)
{
    return foreign && !runtime_is_sanitized();
}

static bool poisoning(void)
{
    return (process.orders & ORDER_POISON) && sizes_known;
}

static bool keeps_freed(void)
{
    return process.orders & ORDER_KEEP_FREED;
}

static bool watching(void)
{
    return process.active || (process.orders & (ORDER_POISON | ORDER_DETAIL));
}

static size_t filled(size_t size)
{
    return size < FILLED_BYTES ? size : FILLED_BYTES;
}

static struct deed *birth_of(const void *block)
{
    return &births[hash_mix((uintptr_t)block, 0) % BIRTHS];
}

static struct deed describe(const void *block, uintptr_t caller)
{
    struct deed deed = {block, thread_index(), {1, caller - 1}};
    if (stack_count++ < MOST_STACKS)
        stack_capture(deed.frames, DEED_DEPTH, NULL);
    return deed;
}

static uint32_t log_frames(const struct deed *deed)
{
    return log_words(deed->frames + 1, deed->frames[0] % DEED_DEPTH);
}

static void *born(void *block, size_t size, size_t initialised, uintptr_t caller)
{
    if (block && poisoning() && initialised < size)
        memset((char *)block + initialised, FRESH_BYTE, filled(size - initialised));
    if (block && (process.orders & ORDER_DETAIL) && !self.busy)
        *birth_of(block) = describe(block, caller);
    if (block)
        tracing_note_call(CALL_MALLOC, caller, (uintptr_t)block, size);
    point_after_call(CALL_MALLOC, caller);
    return block;
}

static void log_death(void *block, size_t size, uintptr_t caller)
{
    const struct deed *birth = birth_of(block);
    if ((process.orders & ORDER_DETAIL) && process.concurrent && birth->block == block &&
        log_has_room_for_blocks())
        log_event(EVENT_BIRTH, (struct event){.birth = {(uintptr_t)block, (uint32_t)birth->thread},
                                              .blob = log_frames(birth)});
    tracing_note_call(CALL_FREE, caller, (uintptr_t)block, size);
}

/* As a hardened allocator would. */
static void refuse(const void *block, const char *why)
{
    log_event(EVENT_MESSAGE,
              (struct event){.message.address = (uintptr_t)block, .blob = log_text("", why)});
    abort();
}

static void check_untouched(const uint64_t *block, size_t size)
{
    for (size_t i = 0; !keeps_freed() && i < filled(size) / sizeof *block; i++)
        if (block[i] != FREED_WORD)
            refuse(block + i, "a block was written to after it was freed");
}

static uint64_t *block_of(uint64_t entry)
{
    return (uint64_t *)(entry & ((UINT64_C(1) << SIZE_SHIFT) - 1));
}

bool heap_is_freed(uintptr_t address)
{
    if (!quarantined_count)
        return false;
    uint64_t entry = quarantine[places[address / BYTES_PER_PLACE % PLACES]];
    return address - (uintptr_t)block_of(entry) < entry >> SIZE_SHIFT;
}

void heap_log_past(uintptr_t address)
{
    size_t place = places[address / BYTES_PER_PLACE % PLACES];
    for (uint8_t freed = 0; freed < 2; freed++) {
        const struct deed *deed = &pasts[place][freed];
        if (deed->block == block_of(quarantine[place]))
            log_event(EVENT_PAST, (struct event){.past = {(uint32_t)deed->thread, freed},
                                                 .blob = log_frames(deed)});
    }
}

/* Returns the block whose place it takes. */
static uint64_t *admit(const uint64_t *block, size_t size, uintptr_t caller)
{
    size_t place = quarantined_count++ % QUARANTINE_BLOCKS;
    if (block && (process.orders & ORDER_DETAIL) && !self.busy) {
        pasts[place][0] = *birth_of(block);
        pasts[place][1] = describe(block, caller);
    }
    size = !process.probed && !keeps_freed() ? 0 : size < UINT16_MAX ? size : UINT16_MAX;
    for (uintptr_t at = (uintptr_t)block; at < (uintptr_t)block + size; at += BYTES_PER_PLACE)
        places[at / BYTES_PER_PLACE % PLACES] = (uint16_t)place;
    return block_of(atomic_exchange(&quarantine[place], size << SIZE_SHIFT | (uintptr_t)block));
}

static void evict(uint64_t *block)
{
    if (!block)
        return;
    size_t size = real.malloc_usable_size(block);
    check_untouched(block, size);
    quarantined_bytes -= size;
    real.free(block);
}

static void bury(uint64_t *block, size_t size, uintptr_t caller)
{
    if (heap_is_freed((uintptr_t)block))
        refuse(block, "a block was freed twice");
    if (size >= sizeof *block && block[size / sizeof *block > 1 ? 1 : 0] == FREED_WORD)
        for (size_t i = 0; i < QUARANTINE_BLOCKS; i++)
            if (block_of(quarantine[i]) == block)
                refuse(block, "a block was freed twice");
    /* A size this odd means that the block is no block; the allocator will say so. */
    if (size < sizeof *block || size > QUARANTINE_BYTES || (uintptr_t)block >> SIZE_SHIFT) {
        real.free(block);
        return;
    }
    if (!keeps_freed())
        memset(block, FREED_BYTE, filled(size));
    if ((process.orders & ORDER_REUSE) || quarantined_bytes + size > QUARANTINE_BYTES) {
        evict(admit(NULL, 0, 0));
        real.free(block);
        return;
    }
    quarantined_bytes += size;
    evict(admit(block, size, caller));
}

void heap_check_quarantine(void)
{
    /* Each is taken out first, so that a thread that is still running cannot evict it meanwhile. */
    for (size_t i = 0; i < QUARANTINE_BLOCKS && i < quarantined_count; i++) {
        const uint64_t *block = block_of(atomic_exchange(&quarantine[i], 0));
        if (block)
            check_untouched(block, real.malloc_usable_size((void *)block));
    }
}

WRAPPER(void *, malloc, size_t size)
{
    if (!watching())
        return REAL(malloc)(size);
    point_before_call(CALL_MALLOC, CALLER);
    return born(real.malloc(size), size, 0, CALLER);
}

WRAPPER(void *, calloc, size_t count, size_t size)
{
    if (!watching())
        return REAL(calloc)(count, size);
    point_before_call(CALL_MALLOC, CALLER);
    return born(real.calloc(count, size), count * size, SIZE_MAX, CALLER);
}

static size_t size_of(void *block)
{
    bool needed = process.orders & (ORDER_POISON | ORDER_TRACE | ORDER_DETAIL);
    return sizes_known && needed ? real.malloc_usable_size(block) : 0;
}

WRAPPER(void, free, void *block)
{
    if (!watching() || !block) {
        REAL(free)(block);
        return;
    }
    /* libc frees a detached thread's storage with signals blocked, and this may be patched code. */
    if (heap_is_foreign() && self.record && self.record->state == THREAD_GONE) {
        self.busy = true;
        masks_adopt_thread();
    }
    point_before_call(CALL_FREE, CALLER);
    size_t size = size_of(block);
    log_death(block, size, CALLER);
    if (poisoning())
        bury(block, size, CALLER);
    else
        real.free(block);
    point_after_call(CALL_FREE, CALLER);
}

WRAPPER(void *, realloc, void *block, size_t size)
{
    if (!watching())
        return REAL(realloc)(block, size);
    enum call call = block ? CALL_FREE : CALL_MALLOC;
    point_before_call(call, CALLER);
    size_t had = block ? size_of(block) : 0;
    if (block)
        log_death(block, had, CALLER);
    /* Small blocks always move. Moving large ones would make growing them quadratic. */
    bool moves = poisoning() && !(process.orders & ORDER_REUSE) && block && size &&
                 had <= 16 * (size_t)FILLED_BYTES;
    void *grown = moves ? real.malloc(size) : real.realloc(block, size);
    if (moves && grown) {
        memcpy(grown, block, had < size ? had : size);
        bury(block, had, CALLER);
    }
    if (block)
        point_after_call(CALL_FREE, CALLER);
    return born(grown, size, block && !moves ? SIZE_MAX : had, CALLER);
}

void heap_note_minding(void)
{
    if (!process.arena)
        return;
    log_fact(FACT_MINDS_MEMORY);
    process.orders |= ORDER_REUSE;
}

WRAPPER(int, getrusage, __rusage_who_t who, struct rusage *used)
{
    heap_note_minding();
    return REAL(getrusage)(who, used);
}

WRAPPER(struct mallinfo2, mallinfo2, void)
{
    heap_note_minding();
    return REAL(mallinfo2)();
}

WRAPPER(struct mallinfo, mallinfo, void)
{
    struct mallinfo2 wide = wrap_mallinfo2();
    return (struct mallinfo){(int)wide.arena,   (int)wide.ordblks,  (int)wide.smblks,
                             (int)wide.hblks,   (int)wide.hblkhd,   (int)wide.usmblks,
                             (int)wide.fsmblks, (int)wide.uordblks, (int)wide.fordblks,
                             (int)wide.keepcost};
}
