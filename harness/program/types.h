/* Naming the member or element of an object that holds some bytes, from its DWARF type. */
#pragma once

#include <elfutils/libdw.h>

/* "[2].lock" for `size` bytes at `distance` from a variable's start; or NULL. Caller frees. */
char *types_part(Dwarf_Die *variable, uint64_t distance, uint64_t size);

/* The same within the structure that a variable points to, so it starts with a dot. */
char *types_pointee(Dwarf_Die *variable, uint64_t distance, uint64_t size);
