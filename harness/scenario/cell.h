/* A cell: a workload with every setting decided. It owns its pointers; lists are stb_ds arrays. */
#pragma once

#include "harness/result/result.h"

enum placement {
    PLACEMENT_FREE,
    PLACEMENT_SPREAD,
    PLACEMENT_PACKED,
    PLACEMENT_SINGLE,
    PLACEMENT_CROSS_NUMA,
};

enum perturb { PERTURB_AUTO, PERTURB_NONE, PERTURB_CALLS };

/* Indexed by the enums and ended by NULL. */
extern const char *const placement_names[];
extern const char *const perturb_names[];

enum readiness { READY_PORT, READY_OUTPUT, READY_FILE };

/* A server that each trial starts before its command, and stops after it. */
struct service {
    char *name; /* NULL to go by its program's */
    char **command;
    char **env;      /* on top of the workload's */
    char *directory; /* absolute in a cell; a suite may move the client, but not this */
    char *sign;      /* of being ready: a port, a POSIX extended expression or a path */
    enum readiness ready;
    int stop; /* a signal */
};

struct workload {
    char **command;  /* for a library workload, the host program and its arguments */
    char **env;      /* NAME=value, on top of the inherited environment */
    char *directory; /* absolute; NULL for the current one */
    char *input;     /* the file on standard input; NULL for an empty one */
    struct service *services;
    bool has_placeholders; /* of per_trial.h; otherwise such text is meant as it stands */
    bool hosted; /* a library workload, so the exit statuses of harness/host/host.h apply */
};

/* Which failure is expected. Zero and NULL match anything. */
struct expectation {
    bool fails;
    enum failure_kind kind;
    char *signal;
    int exit_status;
    char *output;    /* a POSIX extended expression, over the output and the message */
    char *function;  /* the same, over the functions of every stack in the finding */
    char *diagnosis; /* the same, over its name */
    char *test;      /* the same, over the name of the test case that failed */
};

/* The cell is skipped with `reason` unless the one of these that is set holds. */
struct requirement {
    char *file;    /* exists */
    char *program; /* is on PATH */
    char **probe;  /* exits 0, in the workload's directory and environment */
    char *reason;
};

/* How a cell that stands for a whole suite finds its tests. harness/suite/ expands it. */
struct test_source {
    bool is_suite;
    char **list; /* prints one name a line; NULL if the command is a known runner */
};

/* What the baseline knows of a cell. */
struct past {
    char *build;  /* as in a result; NULL if the cell is new, or never ran */
    char *ledger; /* likewise */
    long perturbed;
    bool only_repeated;
    char **recipes; /* the files of its earlier findings */
};

struct cell {
    char *scenario, *variant;
    char *test;          /* its name in its suite, or NULL */
    int threads;         /* 0 if the scenario has none */
    bool threads_unused; /* nothing hands that count to the command */
    enum placement placement;
    struct workload workload;
    struct requirement *requirements;
    char **build; /* runs before the first cell that names it, in the workload's directory */
    char **reset; /* runs before each trial, likewise */
    struct expectation expect;
    double time;          /* seconds; 0 for no limit */
    bool time_is_default; /* so that it stretches for a long test */
    long trials;          /* 0 for no limit */
    double timeout;       /* seconds; 0 for the default */
    double max_stall;     /* seconds; 0 for the default */
    int jobs;             /* trials at once; 0 to choose */
    bool strict;          /* warnings fail the cell */
    enum perturb perturb;
    char *failure, *ignore; /* POSIX extended expressions, known to compile */
    char **focus;           /* globs for libraries, source files or functions */
    char *recipes;          /* a folder of recipes to run first */
    char **accept;          /* the ids of findings that do not fail it */
    struct test_source tests;
    struct past past;

    /* What a test's runner says of it. */
    char *skip_reason; /* it is skipped without running */
    char *skip_output; /* a POSIX extended expression, for REG_NEWLINE: it skipped itself */
    int skip_status;   /* an exit status that means the same; 0 for none */
    bool serial;       /* no other trial may run beside one of its own */
    char **locks;      /* names that no two running cells may share */
    char ***setups;    /* commands that run once, in this order, before any cell that names them */
    char ***cleanups;  /* commands that run once, in this order, at the end of the run */
    char *error_reason, *error_output; /* it is an error without running */
};

enum { CELL_MAX_JOBS = 1024 };

void workload_release(struct workload *workload);
struct workload workload_copy(const struct workload *workload);
void expectation_release(struct expectation *expect);
void requirements_free(struct requirement *requirements);
char **command_for_shell(const char *line); /* sh -c LINE */
char ***commands_copy(char **const *commands);
void commands_free(char ***commands);

/* Equal for build steps that are one and the same; NULL if it has none. The caller frees it. */
char *cell_build_key(const struct cell *cell);
struct cell cell_copy(const struct cell *cell);
void cell_release(struct cell *cell);
