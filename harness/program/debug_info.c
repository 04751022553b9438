/* libdwfl is avoided: it would ask debuginfod, and needs the aranges that clang omits. */
#include "harness/program/debug_info.h"

#include "harness/common/memory.h"
#include "harness/program/ranges.h"
#include "harness/program/types.h"
#include "harness/program/zstd_sections.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <elfutils/libdwelf.h>
#include <string.h>

enum depth { NOT_INDEXED, TOP_LEVEL, EVERYWHERE };
enum {
    MAX_NESTING = 256,
    FEW_UNITS = 32, /* reading every unit of a program with more is too slow */
};

struct unit {
    Dwarf_Die root;
    Dwarf_Die tree; /* the same, unless the unit is split into a .dwo file */
    enum depth indexed;
    Dwarf_Die *entries;   /* its functions and static variables */
    struct range *ranges; /* of the entries; for a variable, of its first byte */
};

struct debug_info {
    const struct elf_file *file;
    Elf *elf;
    char **expanded; /* sections that `elf` points into */
    Dwarf *dwarf;
    struct unit *units;
    struct range *ranges; /* of the units */
};

static void add_ranges(struct range **ranges, Dwarf_Die *die, uint64_t value)
{
    Dwarf_Addr base, start, end;
    for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &start, &end)) > 0;)
        if (start > 1 && end > start) /* the linker moves discarded code to 0 or 1 */
            arrput(*ranges, ((struct range){start, end, value}));
}

struct debug_info *debug_info_open(const struct elf_file *file)
{
    struct debug_info *info = allocate(sizeof *info);
    info->file = file;
    elf_version(EV_CURRENT);
    info->elf = elf_begin(file->descriptor, ELF_C_READ_MMAP_PRIVATE, NULL);
    info->expanded = zstd_sections_expand(info->elf);
    Dwarf *dwarf = info->dwarf = info->elf ? dwarf_begin_elf(info->elf, DWARF_C_READ, NULL) : NULL;
    if (!dwarf) {
        debug_info_close(info);
        return NULL;
    }
    struct unit unit = {0};
    uint8_t type;
    for (Dwarf_CU *at = NULL;
         dwarf_get_units(dwarf, at, &at, NULL, &type, &unit.root, NULL) == 0;) {
        if (type != DW_UT_compile && type != DW_UT_skeleton)
            continue;
        /* Of several units that claim one inline function, the linker kept the first one's. */
        add_ranges(&info->ranges, &unit.root, ~(uint64_t)arrlen(info->units));
        arrput(info->units, unit);
    }
    ranges_sort(info->ranges);
    return info;
}

void debug_info_close(struct debug_info *info)
{
    if (!info)
        return;
    EACH (unit, info->units) {
        arrfree(unit->entries);
        arrfree(unit->ranges);
    }
    arrfree(info->units);
    arrfree(info->ranges);
    dwarf_end(info->dwarf);
    elf_end(info->elf);
    strings_free(info->expanded);
    free(info);
}

/* Gives the build id in hex, or "" if there is none, and the name in .gnu_debuglink or NULL. */
static char *read_identity(const struct elf_file *file, char **link)
{
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(file->descriptor, ELF_C_READ, NULL);
    const void *bytes;
    GElf_Word checksum;
    char *id = string_copy("");
    for (ssize_t i = 0, size = elf ? dwelf_elf_gnu_build_id(elf, &bytes) : 0; i < size; i++)
        string_append(&id, "%02x", ((const uint8_t *)bytes)[i]);
    if (elf && link)
        *link = string_copy(dwelf_elf_gnu_debuglink(elf, &checksum));
    elf_end(elf);
    return id;
}

struct elf_file *debug_info_find_file(const struct elf_file *module, const char *path)
{
    AUTO_FREE char *link = NULL;
    AUTO_FREE char *id = read_identity(module, &link);
    int folder = (int)(basename(path) - path);
    char **places = NULL;
    if (*id)
        arrput(places, string_format("/usr/lib/debug/.build-id/%.2s/%s.debug", id, id + 2));
    if (link) {
        arrput(places, string_format("%.*s%s", folder, path, link));
        arrput(places, string_format("%.*s.debug/%s", folder, path, link));
        arrput(places, string_format("/usr/lib/debug%.*s%s", folder, path, link));
    }
    struct elf_file *found = NULL;
    for (long i = 0; i < arrlen(places) && !found; i++) {
        struct elf_file *file = elf_file_open(places[i]);
        AUTO_FREE char *its_id = file ? read_identity(file, NULL) : NULL;
        if (string_equal(its_id, id) && elf_file_section(file, ".*debug_info"))
            found = file;
        else
            elf_file_close(file);
    }
    strings_free(places);
    return found;
}

