/* Where the loader has put a module, and which file it came from. Safe in signal handlers. */
#include "harness/runtime/runtime.h"

#include <limits.h>
#include <sys/auxv.h>

/*
 * Program headers can be anywhere in a file, or in no segment at all, and dl_iterate_phdr takes a
 * lock. But the loader keeps this in the private part of each link map, at a distance that varies
 * between its versions. The main program's is known from the auxiliary vector, and so can be found.
 */
struct header_record {
    const ElfW(Phdr) * segments;
    ElfW(Addr) entry;
    ElfW(Half) count;
};

enum { RECORD_WITHIN_BYTES = 1024 };

static char program_path[PATH_MAX + 1]; /* only if the loader was run as a command */

static const struct header_record *record_at(const struct link_map *link, size_t distance)
{
    return (const void *)((const char *)link + distance);
}

static size_t find_record_distance(void)
{
    uintptr_t segments = getauxval(AT_PHDR), count = getauxval(AT_PHNUM);
    for (size_t at = sizeof(struct link_map); at < RECORD_WITHIN_BYTES; at += sizeof(void *)) {
        const struct header_record *record = record_at(_r_debug.r_map, at);
        if ((uintptr_t)record->segments == segments && record->count == count)
            return at;
    }
    return 0;
}

size_t layout_segments(const struct link_map *link, const ElfW(Phdr) * *segments)
{
    static size_t distance;
    if (!distance && !(distance = find_record_distance()))
        return 0;
    *segments = record_at(link, distance)->segments;
    return record_at(link, distance)->count;
}

bool layout_describe(struct loaded_module *module, const struct link_map *link)
{
    *module = (struct loaded_module){.link = link, .bias = link->l_addr};
    module->segment_count = layout_segments(link, &module->segments);
    for (size_t i = 0; i < module->segment_count; i++) {
        const ElfW(Phdr) *segment = &module->segments[i];
        if (segment->p_type != PT_LOAD)
            continue;
        uintptr_t start = module->bias + segment->p_vaddr;
        if (!module->start && (segment->p_flags & PF_R) && segment->p_offset < PAGE_BYTES)
            module->start = start - segment->p_offset;
        if (start + segment->p_memsz > module->end)
            module->end = start + segment->p_memsz;
    }
    if (module->start)
        module->key = hash_bytes((const void *)module->start, MODULE_KEY_BYTES);
    return module->start;
}

bool layout_next_code(const struct loaded_module *module, struct code *code)
{
    while (code->next_segment < module->segment_count) {
        const ElfW(Phdr) *segment = &module->segments[code->next_segment++];
        code->start = module->bias + segment->p_vaddr;
        code->end = code->start + segment->p_memsz;
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X))
            return true;
    }
    return false;
}

/* Writes what must stand before `path` to make it absolute, and returns its length. */
static size_t write_folder_of(const char *path, char folder[PATH_MAX + 1])
{
    long length = *path == '/' ? 0 : SYSTEM(getcwd, folder, PATH_MAX);
    if (length > 0)
        folder[length - 1] = '/';
    length = length > 0 ? length : 0;
    folder[length] = '\0';
    return (size_t)length;
}

/* /proc/self/exe is then the loader, which puts the program's path in the auxiliary vector. */
void layout_prepare(void)
{
    if (getauxval(AT_BASE))
        return;
    const char *path = (const char *)getauxval(AT_EXECFN);
    size_t length = write_folder_of(path, program_path);
    if (length + strlen(path) <= PATH_MAX)
        memcpy(program_path + length, path, strlen(path) + 1);
}

uint32_t layout_log_path(const struct loaded_module *module)
{
    static char buffer[PATH_MAX + 1];
    if (module->link->l_prev) {
        write_folder_of(module->link->l_name, buffer);
        return log_text(buffer, module->link->l_name);
    }
    if (!getauxval(AT_BASE))
        return log_text("", program_path);
    long length = SYSTEM(readlinkat, AT_FDCWD, "/proc/self/exe", buffer, PATH_MAX);
    buffer[length > 0 ? length : 0] = '\0';
    return log_text("", buffer);
}
