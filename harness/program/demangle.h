/* Symbols as people read them: short, and the same at every level of optimisation. */
#pragma once

#include <stddef.h>

/* "_ZNSt6vectorIiSaIiEE5clearEv.cold" gives "std::vector<>::clear". The caller frees both. */
char *demangle_function(const char *symbol);
char *demangle_variable(const char *symbol);

/* The length of a symbol without its version or a clone's suffix. */
size_t demangle_stem_length(const char *symbol);

/* What follows the last "::" of a demangled name. */
const char *unqualified(const char *name);
