/* What a runner's file offers, and what it is given to list the tests of one suite. */
#pragma once

#include "harness/scenario/scenario.h"
#include "harness/supervise/chore.h"

struct listing {
    struct supervisor *supervisor;
    const struct cell *suite;
    char *scratch; /* an empty folder, which goes when the listing ends */
    long room;     /* the most tests that may be added */
    struct listed_test *tests;
    char *output;       /* the last command's, to show beside an error */
    enum ending ending; /* the last command's */
    struct error *error;
};

struct test_runner {
    bool (*recognises)(const struct workload *workload); /* runs nothing */
    bool (*list)(struct listing *listing);               /* calls listing_add for each test */
};

extern const struct test_runner cargo_runner, ctest_runner, gtest_runner, list_runner, meson_runner,
    pytest_runner;

/* A runner may have to build or import the tests before it can name them. */
enum listing_speed { LISTING_QUICK, LISTING_MAY_BUILD };

/*
 * Runs `command`, which it frees, in the directory and environment of `place`. If that exits 0,
 * gives all of its standard output for the caller to free.
 */
char *listing_run(struct listing *listing, const struct workload *place, char **command,
                  enum listing_speed speed);

/* Reads a file of the scratch folder, for the caller to free. */
char *listing_read(struct listing *listing, const char *name, size_t *length);

/* A member of a runner's JSON, or "" if it has no such string. */
const char *listed_text(const cJSON *object, const char *key);

/*
 * Adds a copy of the suite that runs `command`, which it takes over. `origin`, which may be NULL,
 * tells it from other tests of the same name. The cell is valid until the next is added.
 */
struct cell *listing_add(struct listing *listing, const char *name, const char *origin,
                         char **command);

/* Gives an stb_ds array of the tests, sorted, and each with a name of its own. */
struct cell *listing_take_tests(struct listing *listing);
void listing_release(struct listing *listing);

/* A path as seen from the workload's directory, made absolute. The caller frees it. */
char *workload_path(const struct workload *workload, const char *path);

/* Makes a test run in this directory. */
void workload_move(struct workload *workload, const char *directory);

/* Whether an ELF file has this text in a section. */
bool program_holds(const char *path, const char *section, const char *text);
