/*
 * Finds the next definition of a function in the modules' own symbol tables. dlsym will not do:
 * before glibc 2.36 it gives the oldest version of a symbol, and before 2.34 it calls calloc, which
 * is among those being looked for. Safe in signal handlers.
 */
#include "harness/runtime/runtime.h"

#include <sys/auxv.h>

enum { OBSOLETE_VERSION = 0x8000 };

struct real_functions real;

struct exports {
    const ElfW(Sym) * symbols;
    const char *names;
    const ElfW(Half) * versions;
    const uint32_t *gnu_hash, *hash;
};

static struct exports exports_of(const struct link_map *link)
{
    struct exports exports = {0};
    for (const ElfW(Dyn) *entry = link->l_ld; entry && entry->d_tag != DT_NULL; entry++) {
        /* The loader has relocated these, unless the section is read-only. */
        uintptr_t value = entry->d_un.d_ptr;
        const void *table = (const void *)(value < link->l_addr ? value + link->l_addr : value);
        if (entry->d_tag == DT_SYMTAB)
            exports.symbols = table;
        else if (entry->d_tag == DT_STRTAB)
            exports.names = table;
        else if (entry->d_tag == DT_VERSYM)
            exports.versions = table;
        else if (entry->d_tag == DT_GNU_HASH)
            exports.gnu_hash = table;
        else if (entry->d_tag == DT_HASH)
            exports.hash = table;
    }
    return exports;
}

static bool defines(const struct exports *exports, uint32_t index, const char *name)
{
    const ElfW(Sym) *symbol = &exports->symbols[index];
    return symbol->st_shndx != SHN_UNDEF && ELF64_ST_BIND(symbol->st_info) != STB_LOCAL &&
           !(exports->versions && (exports->versions[index] & OBSOLETE_VERSION)) &&
           is_same_text(exports->names + symbol->st_name, name);
}

/* The table is a header, a Bloom filter, buckets, and a word for each symbol, odd if it is last. */
static uint32_t find_by_gnu_hash(const struct exports *exports, const char *name)
{
    const uint32_t *header = exports->gnu_hash;
    uint32_t bucket_count = header[0], first_hashed = header[1], hash = 5381;
    const uint32_t *buckets = header + 4 + header[2] * (sizeof(ElfW(Addr)) / sizeof *header);
    for (const char *letter = name; *letter; letter++)
        hash = hash * 33 + (uint8_t)*letter;
    for (uint32_t index = bucket_count ? buckets[hash % bucket_count] : 0; index; index++) {
        uint32_t word = buckets[bucket_count + index - first_hashed];
        if (word >> 1 == hash >> 1 && defines(exports, index, name))
            return index;
        if (word & 1)
            break;
    }
    return 0;
}

/* The older table, now rare, at least tells how many symbols there are. */
static uint32_t find_one_by_one(const struct exports *exports, const char *name)
{
    for (uint32_t index = 1; exports->hash && index < exports->hash[1]; index++)
        if (defines(exports, index, name))
            return index;
    return 0;
}

static void *find_in(const struct link_map *link, const struct exports *exports, const char *name)
{
    if (!exports->symbols || !exports->names)
        return NULL;
    uint32_t index = (exports->gnu_hash ? find_by_gnu_hash : find_one_by_one)(exports, name);
    if (!index)
        return NULL;
    void *address = (void *)(link->l_addr + exports->symbols[index].st_value);
    if (ELF64_ST_TYPE(exports->symbols[index].st_info) == STT_GNU_IFUNC)
        return ((void *(*)(unsigned long))address)(getauxval(AT_HWCAP));
    return address;
}

static const struct link_map *first_after_ours(void)
{
    const struct link_map *link = _r_debug.r_map;
    while (link && link->l_ld != _DYNAMIC)
        link = link->l_next;
    return link ? link->l_next : NULL;
}

void *real_find(const char *name)
{
    void *found = NULL;
    for (const struct link_map *link = first_after_ours(); link && !found; link = link->l_next) {
        struct exports exports = exports_of(link);
        found = find_in(link, &exports, name);
    }
    return found;
}

void real_resolve(void)
{
    for (const struct link_map *link = first_after_ours(); link; link = link->l_next) {
        struct exports exports = exports_of(link);
#define RESOLVE(name)                                                                              \
    real.name = real.name ?: (__typeof__(real.name))find_in(link, &exports, #name);
        REAL_FUNCTIONS(RESOLVE)
    }
#if BUILT_FOR_OLD_GLIBC
    substitutes_fill_in();
#endif
}
