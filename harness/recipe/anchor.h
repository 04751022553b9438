/* A site, described well enough to find it again in another build. */
#pragma once

#include "harness/program/program.h"

enum access { ACCESS_CALL, ACCESS_READ, ACCESS_WRITE, ACCESS_UPDATE };

/* The nth of so many, from 1; zeroed if it does not apply. */
struct ordinal {
    int nth, count;
};

/* It owns its strings. Zero and NULL mean unknown. */
struct anchor {
    enum site_kind kind;
    enum call call;
    char *module;
    uint64_t key, offset;

    char *function;  /* in the symbol table */
    uint64_t symbol; /* a hash of its mangled name, which tells overloads apart */
    bool cold;       /* in a part that the compiler moved away from the function */
    uint64_t shape;
    int from_start;
    int function_size; /* only if no other function of the module has this shape */

    /* Of the first frame outside the standard library. */
    char *inlined; /* its function, if that is not `function` */
    char *file, *source;
    int line, line_in_function;

    enum access access;
    char *target;    /* the static variable or the callee */
    int field, size; /* the bytes touched, from the start of the variable or from a pointer */

    struct ordinal alike;   /* among the function's sites that do the same to the same target */
    struct ordinal twin;    /* of its line, among those in the function with the same text */
    struct ordinal on_line; /* among the sites on its line that do the same */
};

struct anchor anchor_make(struct program *program, int site);
void anchor_release(struct anchor *anchor);

/* The site in `program`, which gets it if it is new; NO_SITE if there is no good match. */
int anchor_find(const struct anchor *anchor, struct program *program);

static inline bool anchor_has_address(const struct anchor *anchor)
{
    return anchor->kind == SITE_INSTRUCTION || anchor->kind == SITE_CALL;
}
