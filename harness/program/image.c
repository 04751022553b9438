#include "harness/program/image.h"

#include "harness/common/memory.h"
#include "harness/program/bounds.h"
#include "harness/program/flow.h"
#include "harness/program/policy.h"
#include "harness/program/runs.h"
#include "harness/program/sequences.h"

#include <string.h>

struct import {
    const char *name; /* NULL if the address leads to no symbol */
    bool pausable;    /* it is defined elsewhere, and policy allows it */
};

struct import_at {
    uint32_t key;
    struct import value;
};

struct image {
    struct elf_file *file;
    char *path;
    bool listed, linked, lacks_bounds;
    struct unwind_entry *entries;
    struct function *patchable;
    struct range *sequences; /* restartable ones */
    struct elf_symbols dynamic;
    Elf64_Shdr *stubs, *slots; /* the sections of the PLT, and of the GOT */
    struct import_at *imports; /* by the offset of a slot, a stub, or an instruction that calls */
    struct {
        uint32_t key; /* a function's offset */
        struct instruction *value;
    } * moved;
};

struct image *image_open(const char *path, uint64_t key)
{
    struct elf_file *file = elf_file_open(path);
    if (!file || elf_file_key(file) != key) {
        elf_file_close(file);
        return NULL;
    }
    struct image *image = allocate(sizeof *image);
    *image = (struct image){.file = file, .path = string_copy(path)};
    return image;
}

void image_close(struct image *image)
{
    if (!image)
        return;
    elf_file_close(image->file);
    free(image->path);
    arrfree(image->entries);
    arrfree(image->patchable);
    arrfree(image->sequences);
    elf_symbols_release(&image->dynamic);
    arrfree(image->stubs);
    arrfree(image->slots);
    hmfree(image->imports);
    for (long i = 0; i < hmlen(image->moved); i++)
        arrfree(image->moved[i].value);
    hmfree(image->moved);
    free(image);
}

static struct unwind_entry *read_unwind_entries(const struct elf_file *file)
{
    EACH (segment, file->segments) {
        if (segment->p_type != PT_GNU_EH_FRAME)
            continue;
        const Elf64_Shdr *section = elf_file_section(file, ".eh_frame");
        struct span index = elf_file_read(file, segment->p_vaddr, segment->p_filesz);
        struct span frames =
            elf_file_read(file, eh_frame_address(index), section ? section->sh_size : UINT64_MAX);
        struct unwind_entry *entries = eh_frame_entries(index, frames);
        free(index.bytes);
        free(frames.bytes);
        return entries;
    }
    return NULL;
}

static void list_functions(struct image *image)
{
    const struct elf_file *file = image->file;
    if (image->listed || !decoder_knows(file->header.e_machine))
        return;
    image->listed = true;
    struct range *code = policy_code(file, image->path);
    image->entries = read_unwind_entries(file);
    bounds_complete(file, image->path, code, &image->entries);
    image->lacks_bounds = bounds_are_lacking(code, image->entries);
    image->patchable = policy_patchable(file, code, image->entries);
    arrfree(code);
}

bool image_has_unreachable_code(struct image *image)
{
    if (image)
        list_functions(image);
    return !image || image->lacks_bounds;
}

const struct function *image_functions(struct image *image)
{
    list_functions(image);
    return image->patchable;
}

/* Also serves for unwind entries, which start with their function. */
static int compare_with_function(const void *key, const void *element)
{
    const struct function *function = element;
    uint32_t offset = *(const uint32_t *)key;
    return offset < function->offset ? -1 : offset - function->offset >= function->size;
}

#define FIND_FUNCTION(array, offset)                                                               \
    ((array) ? bsearch(&(offset), array, arrlen(array), sizeof *(array), compare_with_function)    \
             : NULL)

long image_function_at(struct image *image, uint32_t offset)
{
    list_functions(image);
    const struct function *function = FIND_FUNCTION(image->patchable, offset);
    return function ? function - image->patchable : -1;
}

void image_functions_of_size(struct image *image, uint32_t size, uint64_t **offsets)
{
    list_functions(image);
    EACH (entry, image->entries)
        if (entry->function.size == size)
            arrput(*offsets, entry->function.offset);
}

