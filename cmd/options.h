/* The command line. One table drives both parsing and --help. */
#pragma once

#include "harness/common/error.h"

#include <stdint.h>

/* Bits, so that an option can list the commands that take it. */
enum {
    FOR_RUN = 1,
    FOR_HUNT = 2,
    FOR_REPLAY = 4,
    FOR_COMPARE = 8,
    FOR_REPORT = 16,
    FOR_INIT = 32,
    FOR_DOCTOR = 64,
    FOR_SUITE = 128, /* on top of FOR_RUN */
};

enum { NOT_CHOSEN = -1 };

/* Zero and NULL mean not given. Strings point into argv; the lists are stb_ds arrays. */
struct options {
    const char *subcommand, *mode; /* the mode is the same, except that demo and suite are runs */
    double time, suite_time, timeout, max_stall;
    long trials, jobs, slurm;
    int placement, perturb; /* or NOT_CHOSEN */
    struct seed_option {
        bool given;
        uint64_t value;
    } seed;
    struct shard_option {
        long index, count;
    } shard;
    char *failure, *ignore, *input, *out, *baseline, *file, *recipe, *list;
    char **only, **focus, **accept;
    bool keep_going, no_shrink, strict, json, gdb, help;
    char **sbatch;    /* owns its words */
    char **for_tasks; /* the options that a cluster's tasks get too, as --NAME=VALUE; owns them */
    char **operands;
    char **command; /* what follows "--" */
};

/* `argv[0]` is the subcommand, and `kind` its bit. Release the options even after a failure. */
bool options_parse(struct options *options, unsigned kind, int argc, char **argv,
                   struct error *error);
void options_release(struct options *options);

void options_print_help(unsigned kind);
