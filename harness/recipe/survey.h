/* All the sites of one kind in one function, as anchors, and how an anchor ranks among them. */
#pragma once

#include "harness/recipe/anchor.h"

struct candidate {
    struct anchor anchor; /* without its module and its ranks */
    struct instruction instruction;
};

struct survey {
    struct function function;
    struct candidate *candidates; /* an stb_ds array, by offset */
};

/* Of the function that holds `offset`. */
struct survey survey_make(struct program *program, int module, uint64_t offset,
                          enum site_kind kind);
void survey_release(struct survey *survey);

/* What an anchor in the function at `offset` has for its `symbol`. */
uint64_t anchor_symbol(struct symbols *symbols, uint64_t offset);

/* Fills in the names and the source line of an anchor that has its kind and offset. */
void anchor_locate(struct anchor *anchor, struct symbols *symbols);

/* The function that the anchor's line is in, or NULL. */
const char *anchor_owner(const struct anchor *anchor);

/* These give stb_ds arrays, which the ranks of an anchor count in. */
const struct candidate **survey_alike(const struct survey *survey, const struct anchor *model);
int *survey_twin_lines(const struct survey *survey, const struct anchor *model);
const struct candidate **survey_on_line(const struct survey *survey, const struct anchor *model,
                                        int line);

/* Whether two names may be of one function; debug information leaves some unqualified. */
bool names_agree(const char *a, const char *b);
