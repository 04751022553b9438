/* What is known of the code under test: its modules, and numbers for the sites in them. */
#pragma once

#include "harness/plan/sites.h"
#include "harness/program/image.h"
#include "harness/program/symbols.h"

/* All programs that have a module share it, so that a suite's libraries are read once. */
struct module {
    uint64_t key;
    char *path;
    const char *name; /* the path without its folder */
    bool executable;  /* the main program of some process */
    bool ours;        /* jostle's runtime or host */
    struct image *image;
    struct symbols *symbols;
    bool image_tried;
    int programs, awake; /* how many have it, and how many of those are not resting */
};

enum { NO_MODULE = -1, NO_SITE = -1 };

/* A place where a thread can be paused or watched. */
struct site {
    enum site_kind kind;
    int module; /* NO_MODULE for the kinds that have no address */
    /* For SITE_CALL only the offset is set, and it is the return address. */
    struct instruction instruction;
    enum call call;                                             /* for SITE_CALL */
    enum { ORIGIN_UNKNOWN, ORIGIN_USER, ORIGIN_SYSTEM } origin; /* see program_site_is_system */
    bool may_use_freed;                                         /* as it does in every run */
};

struct program {
    struct module **modules; /* stb_ds arrays, which only grow, so indexes last */
    struct site *sites;
    struct site_number *numbers;
};

/* Starts from a zeroed struct. */
void program_release(struct program *program);

/* Between these two, it is not used, and the files of its modules may be closed. */
void program_rest(struct program *program);
void program_wake(struct program *program);

/* These two return the index of an equal entry, or add one. */
int program_module(struct program *program, uint64_t key, const char *path, bool executable);
int program_site(struct program *program, struct site site);

/* Opened on first use. The image is NULL if the file cannot be read, or is ours. */
struct image *program_image(struct program *program, int module);
struct symbols *program_symbols(const struct program *program, int module);

/* The site of a kind that has no address. */
int program_site_of_life(struct program *program, enum site_kind kind);

/* Whether it lies in a standard library, and cannot be the user's code inlined there. */
bool program_site_is_system(struct program *program, int site);

/* The imported function that an instruction calls, as the file spells it; or NULL. */
const char *program_callee(struct program *program, const struct site *site);

/* Appends the frames at a site to an stb_ds array; none if it has no address. */
void program_site_frames(struct program *program, int site, struct frame **frames);
