#include "harness/program/types.h"

#include "harness/common/memory.h"
#include "harness/program/elf_file.h"

#include <dwarf.h>

enum { MOST_STEPS = 16 };

/* The insides of standard types, in glibc, libstdc++, libc++ and Rust. */
static const char *const private_members[] = {"__*", "_M_*", "_vptr*", "inner", NULL};

/* Without typedefs and qualifiers. `type` may be `entry`. */
static bool type_of(Dwarf_Die *entry, Dwarf_Die *type)
{
    Dwarf_Attribute attribute;
    return dwarf_formref_die(dwarf_attr_integrate(entry, DW_AT_type, &attribute), type) &&
           dwarf_peel_type(type, type) == 0;
}

static uint64_t size_of(Dwarf_Die *type)
{
    Dwarf_Word size;
    return dwarf_aggregate_size(type, &size) == 0 ? size : 0;
}

static bool has_members(Dwarf_Die *type)
{
    return dwarf_tag(type) == DW_TAG_structure_type || dwarf_tag(type) == DW_TAG_class_type;
}

/* Each of these moves `type` and `distance` one level in, and adds that step to `path`. */
static bool enter_element(Dwarf_Die *type, uint64_t *distance, char **path)
{
    Dwarf_Die bounds;
    /* One index would be wrong for an array of several dimensions. */
    if (dwarf_child(type, &bounds) != 0 || dwarf_siblingof(&bounds, &bounds) == 0 ||
        !type_of(type, type))
        return false;
    uint64_t stride = size_of(type);
    if (!stride)
        return false;
    string_append(path, "[%llu]", (unsigned long long)(*distance / stride));
    *distance %= stride;
    return true;
}

static bool enter_member(Dwarf_Die *type, uint64_t *distance, uint64_t size, char **path)
{
    Dwarf_Die member, inner;
    for (int end = dwarf_child(type, &member); !end; end = dwarf_siblingof(&member, &member)) {
        Dwarf_Attribute place;
        Dwarf_Word start;
        if (dwarf_formudata(dwarf_attr(&member, DW_AT_data_member_location, &place), &start) != 0 ||
            dwarf_hasattr(&member, DW_AT_bit_size) || !type_of(&member, &inner) ||
            *distance - start >= size_of(&inner) || *distance - start + size > size_of(&inner))
            continue;
        const char *name = dwarf_diename(&member); /* a base class has none */
        if (name && matches_any(name, private_members))
            return false;
        if (name)
            string_append(path, ".%s", name);
        *type = inner;
        *distance -= start;
        return true;
    }
    return false;
}

/* Stops at a part that the bytes fill: an atomic is not known by the integer that it wraps. */
static char *descend(Dwarf_Die type, uint64_t distance, uint64_t size, bool must_enter)
{
    char *path = NULL;
    for (int step = 0; step < MOST_STEPS && (size < size_of(&type) || (must_enter && !path));
         step++) {
        bool entered = dwarf_tag(&type) == DW_TAG_array_type
                           ? enter_element(&type, &distance, &path)
                           : has_members(&type) && enter_member(&type, &distance, size, &path);
        if (!entered)
            break;
    }
    return path;
}

char *types_part(Dwarf_Die *variable, uint64_t distance, uint64_t size)
{
    Dwarf_Die type;
    return type_of(variable, &type) ? descend(type, distance, size, false) : NULL;
}

char *types_pointee(Dwarf_Die *variable, uint64_t distance, uint64_t size)
{
    Dwarf_Die type;
    bool points = type_of(variable, &type) && (dwarf_tag(&type) == DW_TAG_pointer_type ||
                                               dwarf_tag(&type) == DW_TAG_reference_type);
    return points && type_of(&type, &type) && has_members(&type)
               ? descend(type, distance, size, true)
               : NULL;
}
