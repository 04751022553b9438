/* A 64-bit ELF file, read piece by piece. It is never mapped, so a rewrite cannot raise SIGBUS. */
#pragma once

#include <elf.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/stat.h>

/* Bytes of the file, on the heap with a NUL after them, and their address once loaded. */
struct span {
    uint8_t *bytes;
    size_t size;
    uint64_t address;
};

struct elf_file {
    int descriptor;
    struct stat status;
    Elf64_Ehdr header;
    Elf64_Phdr *segments; /* stb_ds arrays */
    Elf64_Shdr *sections;
    struct span section_names;
};

struct elf_symbols {
    Elf64_Sym *entries;
    size_t count;
    struct span names;
};

/* NULL unless it is a regular file that holds 64-bit ELF. */
struct elf_file *elf_file_open(const char *path);
void elf_file_close(struct elf_file *file);

/* Whether it has been written to since it was opened. */
bool elf_file_changed(const struct elf_file *file);

uint64_t elf_file_key(const struct elf_file *file);

/* The first segment of a type that holds `address`, or NULL. */
const Elf64_Phdr *elf_file_segment(const struct elf_file *file, uint32_t type, uint64_t address);

/* The first section whose name matches a glob, or NULL. */
const Elf64_Shdr *elf_file_section(const struct elf_file *file, const char *glob);
bool elf_file_section_is(const struct elf_file *file, const Elf64_Shdr *section, const char *glob);

/* These give an empty span for what is not in the file. A read stops at the segment's end. */
struct span elf_file_read(const struct elf_file *file, uint64_t address, uint64_t size);
struct span elf_file_read_section(const struct elf_file *file, const Elf64_Shdr *section);

/* `section` may be NULL. */
struct elf_symbols elf_symbols_read(const struct elf_file *file, const Elf64_Shdr *section);
struct elf_symbols elf_symbols_read_fullest(const struct elf_file *file); /* .symtab or .dynsym */
void elf_symbols_release(struct elf_symbols *symbols);
const char *elf_symbols_name(const struct elf_symbols *symbols, const Elf64_Sym *symbol);

/* Whether `name` matches any of a list of globs that ends with NULL. */
bool matches_any(const char *name, const char *const *globs);
