/* Scopes are not modelled: every variable of that name is followed along the assignment's path. */
#include "harness/program/target.h"

#include "harness/common/memory.h"

#include <dwarf.h>
#include <string.h>

enum { MOST_NESTING = 16 }; /* debug information may be circular */

/* Neighbouring bit-fields are written as one. */
static const char BIT_FIELDS[] = "bit-fields";

/* The object that a path has come to. */
struct walk {
    Dwarf_Die type; /* without typedefs, qualifiers and references */
    enum target_kind kind;
    bool indirect;              /* it was reached through a pointer */
    const char *type_name;      /* or that of its typedef */
    const char *owner, *member; /* the last member, since the last pointer to a structure */
};

#define EACH_CHILD(child, parent)                                                                  \
    for (Dwarf_Die storage, *(child) = dwarf_child(parent, &storage) ? NULL : &storage; (child);   \
         (child) = dwarf_siblingof(child, child) ? NULL : (child))

static const char *name_of(Dwarf_Die *entry)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(entry, DW_AT_name, &attribute));
}

static bool follow(Dwarf_Die *entry, unsigned link, Dwarf_Die *result)
{
    Dwarf_Attribute attribute;
    return dwarf_formref_die(dwarf_attr_integrate(entry, link, &attribute), result);
}

