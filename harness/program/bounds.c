#include "harness/program/bounds.h"

#include "harness/common/memory.h"
#include "harness/program/debug_info.h"
#include "harness/program/decoder.h"
#include "harness/program/policy.h"
#include "harness/program/symbols.h"

#include <string.h>

/* Padding, and the start-up files' functions, which never have bounds, leave smaller gaps. */
enum { USUAL_GAP_BYTES = 256 };
/* Assembly keeps tables among its code, so a share of it is without bounds in any case. */
static const double USUAL_GAP_SHARE = 0.1;
/* With more, the compiler was told to make no unwind tables. */
static const double COMPILED_GAP_SHARE = 0.5;

static uint64_t end_of(const struct unwind_entry *entry)
{
    return (uint64_t)entry->function.offset + entry->function.size;
}

/* The stretches of `code` outside every entry that have at least `least` bytes. */
static struct range *find_gaps(const struct range *code, const struct unwind_entry *entries,
                               uint64_t least)
{
    struct range *gaps = NULL;
    long next = 0;
    EACH (stretch, code) {
        for (uint64_t at = stretch->start; at < stretch->end && stretch->end <= UINT32_MAX;) {
            while (next < arrlen(entries) && end_of(&entries[next]) <= at)
                next++;
            bool is_last = next == arrlen(entries) || entries[next].function.offset >= stretch->end;
            uint64_t end = is_last ? stretch->end : entries[next].function.offset;
            if (end >= at + least)
                arrput(gaps, ((struct range){at, end, 0}));
            at = is_last ? stretch->end : end_of(&entries[next]);
        }
    }
    return gaps;
}

static double total_bytes(const struct range *ranges)
{
    double bytes = 0;
    EACH (range, ranges)
        bytes += (double)(range->end - range->start);
    return bytes;
}

static bool gaps_exceed(const struct range *code, const struct unwind_entry *entries, double share)
{
    struct range *gaps = find_gaps(code, entries, USUAL_GAP_BYTES);
    bool exceed = total_bytes(gaps) > total_bytes(code) * share;
    arrfree(gaps);
    return exceed;
}

bool bounds_are_lacking(const struct range *code, const struct unwind_entry *entries)
{
    return gaps_exceed(code, entries, USUAL_GAP_SHARE);
}

static int by_offset(const void *first, const void *second)
{
    uint32_t a = ((const struct unwind_entry *)first)->function.offset;
    uint32_t b = ((const struct unwind_entry *)second)->function.offset;
    return (a > b) - (a < b);
}

/* Of functions that overlap, the first is taken. A value of 1 marks a part of another function. */
static void add_functions(const struct elf_file *file, struct range *functions,
                          struct unwind_entry **entries)
{
    ranges_sort(functions);
    uint64_t end = 0;
    EACH (function, functions) {
        if (function->start < end)
            continue;
        end = function->end;
        struct span prologue = elf_file_read(file, function->start, DECODER_PROLOGUE_BYTES);
        arrput(*entries,
               ((struct unwind_entry){.function = {function->start, end - function->start},
                                      .frame_registers =
                                          decoder_frame_registers(prologue.bytes, prologue.size),
                                      .side_entrances = function->value}));
        free(prologue.bytes);
    }
    if (functions && *entries)
        qsort(*entries, arrlenu(*entries), sizeof **entries, by_offset);
}

static struct elf_symbols read_symbols(const struct elf_file *file, const char *path)
{
    /* As for names, the system's debug files are not worth loading. */
    bool is_stripped = !elf_file_section(file, ".symtab") && !module_is_system(path);
    struct elf_file *debug_file = is_stripped ? debug_info_find_file(file, path) : NULL;
    struct elf_symbols symbols = elf_symbols_read_fullest(
        debug_file && elf_file_section(debug_file, ".symtab") ? debug_file : file);
    elf_file_close(debug_file);
    return symbols;
}