/* Where a variable is while the code at `offset` runs, if one operation says so; else NULL. */
static Dwarf_Op *location_of(Dwarf_Die *variable, uint64_t offset, Dwarf_Attribute *attribute)
{
    Dwarf_Op *operations;
    size_t count;
    bool found = dwarf_getlocation_addr(dwarf_attr(variable, DW_AT_location, attribute), offset,
                                        &operations, &count, 1) == 1;
    return found && count == 1 ? operations : NULL;
}

static uint64_t static_address(Dwarf_Die *variable)
{
    Dwarf_Attribute location, indexed;
    Dwarf_Addr address = 0;
    Dwarf_Op *operation = location_of(variable, 0, &location);
    if (operation && operation->atom == DW_OP_addrx &&
        dwarf_getlocation_attr(&location, operation, &indexed) == 0)
        dwarf_formaddr(&indexed, &address);
    return operation && operation->atom == DW_OP_addr ? operation->number : address;
}

static void index_entries(struct unit *unit, Dwarf_Die *parent, int nesting)
{
    Dwarf_Die child;
    for (int end = dwarf_child(parent, &child); !end; end = dwarf_siblingof(&child, &child)) {
        int tag = dwarf_tag(&child);
        long known = arrlen(unit->ranges);
        uint64_t address = tag == DW_TAG_variable ? static_address(&child) : 0;
        if (address)
            arrput(unit->ranges, ((struct range){address, address + 1, arrlen(unit->entries)}));
        else if (tag == DW_TAG_subprogram)
            add_ranges(&unit->ranges, &child, arrlen(unit->entries));
        if (arrlen(unit->ranges) > known)
            arrput(unit->entries, child);
        if (nesting < MAX_NESTING && (tag == DW_TAG_namespace || unit->indexed == EVERYWHERE))
            index_entries(unit, &child, nesting + 1);
    }
}

/* Most of a unit is types, and little is defined inside one, so those are read last. */
static Dwarf_Die *find_entry(struct unit *unit, uint64_t offset)
{
    const struct range *range;
    while (!(range = ranges_find(unit->ranges, offset)) && unit->indexed != EVERYWHERE) {
        if (dwarf_cu_info(unit->root.cu, NULL, NULL, NULL, &unit->tree, NULL, NULL, NULL) != 0 ||
            !unit->tree.addr)
            unit->tree = unit->root;
        unit->indexed++;
        arrfree(unit->entries);
        arrfree(unit->ranges);
        index_entries(unit, &unit->tree, 0);
        ranges_sort(unit->ranges);
    }
    return range ? &unit->entries[range->value] : NULL;
}

/* Appends the inlined calls under `parent` that hold `offset`, outermost first. */
static bool find_inlined(Dwarf_Die *parent, uint64_t offset, int nesting, Dwarf_Die **chain)
{
    Dwarf_Die child;
    for (int end = dwarf_child(parent, &child); !end; end = dwarf_siblingof(&child, &child)) {
        int tag = dwarf_tag(&child);
        if (tag == DW_TAG_inlined_subroutine && dwarf_haspc(&child, offset) > 0) {
            arrput(*chain, child);
            if (nesting < MAX_NESTING)
                find_inlined(&child, offset, nesting + 1, chain);
            return true;
        }
        /* A block's own ranges are sometimes missing, or narrower than those of what it holds. */
        if (tag == DW_TAG_lexical_block && nesting < MAX_NESTING &&
            find_inlined(&child, offset, nesting + 1, chain))
            return true;
    }
    return false;
}

static const char *string_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static Dwarf_Word number_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    return dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &number) == 0 ? number : 0;
}

static const char *symbol_of(Dwarf_Die *function)
{
    static const unsigned names[] = {DW_AT_linkage_name, DW_AT_MIPS_linkage_name, DW_AT_name};
    const char *symbol = NULL;
    for (size_t i = 0; i < COUNT_OF(names) && !symbol; i++)
        symbol = string_of(function, names[i]);
    return symbol;
}

static struct unit *unit_at(struct debug_info *info, uint64_t offset)
{
    /* libdw maps the file, so reading one that has shrunk would raise SIGBUS. */
    const struct range *range = ranges_find(info->ranges, offset);
    return range && !elf_file_changed(info->file) ? &info->units[~range->value] : NULL;
}

/* An stb_ds array: the function at `offset`, then each inlined call. */
static Dwarf_Die *chain_at(struct unit *unit, uint64_t offset)
{
    Dwarf_Die *chain = NULL, *function = unit ? find_entry(unit, offset) : NULL;
    if (function) {
        arrput(chain, *function);
        find_inlined(function, offset, 0, &chain);
    }
    return chain;
}

struct position *debug_info_positions(struct debug_info *info, uint64_t offset)
{
    struct unit *unit = unit_at(info, offset);
    if (!unit)
        return NULL;
    struct position *positions = NULL, here = {.folder = string_of(&unit->root, DW_AT_comp_dir)};
    Dwarf_Line *row = dwarf_getsrc_die(&unit->root, offset);
    if (row && dwarf_lineno(row, &here.line) == 0 && dwarf_linecol(row, &here.column) == 0)
        here.path = dwarf_linesrc(row, NULL, NULL);
    Dwarf_Files *files = NULL;
    dwarf_getsrcfiles(&unit->root, &files, NULL);