static bool within(const Elf64_Shdr *sections, uint64_t address)
{
    EACH (section, sections)
        if (address - section->sh_addr < section->sh_size)
            return true;
    return false;
}

static void read_relocations(struct image *image, const Elf64_Shdr *section)
{
    struct span table = elf_file_read_section(image->file, section);
    for (size_t i = 0; i < table.size / sizeof(Elf64_Rela); i++) {
        const Elf64_Rela *relocation = (const Elf64_Rela *)table.bytes + i;
        size_t index = ELF64_R_SYM(relocation->r_info);
        if (!index || index >= image->dynamic.count || !within(image->slots, relocation->r_offset))
            continue;
        const Elf64_Sym *symbol = &image->dynamic.entries[index];
        struct import import = {elf_symbols_name(&image->dynamic, symbol), false};
        import.pausable = symbol->st_shndx == SHN_UNDEF && policy_allows_call(import.name);
        hmputs(image->imports, ((struct import_at){relocation->r_offset, import}));
    }
    free(table.bytes);
}

static void read_imports(struct image *image)
{
    const struct elf_file *file = image->file;
    if (image->linked)
        return;
    image->linked = true;
    image->sequences = sequences_find(file);
    image->dynamic = elf_symbols_read(file, elf_file_section(file, ".dynsym"));
    EACH (section, file->sections) {
        if (elf_file_section_is(file, section, ".plt*"))
            arrput(image->stubs, *section);
        else if (elf_file_section_is(file, section, ".got*"))
            arrput(image->slots, *section);
    }
    EACH (section, file->sections)
        if (section->sh_type == SHT_RELA && section->sh_flags & SHF_ALLOC)
            read_relocations(image, section);
}

static struct import import_at(struct image *image, uint32_t offset)
{
    return hmgets(image->imports, offset).value;
}

/* A stub jumps through its slot, perhaps after a branch-target marker or a move. */
static struct import follow_stub(struct image *image, uint32_t stub)
{
    enum { STUB_BYTES = 16 };
    if (hmgeti(image->imports, stub) >= 0)
        return import_at(image, stub);
    struct span code = elf_file_read(image->file, stub, STUB_BYTES);
    struct decoded step = {.flow = FLOW_NEXT};
    for (size_t at = 0; step.flow == FLOW_NEXT && at < code.size &&
                        decoder_decode(code.bytes + at, code.size - at, stub + at, 0, &step);)
        at += step.instruction.length;
    free(code.bytes);
    struct import_at found = {stub, import_at(image, step.flow == FLOW_JUMP ? step.address : 0)};
    hmputs(image->imports, found);
    return found.value;
}

static struct import import_reached(struct image *image, const struct decoded *decoded)
{
    bool leaves = decoded->flow == FLOW_CALL || decoded->flow == FLOW_JUMP;
    if (leaves && within(image->stubs, decoded->target))
        return follow_stub(image, decoded->target);
    return leaves ? import_at(image, decoded->address) : (struct import){0};
}

/* Whether the operand is in memory that only the loader writes to. */
static bool reads_constant(const struct image *image, const struct decoded *decoded)
{
    uint32_t address = decoded->address;
    /* Code linked for a fixed address puts that of a table in the displacement. */
    if (!address && image->file->header.e_type == ET_EXEC)
        address = decoded->instruction.displacement;
    const Elf64_Phdr *segment = address ? elf_file_segment(image->file, PT_LOAD, address) : NULL;
    return segment && !(decoded->instruction.flags & INSTRUCTION_WRITES) &&
           (!(segment->p_flags & PF_W) || within(image->slots, address) ||
            elf_file_segment(image->file, PT_GNU_RELRO, address));
}

/* Leaves it with flags only if it is a site. */
static void judge_site(struct image *image, struct decoded *decoded)
{
    struct instruction *site = &decoded->instruction;
    struct import import = import_reached(image, decoded);
    if (ranges_find(image->sequences, site->offset + site->length - 1)) {
        site->flags = site->form = 0;
    } else if (site->flags && import.pausable) {
        site->flags = (site->flags & ~INSTRUCTION_READS) | INSTRUCTION_NAMED;
        site->base = site->index = REGISTER_NONE;
        site->displacement = site->scale = site->size = 0;
        hmputs(image->imports, ((struct import_at){site->offset, import}));
    } else if (!(site->flags & (INSTRUCTION_READS | INSTRUCTION_WRITES)) ||
               reads_constant(image, decoded)) {
        site->flags = 0;
    }
}

