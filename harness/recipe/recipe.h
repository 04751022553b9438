/* A recipe: a saved plan, with the workload that it makes fail. docs/recipes.md has the format. */
#pragma once

#include "harness/common/error.h"
#include "harness/failure/identity.h"
#include "harness/plan/plan.h"
#include "harness/scenario/cell.h"

struct anchor;
struct json;
struct program;

/* It owns its pointers. In memory, paths are as in any cell; only the file makes them portable. */
struct recipe {
    /* Only these are set: scenario, variant, test, threads, placement, workload, reset, timeout,
     * jobs, failure, ignore, serial, setups, cleanups. */
    struct cell cell;
    char *finding; /* the id of the finding that it brings back */
    enum failure_kind kind;
    char *summary;
    struct identity identity; /* of that failure, as far as it is known; its kind is not used */
    struct plan plan;         /* every site is NO_SITE */
    struct anchor *anchors;   /* an stb_ds array: where each pause of the plan is */
};

/* Takes the id, kind and summary of `finding`, which may be NULL. */
struct recipe recipe_make(const struct cell *cell, const struct plan *plan, struct program *program,
                          const struct finding *finding);
void recipe_release(struct recipe *recipe);

bool recipe_write(const struct recipe *recipe, const char *path, struct error *error);

/* On failure `recipe` is left zeroed. */
bool recipe_read(const char *path, struct recipe *recipe, struct error *error);

/* The same for JSON that is already open, whose name is taken for the path. */
bool recipe_from_json(struct json *json, struct recipe *recipe);

/* A cell that runs the recipe's workload, with no budget set. The caller calls cell_release. */
struct cell recipe_cell(const struct recipe *recipe);

/*
 * Carries the pauses over to the modules now in `program`, and returns how many were found. The
 * others keep their index, with the site NO_SITE. `found` is NULL, or has room for every pause.
 * The caller releases `plan`.
 */
int recipe_plan(const struct recipe *recipe, struct program *program, struct plan *plan,
                bool *found);

/* Where a pause was when the recipe was made. The caller calls frame_release. */
struct frame recipe_describe_pause(const struct recipe *recipe, int index);
