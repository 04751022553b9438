/* The keys of a recipe file, as tables that both reading and writing follow. */
#pragma once

#include "harness/recipe/anchor.h"
#include "harness/recipe/recipe.h"

enum key_type {
    KEY_TEXT,
    KEY_PATTERN, /* text that compiles as an extended expression */
    KEY_FLAG,
    KEY_INT,     /* from `low` to `high` */
    KEY_HEX,     /* uint64_t, as a string */
    KEY_CHOICE,  /* an enum, as one of `names` */
    KEY_ORDINAL, /* "2 of 3" */
    KEY_GROUP,   /* an object with more keys of the same struct */
    KEY_OTHER,   /* left to the code that uses the table */
};

/* A value of zero is left out of the file unless `always` is set. Tables end with a NULL name. */
struct key {
    const char *name;
    size_t offset;
    enum key_type type;
    bool always;
    int low, high;
    const char *const *names;
    const struct key *group;
};

/* The first is of a struct recipe, the second of a struct anchor. */
extern const struct key recipe_keys[], anchor_keys[];
extern const char *const pause_keys[], *const when_names[];

enum when { WHEN_BEFORE, WHEN_AFTER, WHEN_HALFWAY };

#define EVERY_VISIT_NAME "every"
#define UNTIL_QUIET_NAME "quiet"
#define FIRST_THREAD_NAME "first"
#define EVERY_THREAD_NAME "all"
#define ALL_BUT_PREFIX "all but "
#define UNTIL_PREFIX "pause "