static bool has_members(Dwarf_Die *type)
{
    int tag = dwarf_tag(type);
    return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

static void raise_kind(struct walk *walk, enum target_kind kind)
{
    walk->kind = kind > walk->kind ? kind : walk->kind;
}

/* Strips `walk->type`, and notes the qualifiers. */
static bool peel(struct walk *walk)
{
    walk->type_name = NULL;
    for (int i = 0; i < MOST_NESTING; i++) {
        int tag = dwarf_tag(&walk->type);
        walk->type_name = name_of(&walk->type) ?: walk->type_name;
        if (tag == DW_TAG_volatile_type)
            raise_kind(walk, TARGET_VOLATILE);
        else if (tag == DW_TAG_atomic_type)
            raise_kind(walk, TARGET_ATOMIC);
        else if (tag == DW_TAG_reference_type || tag == DW_TAG_rvalue_reference_type)
            walk->indirect = true;
        else if (tag != DW_TAG_typedef && tag != DW_TAG_const_type && tag != DW_TAG_restrict_type)
            return true;
        if (!follow(&walk->type, DW_AT_type, &walk->type))
            return false;
    }
    return false;
}

static bool enter_type_of(struct walk *walk, Dwarf_Die *entry)
{
    return follow(entry, DW_AT_type, &walk->type) && peel(walk);
}

/* A field or a method, which may be inherited or lie in a member that has no name. */
static bool find_member(Dwarf_Die type, const char *name, int nesting, Dwarf_Die *found)
{
    if (!has_members(&type) || nesting == MOST_NESTING)
        return false;
    EACH_CHILD (child, &type) {
        *found = *child;
        if (string_equal(name_of(child), name))
            return true;
    }
    EACH_CHILD (child, &type) {
        struct walk inner = {0};
        int tag = dwarf_tag(child);
        if ((tag == DW_TAG_inheritance || (tag == DW_TAG_member && !name_of(child))) &&
            enter_type_of(&inner, child) && find_member(inner.type, name, nesting + 1, found))
            return true;
    }
    return false;
}

static bool enter_member(struct walk *walk, const char *name)
{
    Dwarf_Die member;
    walk->owner = walk->type_name;
    if (!find_member(walk->type, name, 0, &member))
        return false;
    walk->member = dwarf_hasattr(&member, DW_AT_bit_size) ? BIT_FIELDS : name;
    return enter_type_of(walk, &member);
}

static int dimensions_of(Dwarf_Die *array)
{
    int count = 0;
    EACH_CHILD (child, array)
        count++;
    return count ?: 1;
}

/* Returns how many steps that took, or 0. */
static int enter_contents(struct walk *walk, const struct path_step *step)
{
    Dwarf_Die method, outer = walk->type;
    int tag = dwarf_tag(&outer);
    if (tag == DW_TAG_array_type)
        return enter_type_of(walk, &outer) ? dimensions_of(&outer) : 0;
    walk->kind = TARGET_ORDINARY; /* a pointer's own qualifiers say nothing of its contents */
    walk->indirect |= tag == DW_TAG_pointer_type;
    if (tag == DW_TAG_pointer_type)
        return enter_type_of(walk, &outer);
    return find_member(outer, step->kind == PATH_ELEMENT ? "operator[]" : "operator*", 0,
                       &method) &&
           enter_type_of(walk, &method);
}

/* Without a frame of its own in the debug information, a class's operator may hide an atomic. */
static bool has_own_assignment(Dwarf_Die type)
{
    Dwarf_Die method;
    return find_member(type, "operator=", 0, &method) &&
           !dwarf_hasattr(&method, DW_AT_artificial) && !dwarf_hasattr(&method, DW_AT_defaulted);
}

static void walk_path(struct walk walk, const struct assignment *assignment, long first,
                      struct target *target)
{
    for (long i = first, taken; i < arrlen(assignment->steps); i += taken) {
        const struct path_step *step = &assignment->steps[i];
        taken = step->kind == PATH_MEMBER ? enter_member(&walk, step->member)
                                          : enter_contents(&walk, step);
        if (!taken)
            return;
    }
    if (has_members(&walk.type) && (assignment->updates || has_own_assignment(walk.type)))
        raise_kind(&walk, TARGET_ATOMIC);
    target->kind = walk.kind > target->kind ? walk.kind : target->kind;
    target->is_bit_field |= walk.member == BIT_FIELDS;
    if (!target->identity && walk.member && walk.indirect)
        target->identity = string_format("%s.%s", walk.owner ?: "", walk.member);
}

static void try_entry(Dwarf_Die *entry, const struct assignment *assignment, struct target *target)
{
    int tag = dwarf_tag(entry);
    bool is_cast = assignment->root == ROOT_CAST;
    bool fits = is_cast ? tag == DW_TAG_typedef || has_members(entry)
                        : tag == DW_TAG_variable || tag == DW_TAG_formal_parameter;
    struct walk walk = {.type = *entry, .kind = TARGET_ORDINARY, .indirect = is_cast};
    if (fits && string_equal(name_of(entry), assignment->name) &&
        (is_cast ? peel(&walk) : enter_type_of(&walk, entry)))
        walk_path(walk, assignment, is_cast, target);
}

/* In a lambda, the object's members are the captures, and one of them may be another `this`. */
static void try_object(Dwarf_Die *pointer, const struct assignment *assignment,
                       struct target *target)
{
    struct walk walk = {.kind = TARGET_ORDINARY, .indirect = true};
    Dwarf_Die captured;
    for (int i = 0; i < 2 && enter_type_of(&walk, pointer) && enter_type_of(&walk, &walk.type);
         i++, pointer = &captured) {
        struct walk member = walk;
        if (enter_member(&member, assignment->name))
            walk_path(member, assignment, 0, target);
        if (!find_member(walk.type, "this", 0, &captured) &&
            !find_member(walk.type, "__this", 0, &captured))
            break;
    }
}

static void search_scope(Dwarf_Die *scope, const struct assignment *assignment, int nesting,
                         struct target *target)
{
    EACH_CHILD (child, scope) {
        int tag = dwarf_tag(child);
        if (tag == DW_TAG_lexical_block || tag == DW_TAG_namespace) {
            if (nesting < MOST_NESTING && !string_equal(name_of(child), "std"))
                search_scope(child, assignment, nesting + 1, target);
            continue;
        }
        try_entry(child, assignment, target);
        if ((tag == DW_TAG_formal_parameter || tag == DW_TAG_variable) &&
            assignment->root == ROOT_VARIABLE && string_equal(name_of(child), "this"))
            try_object(child, assignment, target);
    }
}

void target_find_local(Dwarf_Die *function, const struct assignment *assignment,
                       struct target *target)
{
    Dwarf_Die origin;
    if (assignment->root == ROOT_CAST_BUILTIN) {
        target->kind = TARGET_ORDINARY;
        return;
    }
    search_scope(function, assignment, 0, target);
    /* Static variables, and those that were optimised away, are listed only there. */
    if (follow(function, DW_AT_abstract_origin, &origin))
        search_scope(&origin, assignment, 0, target);
}

void target_find_global(Dwarf_Die *unit, const struct assignment *assignment, struct target *target)
{
    bool was_found = target->kind;
    if (assignment->name)
        search_scope(unit, assignment, 0, target);
    if (!was_found && target->kind && !target->identity && assignment->root == ROOT_VARIABLE)
        target->identity = string_copy(assignment->name);
}

bool target_knows_function(Dwarf_Die *unit, const char *name)
{
    EACH_CHILD (child, unit)
        if (dwarf_tag(child) == DW_TAG_subprogram && string_equal(name_of(child), name))
            return true;
    return false;
}