    Dwarf_Die *chain = chain_at(unit, offset);
    if (!chain)
        arrput(positions, here);
    while (arrlen(chain)) {
        Dwarf_Die die = arrpop(chain);
        here.symbol = symbol_of(&die);
        here.function_line = (int)number_of(&die, DW_AT_decl_line);
        arrput(positions, here);
        here.path = dwarf_filesrc(files, number_of(&die, DW_AT_call_file), NULL, NULL);
        here.line = (int)number_of(&die, DW_AT_call_line);
        here.column = 0;
    }
    arrfree(chain);
    return positions;
}

char *debug_info_part(struct debug_info *info, uint64_t offset, uint64_t variable,
                      uint64_t distance, uint64_t size)
{
    struct unit *home = unit_at(info, offset);
    Dwarf_Die *entry = home ? find_entry(home, variable) : NULL;
    EACH (unit, info->units)
        if (home && !entry && arrlen(info->units) <= FEW_UNITS)
            entry = find_entry(unit, variable);
    return entry ? types_part(entry, distance, size) : NULL;
}

/* Names that start with an underscore are a library's or a macro's, and mean nothing to a user. */
static char *find_pointee(Dwarf_Die *scope, uint64_t offset, int base, uint64_t distance,
                          uint64_t size, int nesting)
{
    char *found = NULL;
    Dwarf_Die child;
    for (int end = dwarf_child(scope, &child); !end && !found;
         end = dwarf_siblingof(&child, &child)) {
        Dwarf_Attribute attribute;
        const Dwarf_Op *where = location_of(&child, offset, &attribute);
        const char *name =
            where && where->atom == DW_OP_reg0 + base ? string_of(&child, DW_AT_name) : NULL;
        AUTO_FREE char *part = name && *name != '_' ? types_pointee(&child, distance, size) : NULL;
        if (part)
            found = string_format("%s->%s", name, part + 1);
        else if (dwarf_tag(&child) == DW_TAG_lexical_block && nesting < MAX_NESTING)
            found = find_pointee(&child, offset, base, distance, size, nesting + 1);
    }
    return found;
}

char *debug_info_pointee(struct debug_info *info, uint64_t offset, int base, uint64_t distance,
                         uint64_t size)
{
    char *found = NULL;
    Dwarf_Die *chain = chain_at(unit_at(info, offset), offset);
    for (long i = arrlen(chain); !found && i--;)
        found = find_pointee(&chain[i], offset, base, distance, size, 0);
    arrfree(chain);
    return found;
}

static bool is_c_or_cxx(Dwarf_Die *unit)
{
    static const char *const compilers[] = {"GNU C[0-9+ ]*", "*clang version*", NULL};
    const char *producer = string_of(unit, DW_AT_producer);
    return producer && matches_any(producer, compilers);
}

struct target debug_info_target(struct debug_info *info, uint64_t offset,
                                const struct assignment *assignment)
{
    struct target target = {0};
    Dwarf_Die *chain = chain_at(unit_at(info, offset), offset), origin, home;
    if (!chain)
        return target;
    /* After link-time optimisation, a function's variables are in the unit that it came from. */
    Dwarf_Attribute link;
    if (!dwarf_formref_die(dwarf_attr(&arrlast(chain), DW_AT_abstract_origin, &link), &origin))
        origin = arrlast(chain);
    if (dwarf_diecu(&origin, &home, NULL, NULL) && is_c_or_cxx(&home) &&
        (!assignment->callee || target_knows_function(&home, assignment->callee))) {
        target_find_local(&arrlast(chain), assignment, &target);
        target_find_global(&home, assignment, &target);
        /* clang describes a variable only where it is defined. */
        EACH (unit, info->units)
            if (!target.kind && arrlen(info->units) <= FEW_UNITS)
                target_find_global(&unit->root, assignment, &target);
    }
    arrfree(chain);
    return target;
}

static bool is_named(const char *path, const char *file_name)
{
    return path && !strcmp(basename(path), file_name);
}

void debug_info_offsets_from(struct debug_info *info, const char *file_name, uint64_t **offsets)
{
    if (elf_file_changed(info->file))
        return;
    EACH (unit, info->units) {
        Dwarf_Lines *rows;
        size_t count;
        /* A header could be in any unit. */
        if ((arrlen(info->units) > FEW_UNITS && !is_named(dwarf_diename(&unit->root), file_name)) ||
            dwarf_getsrclines(&unit->root, &rows, &count) != 0)
            continue;
        for (size_t i = 0; i < count; i++) {
            Dwarf_Line *row = dwarf_onesrcline(rows, i);
            Dwarf_Addr address;
            if (is_named(dwarf_linesrc(row, NULL, NULL), file_name) &&
                dwarf_lineaddr(row, &address) == 0)
                arrput(*offsets, address);
        }
    }
}
