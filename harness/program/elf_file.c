#include "harness/program/elf_file.h"

#include "harness/common/memory.h"
#include "harness/runtime/instruction.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>
#include <unistd.h>

static bool read_exactly(const struct elf_file *file, void *into, size_t size, uint64_t position)
{
    return pread(file->descriptor, into, size, (off_t)position) == (ssize_t)size;
}

static struct span read_span(const struct elf_file *file, uint64_t position, uint64_t size,
                             uint64_t address)
{
    uint64_t file_size = file->status.st_size;
    if (position > file_size || size > file_size - position)
        return (struct span){0};
    uint8_t *bytes = allocate(size + 1);
    if (read_exactly(file, bytes, size, position))
        return (struct span){bytes, size, address};
    free(bytes);
    return (struct span){0};
}

static bool read_headers(struct elf_file *file)
{
    const Elf64_Ehdr *header = &file->header;
    if (fstat(file->descriptor, &file->status) != 0 || !S_ISREG(file->status.st_mode) ||
        !read_exactly(file, &file->header, sizeof *header, 0) ||
        memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 || header->e_ident[EI_CLASS] != ELFCLASS64)
        return false;
    size_t segments = header->e_phnum, sections = header->e_shnum;
    arrsetlen(file->segments, segments);
    arrsetlen(file->sections, sections);
    /* A program runs without its section headers, so we do without them too. */
    if (!read_exactly(file, file->sections, sections * sizeof(Elf64_Shdr), header->e_shoff))
        arrfree(file->sections);
    if (header->e_shstrndx < arrlen(file->sections))
        file->section_names = elf_file_read_section(file, &file->sections[header->e_shstrndx]);
    return read_exactly(file, file->segments, segments * sizeof(Elf64_Phdr), header->e_phoff);
}

struct elf_file *elf_file_open(const char *path)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return NULL;
    struct elf_file *file = allocate(sizeof *file);
    file->descriptor = descriptor;
    if (read_headers(file))
        return file;
    elf_file_close(file);
    return NULL;
}

void elf_file_close(struct elf_file *file)
{
    if (!file)
        return;
    close(file->descriptor);
    arrfree(file->segments);
    arrfree(file->sections);
    free(file->section_names.bytes);
    free(file);
}

bool elf_file_changed(const struct elf_file *file)
{
    struct stat now;
    return fstat(file->descriptor, &now) != 0 || now.st_size != file->status.st_size ||
           now.st_mtim.tv_sec != file->status.st_mtim.tv_sec ||
           now.st_mtim.tv_nsec != file->status.st_mtim.tv_nsec;
}

uint64_t elf_file_key(const struct elf_file *file)
{
    uint8_t start[MODULE_KEY_BYTES] = {0}; /* in memory, too, zeros follow a shorter file */
    return pread(file->descriptor, start, sizeof start, 0) > 0 ? hash_bytes(start, sizeof start)
                                                               : 0;
}

const Elf64_Phdr *elf_file_segment(const struct elf_file *file, uint32_t type, uint64_t address)
{
    EACH (segment, file->segments)
        if (segment->p_type == type && address - segment->p_vaddr < segment->p_memsz)
            return segment;
    return NULL;
}

static const char *string_at(struct span strings, size_t index)
{
    return index < strings.size ? (const char *)strings.bytes + index : "";
}

bool elf_file_section_is(const struct elf_file *file, const Elf64_Shdr *section, const char *glob)
{
    return fnmatch(glob, string_at(file->section_names, section->sh_name), 0) == 0;
}

const Elf64_Shdr *elf_file_section(const struct elf_file *file, const char *glob)
{
    EACH (section, file->sections)
        if (elf_file_section_is(file, section, glob))
            return section;
    return NULL;
}

struct span elf_file_read(const struct elf_file *file, uint64_t address, uint64_t size)
{
    const Elf64_Phdr *segment = elf_file_segment(file, PT_LOAD, address);
    if (!segment || address - segment->p_vaddr >= segment->p_filesz)
        return (struct span){0};
    uint64_t skipped = address - segment->p_vaddr, left = segment->p_filesz - skipped;
    return read_span(file, segment->p_offset + skipped, size < left ? size : left, address);
}

struct span elf_file_read_section(const struct elf_file *file, const Elf64_Shdr *section)
{
    if (!section || section->sh_type == SHT_NOBITS)
        return (struct span){0};
    return read_span(file, section->sh_offset, section->sh_size, section->sh_addr);
}

struct elf_symbols elf_symbols_read(const struct elf_file *file, const Elf64_Shdr *section)
{
    if (!section || section->sh_link >= arrlen(file->sections))
        return (struct elf_symbols){0};
    struct span table = elf_file_read_section(file, section);
    return (struct elf_symbols){(Elf64_Sym *)table.bytes, table.size / sizeof(Elf64_Sym),
                                elf_file_read_section(file, &file->sections[section->sh_link])};
}

struct elf_symbols elf_symbols_read_fullest(const struct elf_file *file)
{
    return elf_symbols_read(file,
                            elf_file_section(file, ".symtab") ?: elf_file_section(file, ".dynsym"));
}

void elf_symbols_release(struct elf_symbols *symbols)
{
    free(symbols->entries);
    free(symbols->names.bytes);
}

const char *elf_symbols_name(const struct elf_symbols *symbols, const Elf64_Sym *symbol)
{
    return string_at(symbols->names, symbol->st_name);
}

bool matches_any(const char *name, const char *const *globs)
{
    while (*globs && fnmatch(*globs, name, 0) != 0)
        globs++;
    return *globs;
}
