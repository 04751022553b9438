/*
 * Wrappers that follow the program's mappings: memory that other processes can share, and code that
 * it is about to rewrite. Safe in signal handlers.
 */
#include "harness/runtime/runtime.h"

enum { MOST_SHARINGS = 64 };

/* A size of 0 is a free entry, and one of 1 an entry being filled in. */
static struct sharing {
    _Atomic uint64_t size;
    uint64_t start, identity;
} sharings[MOST_SHARINGS];
static _Atomic size_t sharing_count;

uint64_t mappings_identity(uintptr_t address)
{
    for (const struct sharing *each = sharings; each < sharings + sharing_count; each++)
        if (address - each->start < each->size)
            return each->identity + (address - each->start);
    return 0;
}

static void log_sharing(const struct sharing *sharing)
{
    if (sharing->size > 1 && process.active && (process.orders & ORDER_TRACE))
        log_event(EVENT_SHARING,
                  (struct event){.sharing = {sharing->start, sharing->size, sharing->identity}});
}

void mappings_log(void)
{
    for (size_t i = 0; i < sharing_count; i++)
        log_sharing(&sharings[i]);
}

/* `object` is a hash of what is mapped. Identities leave room for offsets, and keep alignment. */
static void note_sharing(uintptr_t start, size_t size, uint64_t object, uint64_t offset)
{
    for (size_t i = 0; i < MOST_SHARINGS; i++) {
        uint64_t unused = 0;
        if (!atomic_compare_exchange_strong(&sharings[i].size, &unused, 1))
            continue;
        sharings[i].start = start;
        sharings[i].identity = ((object >> 1 | UINT64_C(1) << 62) & -(uint64_t)PAGE_BYTES) + offset;
        sharings[i].size = size;
        for (size_t count = sharing_count;
             count <= i && !atomic_compare_exchange_weak(&sharing_count, &count, i + 1);)
            continue;
        log_sharing(&sharings[i]);
        return;
    }
    log_fact(FACT_LOG_FULL);
}

static void forget_sharings(const void *start, size_t size)
{
    for (struct sharing *each = sharings; each < sharings + sharing_count; each++)
        if (each->size > 1 && each->start - (uintptr_t)start < size)
            each->size = 0;
}

static void *mapped(void *start, size_t size, int protection, int flags, int file, off_t offset)
{
    if (!process.arena || start == MAP_FAILED)
        return start;
    forget_sharings(start, size);
    if (!(flags & MAP_SHARED) || (protection & PROT_EXEC) || process.confined)
        return start;
    struct stat status = {.st_dev = (dev_t)process.pid, .st_ino = (uintptr_t)start};
    if (!(flags & MAP_ANONYMOUS))
        SYSTEM(fstat, file, &status);
    if (process.was_started && (protection & PROT_WRITE))
        runtime_become_concurrent();
    note_sharing((uintptr_t)start, size, hash_mix(status.st_dev, status.st_ino), offset);
    return start;
}

#define MAPS(name)                                                                                 \
    WRAPPER(void *, name, void *hint, size_t size, int protection, int flags, int file,            \
            off_t offset)                                                                          \
    {                                                                                              \
        return mapped(REAL(name)(hint, size, protection, flags, file, offset), size, protection,   \
                      flags, file, offset);                                                        \
    }

MAPS(mmap)
MAPS(mmap64)

WRAPPER(int, munmap, void *start, size_t size)
{
    forget_sharings(start, size);
    return REAL(munmap)(start, size);
}

WRAPPER(void *, shmat, int segment, const void *hint, int flags)
{
    void *start = REAL(shmat)(segment, hint, flags);
    struct shmid_ds status;
    if (process.arena && !process.confined && start != MAP_FAILED &&
        SYSTEM(shmctl, segment, IPC_STAT, &status) == 0) {
        if (process.was_started)
            runtime_become_concurrent();
        note_sharing((uintptr_t)start, status.shm_segsz, hash_mix((uint64_t)segment, 0), 0);
    }
    return start;
}

WRAPPER(int, shmdt, const void *start)
{
    forget_sharings(start, 1);
    return REAL(shmdt)(start);
}

/* A stub would go on running its copy of an instruction that the program has changed. */
WRAPPER(int, mprotect, void *start, size_t size, int protection)
{
    uintptr_t from = (uintptr_t)start, to = (from + size + PAGE_BYTES - 1) & -(uintptr_t)PAGE_BYTES;
    struct dl_find_object found;
    struct loaded_module module;
    if (process.arena && (protection & PROT_WRITE) && _dl_find_object(start, &found) == 0 &&
        layout_describe(&module, found.dlfo_link_map))
        for (struct code code = {0}; layout_next_code(&module, &code);)
            if (from < code.end && to > code.start)
                probes_spare(from, to, FACT_RETIRED);
    overtaking_note_barrier(); /* what programs use where membarrier is missing */
    return REAL(mprotect)(start, size, protection);
}
