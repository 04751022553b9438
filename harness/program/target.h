/* What an assignment in the source changes, from the types in the debug information. */
#pragma once

#include "harness/program/assignment.h"

#include <elfutils/libdw.h>

/* Where several variables fit a name, the highest counts. */
enum target_kind { TARGET_UNKNOWN, TARGET_ORDINARY, TARGET_VOLATILE, TARGET_ATOMIC };

struct target {
    enum target_kind kind;
    bool is_bit_field;
    /*
     * The same for all code that assigns to it: "table" for any part of that global variable, and
     * "job.name" for a member that is reached through a pointer. Else NULL. Caller frees.
     */
    char *identity;
};

/* Looks among the variables of a function or an inlined call, and the members of its object. */
void target_find_local(Dwarf_Die *function, const struct assignment *assignment,
                       struct target *target);

/* Whether a compilation unit knows a function of this name. */
bool target_knows_function(Dwarf_Die *unit, const char *name);

/* Looks among the variables and types of a compilation unit. */
void target_find_global(Dwarf_Die *unit, const struct assignment *assignment,
                        struct target *target);
