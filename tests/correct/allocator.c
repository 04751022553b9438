/* A replacement for malloc: one free list per power of two, under one mutex. It aborts when it is
 * given a block that is not its own, or one that was written to after it came back.
 */
#include "allocator.h"
#include "correct.h"

#include <malloc.h>

enum { ARENA_SIZE = 1 << 28, LIVE = 0x4c495645, FREED = 0x46524545 };

/* Lies right before each block. */
struct header {
    uint32_t state, order;
    struct header *next_free;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char *arena;
static size_t used;
static struct header *free_lists[32];

static struct header *header_of(const void *block)
{
    return (struct header *)block - 1;
}

bool allocator_owns(const void *block)
{
    return (uintptr_t)block - (uintptr_t)arena < ARENA_SIZE && header_of(block)->state == LIVE;
}

static struct header *carve(size_t alignment, unsigned order)
{
    if (!arena)
        arena = map(ARENA_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE);
    size_t offset = (used + sizeof(struct header) + alignment - 1) & -alignment;
    used = offset + (1UL << order);
    CHECK(used <= ARENA_SIZE);
    return header_of(arena + offset);
}

void *memalign(size_t alignment, size_t size)
{
    if (size > ARENA_SIZE) {
        errno = ENOMEM;
        return NULL;
    }
    unsigned order = 4;
    while (1UL << order < size)
        order++;
    CHECK(pthread_mutex_lock(&lock) == 0);
    struct header *header = free_lists[order];
    if (header && (uintptr_t)(header + 1) % alignment == 0) {
        CHECK(header->state == FREED && *(uint32_t *)(header + 1) == FREED);
        free_lists[order] = header->next_free;
    } else {
        header = carve(alignment, order);
    }
    *header = (struct header){LIVE, order, NULL};
    CHECK(pthread_mutex_unlock(&lock) == 0);
    return header + 1;
}

void free(void *block)
{
    if (!block)
        return;
    struct header *header = header_of(block);
    CHECK(pthread_mutex_lock(&lock) == 0 && allocator_owns(block));
    header->state = *(uint32_t *)block = FREED;
    header->next_free = free_lists[header->order];
    free_lists[header->order] = header;
    CHECK(pthread_mutex_unlock(&lock) == 0);
}

size_t malloc_usable_size(void *block)
{
    CHECK(!block || allocator_owns(block));
    return block ? 1UL << header_of(block)->order : 0;
}

void *malloc(size_t size)
{
    return memalign(16, size);
}

void *calloc(size_t count, size_t size)
{
    size_t bytes;
    void *block = memalign(16, __builtin_mul_overflow(count, size, &bytes) ? SIZE_MAX : bytes);
    return block ? memset(block, 0, bytes) : NULL;
}

void *realloc(void *block, size_t size)
{
    size_t old_size = malloc_usable_size(block);
    void *moved = memalign(16, size);
    if (moved && block) {
        memcpy(moved, block, old_size < size ? old_size : size);
        free(block);
    }
    return moved;
}

int posix_memalign(void **result, size_t alignment, size_t size)
{
    if (alignment < sizeof(void *) || alignment & (alignment - 1))
        return EINVAL;
    void *block = memalign(alignment, size);
    if (block)
        *result = block;
    return block ? 0 : ENOMEM;
}

void *aligned_alloc(size_t alignment, size_t size)
{
    return memalign(alignment, size);
}

void *valloc(size_t size)
{
    return memalign(getpagesize(), size);
}

void *pvalloc(size_t size)
{
    size_t page = getpagesize();
    return memalign(page, size < page ? page : size);
}