static void find_next_load(struct decoded *store, const struct decoded *end)
{
    struct instruction *own = &store->instruction;
    uint32_t expected = own->offset + own->length;
    for (const struct decoded *next = store + 1;
         next < end && next->instruction.offset == expected && expected - own->offset <= UINT8_MAX;
         expected += next++->instruction.length) {
        if (next->instruction.flags && next->instruction.destination != REGISTER_NONE)
            own->next_load = (uint8_t)(expected - own->offset);
        if (!next->only_computes)
            return;
    }
}

struct body {
    struct span code; /* with the padding that may follow it */
    struct decoded *instructions;
};

static struct body decode_body(struct image *image, const struct unwind_entry *entry)
{
    enum { PADDING_BYTES = 16 };
    if (!entry || elf_file_changed(image->file))
        return (struct body){0};
    read_imports(image);
    struct function function = entry->function;
    uint32_t gap = entry < &arrlast(image->entries)
                       ? entry[1].function.offset - function.offset - function.size
                       : 0;
    struct body body = {.code = elf_file_read(image->file, function.offset,
                                              function.size + (gap <= PADDING_BYTES ? gap : 0))};
    struct span own = body.code;
    own.size = own.size < function.size ? own.size : function.size;
    body.instructions = flow_decode(own, entry);
    EACH (decoded, body.instructions)
        judge_site(image, decoded);
    EACH (decoded, body.instructions)
        if (decoded->instruction.flags & INSTRUCTION_WRITES)
            find_next_load(decoded, &arrlast(body.instructions) + 1);
    return body;
}

static void body_release(struct body *body)
{
    arrfree(body->instructions);
    free(body->code.bytes);
}

struct outline image_outline(struct image *image, uint32_t offset)
{
    bool patchable = image_function_at(image, offset) >= 0;
    const struct unwind_entry *entry = FIND_FUNCTION(image->entries, offset);
    struct body body = decode_body(image, entry);
    struct outline outline = {.function = body.code.bytes ? entry->function : (struct function){0}};
    EACH (decoded, body.instructions) {
        uint32_t next = decoded->instruction.offset + decoded->instruction.length;
        outline.shape = hash_mix(outline.shape, decoded->shape);
        if (decoded->flow == FLOW_CALL)
            arrput(outline.calls, ((struct outgoing_call){next, decoded->target,
                                                          import_reached(image, decoded).name}));
        if (patchable && decoded->instruction.flags)
            arrput(outline.instructions, decoded->instruction);
    }
    body_release(&body);
    return outline;
}

void outline_release(struct outline *outline)
{
    arrfree(outline->instructions);
    arrfree(outline->calls);
}

const struct instruction *image_moved(struct image *image, uint32_t offset)
{
    if (image_function_at(image, offset) < 0)
        return NULL;
    const struct unwind_entry *entry = FIND_FUNCTION(image->entries, offset);
    uint32_t start = entry->function.offset;
    if (hmgeti(image->moved, start) < 0) {
        struct body body = decode_body(image, entry);
        hmput(image->moved, start, runs_choose(body.instructions, body.code));
        body_release(&body);
    }
    return hmget(image->moved, start);
}

const struct instruction *image_moved_at(struct image *image, uint32_t offset)
{
    const struct instruction *moved = image_moved(image, offset);
    EACH (instruction, moved)
        if (instruction->offset == offset)
            return instruction;
    return NULL;
}

const struct instruction *image_store_before(struct image *image, uint32_t load)
{
    const struct instruction *moved = image_moved(image, load);
    EACH (store, moved)
        if (store->next_load && store->offset + store->next_load == load)
            return store;
    return NULL;
}

const char *image_callee(struct image *image, const struct instruction *instruction)
{
    image_moved(image, instruction->offset); /* in case the file was closed and opened again */
    return import_at(image, instruction->offset).name;
}
