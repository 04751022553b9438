/* Reading the left side of an assignment in C or C++ source, without a compiler. */
#pragma once

#include <stdbool.h>

/* One step from a variable to what is assigned. `p->x` is a PATH_POINTEE, then a PATH_MEMBER. */
struct path_step {
    enum { PATH_MEMBER, PATH_ELEMENT, PATH_POINTEE } kind;
    char *member;
};

struct assignment {
    char *text; /* "job->sizes[i]" */
    enum {
        ROOT_VARIABLE,
        ROOT_CAST,        /* to a pointer to the named type */
        ROOT_CAST_BUILTIN /* to a pointer to one of the language's own */
    } root;
    char *name;              /* of the root, without any namespace */
    struct path_step *steps; /* an stb_ds array */
    char *callee;            /* in `x = f()`, if the place was that of `f`; it must be no macro */
    bool updates;            /* as += and ++ do */
};

/*
 * True if an assignment operator, ++ or -- is at this line and column, both from 1, and its target
 * is made only of names, members, elements, pointers and casts. Code from a macro has the place of
 * the macro's name, so it never is one; nor is a statement under `#pragma omp atomic`.
 * GCC gives the store of `x = f()` the place of `f`, so that counts too.
 * `lines` is an stb_ds array. Release the assignment either way.
 */
bool assignment_read(char *const *lines, int line, int column, struct assignment *assignment);
void assignment_release(struct assignment *assignment);

/* Whether a line of source has the last name of the target: `sizes` for `job->sizes[i]`. */
bool assignment_is_named_in(const struct assignment *assignment, const char *line);
