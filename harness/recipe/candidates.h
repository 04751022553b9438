/* All the sites of one kind in one function, as anchors, and where an anchor stands among them. */
#pragma once

#include "harness/recipe/anchor.h"

struct candidate {
    struct anchor anchor; /* without its module and its ordinals */
    struct instruction instruction;
};

struct candidates {
    struct function function;
    struct candidate *all; /* an stb_ds array, by offset */
};

/* Of the function that holds `offset`. */
struct candidates candidates_find(struct program *program, int module, uint64_t offset,
                                  enum site_kind kind);
void candidates_release(struct candidates *candidates);

/* What an anchor in the function at `offset` has for its `symbol`. */
uint64_t anchor_symbol(struct symbols *symbols, uint64_t offset);

/* Fills in the names and the source line of an anchor that has its kind and offset. */
void anchor_locate(struct anchor *anchor, struct symbols *symbols);

/* The function that the anchor's line is in, or NULL. */
const char *anchor_owner(const struct anchor *anchor);

/* These give stb_ds arrays, which the ordinals of an anchor count in. */
const struct candidate **candidates_alike(const struct candidates *candidates,
                                          const struct anchor *model);
int *candidates_twin_lines(const struct candidates *candidates, const struct anchor *model);
const struct candidate **candidates_on_line(const struct candidates *candidates,
                                            const struct anchor *model, int line);

/* Whether two names may be of one function; debug information leaves some unqualified. */
bool names_agree(const char *a, const char *b);