static struct range *named_functions(const struct elf_file *file, const char *path,
                                     const struct range *gaps)
{
    struct elf_symbols symbols = read_symbols(file, path);
    struct range *functions = NULL;
    for (size_t i = 0; i < symbols.count; i++) {
        const Elf64_Sym *symbol = &symbols.entries[i];
        if (ELF64_ST_TYPE(symbol->st_info) != STT_FUNC || symbol->st_shndx == SHN_UNDEF)
            continue;
        const struct range *gap = ranges_find(gaps, symbol->st_value);
        const char *name = elf_symbols_name(&symbols, symbol);
        if (gap && symbol->st_size && symbol->st_size <= gap->end - symbol->st_value &&
            policy_allows_without_unwinding(name))
            arrput(functions, ((struct range){symbol->st_value, symbol->st_value + symbol->st_size,
                                              strstr(name, ".cold") != NULL}));
    }
    elf_symbols_release(&symbols);
    return functions;
}

enum mark {
    MARK_INSTRUCTION = 1,
    MARK_TARGET = 2,
    MARK_FUNCTION = 4,
};

/* False unless it is instructions from end to end, which go only to code and read none as data. */
static bool mark_instructions(const struct elf_file *file, struct span code, uint8_t *marks)
{
    struct decoded decoded = {.flow = FLOW_END};
    size_t furthest_branch = 0;
    bool between_functions = true;
    for (size_t at = 0; at < code.size; at += decoded.instruction.length) {
        if (!decoder_decode(code.bytes + at, code.size - at, code.address + at, 0, &decoded))
            return false;
        const Elf64_Phdr *home = elf_file_segment(file, PT_LOAD, decoded.target);
        size_t target = decoded.target - code.address, named = decoded.address - code.address;
        if ((decoded.target && !(home && home->p_flags & PF_X)) ||
            (named < code.size && decoded.instruction.flags))
            return false;
        marks[at] |= MARK_INSTRUCTION;
        if (decoded.is_padding)
            continue;
        if (between_functions)
            marks[at] |= MARK_FUNCTION;
        if (named < code.size)
            marks[named] |= MARK_TARGET | MARK_FUNCTION;
        if (target < code.size)
            marks[target] |= MARK_TARGET | (decoded.flow == FLOW_CALL ? MARK_FUNCTION : 0);
        if (target < code.size && decoded.flow == FLOW_BRANCH && target > furthest_branch)
            furthest_branch = target;
        between_functions =
            (decoded.flow == FLOW_END || decoded.flow == FLOW_JUMP) && at >= furthest_branch;
    }
    for (size_t at = 0; at < code.size; at++)
        if (marks[at] && !(marks[at] & MARK_INSTRUCTION))
            return false;
    return true;
}

/*
 * A function starts where a call or a pointer leads, and after code that does not run on. That cuts
 * some in pieces, which does no harm. A patch in data would, so a gap is taken whole or not.
 */
static void sweep(const struct elf_file *file, struct range gap, struct range **functions)
{
    struct span code = elf_file_read(file, gap.start, gap.end - gap.start);
    AUTO_FREE uint8_t *marks = allocate(code.size + 1);
    uint64_t end = gap.start + code.size;
    for (size_t at = mark_instructions(file, code, marks) ? code.size : 0; at--;) {
        if (marks[at] & MARK_FUNCTION) {
            arrput(*functions, ((struct range){gap.start + at, end, 1}));
            end = gap.start + at;
        }
    }
    free(code.bytes);
}

void bounds_complete(const struct elf_file *file, const char *path, const struct range *code,
                     struct unwind_entry **entries)
{
    if (!code || !policy_allows_guessed_bounds(file))
        return;
    bool is_compiled = gaps_exceed(code, *entries, COMPILED_GAP_SHARE);
    struct range *gaps = find_gaps(code, *entries, 1);
    struct range *functions = named_functions(file, path, gaps);
    add_functions(file, functions, entries);
    arrfree(functions);
    arrfree(gaps);
    if (is_compiled && !elf_file_section(file, ".symtab"))
        gaps = find_gaps(code, *entries, USUAL_GAP_BYTES);
    EACH (gap, gaps)
        sweep(file, *gap, &functions);
    add_functions(file, functions, entries);
    arrfree(functions);
    arrfree(gaps);
}
