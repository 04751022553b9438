/* Every allocator entry point. Also built with allocator.c, linked in and as a shared library. */
#include "correct.h"

#include <malloc.h>

#ifdef OWN_ALLOCATOR
#include "allocator.h"
#else
#define allocator_owns(block) true
#endif

static bool is_filled(const void *block, int byte, size_t size)
{
    for (size_t i = 0; i < size; i++)
        if (((const volatile unsigned char *)block)[i] != byte)
            return false;
    return true;
}

/* Uses every byte that the allocator says is there, then frees the block. */
static void use(void *block, size_t size, size_t alignment)
{
    CHECK(block != NULL && allocator_owns(block) && (uintptr_t)block % alignment == 0);
    size_t usable = malloc_usable_size(block);
    CHECK(usable >= size);
    memset(block, 0x5a, usable);
    touch();
    CHECK(is_filled(block, 0x5a, usable));
    free(block);
}

static void allocate_in_every_way(void)
{
    static const size_t sizes[] = {16, 24, 1000, 140000};
    size_t page = getpagesize();
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        size_t size = sizes[i];
        void *block;
        use(malloc(size), size, 16);
        block = calloc(size, 1);
        CHECK(block != NULL && is_filled(block, 0, size));
        use(block, size, 16);
        use(reallocarray(NULL, size, 1), size, 16);
    }
    void *aligned;
    CHECK(posix_memalign(&aligned, 256, 100) == 0);
    use(aligned, 100, 256);
    use(aligned_alloc(64, 128), 128, 64);
    use(memalign(512, 100), 100, 512);
    use(valloc(100), 100, page);
    use(pvalloc(100), page, page);
    use(malloc(0), 0, 1); // NOLINT(clang-analyzer-optin.portability.UnixAPI): glibc gives a block
    free(NULL);
}

static void entry_points(void)
{
    as_team(allocate_in_every_way);
}

static void grow_and_shrink(void)
{
    static const size_t sizes[] = {1, 24, 25, 4000, 140000, 100, 8};
    void *block = NULL;
    size_t kept = 0;
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        void *moved = realloc(block, sizes[i]);
        CHECK(moved != NULL && is_filled(moved, i, kept < sizes[i] ? kept : sizes[i]));
        /* realloc keeps the slack too. */
        kept = malloc_usable_size(moved);
        block = memset(moved, i + 1, kept);
    }
    free(block);
}

static void resizing(void)
{
    as_team(grow_and_shrink);
}

static void ask_for_too_much(void)
{
    volatile size_t huge = SIZE_MAX - 8;
    void *block = memset(malloc(32), 1, 32), *unset = NULL;
    errno = 0;
    CHECK(malloc(huge) == NULL && errno == ENOMEM);
    CHECK(calloc(huge / 2 + 6, 2) == NULL && reallocarray(NULL, huge / 2 + 6, 2) == NULL);
    CHECK(posix_memalign(&unset, 24, 8) == EINVAL && posix_memalign(&unset, 64, huge) == ENOMEM);
    CHECK(unset == NULL);
    if (realloc(block, huge))
        abort();
    CHECK(is_filled(block, 1, 32));
    free(block);
}

static void refusals(void)
{
    as_team(ask_for_too_much);
}

static void free_what_libc_allocates(void)
{
    char *text, *line = NULL;
    size_t size;
    use(strdup("copied by the library"), 22, 16);
    use(realpath("/", NULL), 2, 1);
    FILE *stream = open_memstream(&text, &size);
    CHECK(stream != NULL && fprintf(stream, "%9000d\n", 1) == 9001 && fclose(stream) == 0);
    stream = fmemopen(text, size, "r");
    CHECK(stream != NULL && getline(&line, &size, stream) == 9001 && fclose(stream) == 0);
    CHECK(strcmp(line, text) == 0);
    use(line, 9002, 16);
    use(text, 9002, 16);
}

static void blocks_from_libc(void)
{
    as_team(free_what_libc_allocates);
}

static sem_t finished;
static pthread_key_t gift;

static void free_gift(void *block)
{
    CHECK(is_filled(block, 7, 64));
    use(block, 64, 16);
    CHECK(sem_post(&finished) == 0);
}

static void *keep_gift(void *block)
{
    work();
    CHECK(pthread_setspecific(gift, block) == 0);
    return NULL;
}

/* libc frees a detached thread's own storage with every signal blocked, and the large stacks
 * overflow its cache, so that it does so here. A replacement allocator is the program's code. */
static void detached_threads(void)
{
    pthread_attr_t attributes;
    CHECK(sem_init(&finished, 0, 0) == 0 && pthread_key_create(&gift, free_gift) == 0);
    CHECK(pthread_attr_init(&attributes) == 0);
    CHECK(pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED) == 0);
    CHECK(pthread_attr_setstacksize(&attributes, 32 << 20) == 0);
    for (int round = 0; round < ROUNDS; round++) {
        pthread_t thread;
        for (int i = 0; i < TEAM; i++)
            CHECK(pthread_create(&thread, &attributes, keep_gift, memset(malloc(64), 7, 64)) == 0);
        for (int i = 0; i < TEAM; i++)
            CHECK(sem_wait(&finished) == 0);
    }
}

MAIN(CASE(entry_points), CASE(resizing), CASE(refusals), CASE(blocks_from_libc),
     CASE(detached_threads))
