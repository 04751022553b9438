/*
 * What a run found: the engine fills it in, result.json stores it, and reports read nothing else.
 * Every pointer is owned by the struct that holds it, and NULL means unknown or none. Lists are
 * stb_ds arrays. Strings may hold any bytes that a trial chose, so each writer cleans them.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum verdict {
    VERDICT_PASS,
    VERDICT_FAIL,
    VERDICT_REPRODUCED,
    VERDICT_MISSED,
    VERDICT_SKIP,
    VERDICT_ERROR,
    VERDICT_UNTESTED,
    VERDICTS,
};

enum failure_kind {
    FAILURE_NONE,
    FAILURE_CRASH,
    FAILURE_EXIT,
    FAILURE_DEADLOCK,
    FAILURE_TIMEOUT,
    FAILURE_SANITIZER,
    FAILURE_LEAK,
    /* Only warnings are of these kinds. */
    WARNING_TIMING,
    WARNING_UNFINISHED,
    WARNING_NEIGHBOURS,
    WARNING_CHILD,
    WARNING_LATE_USE,
    WARNING_DATA_RACE,
};

/* The names that files use, indexed by the enums and ended by NULL. */
extern const char *const verdict_names[];
extern const char *const failure_kind_names[], *const finding_kind_names[]; /* with warnings */
extern const char *const step_kind_names[];
extern const char *const novelty_names[];
extern const char *const comparison_verdict_names[];

struct frame {
    char *function; /* demangled, without parameters */
    char *file;     /* without its folder */
    int line;
    char *module;    /* without its folder */
    uint64_t offset; /* in the module */
    char *source;    /* the text of the line */
    bool inlined;    /* into the next frame */
    bool system;     /* part of a language's standard library */
};

struct titled_stack {
    char *title; /* "thread 2 waits for a mutex", "freed by thread 1" */
    struct frame *frames;
};

struct reported_pause {
    struct frame at; /* the first frame of `stack` outside the standard library */
    char *thread;
    char *description; /* "just after writing `table`, until thread 2 has passed lookup" */
    bool found;        /* in the program that ran; false for a stale recipe */
    long fired;        /* in how many replays */
    struct frame *stack;
};

/* One step of the failing run, in order, for drawing threads as lanes. */
enum step_kind { STEP_PAUSE, STEP_RESUME, STEP_ACTION, STEP_FAILURE };
struct step {
    enum step_kind kind;
    char *thread;
    char *text;
};

struct tally {
    long trials, failed;
};

enum novelty { NOVELTY_UNKNOWN, NOVELTY_NEW, NOVELTY_KNOWN };

/* What one run saw of a finding. */
struct night {
    char *started, *commit;
    long count; /* 0: its test was searched, and it did not show */
};

struct finding {
    char *id; /* the same across runs and rebuilds */
    enum failure_kind kind;
    char *test;      /* the test case that failed, where the output names one */
    char *signal;    /* "SIGSEGV" */
    int exit_status; /* for FAILURE_EXIT */
    double stall;    /* for WARNING_TIMING, the seconds that the test cannot bear; else 0 */
    long count;
    char *summary;   /* "SIGSEGV in lookup (cache.c:31), thread 2"; shown after the kind */
    char *message;   /* a failed assertion, an allocator's complaint, a sanitizer's report */
    char *diagnosis; /* a short name, such as "use-after-free" */
    char **cause;    /* sentences, in reading order */
    char **symptoms; /* summaries of other failures with the same cause */
    struct frame *stack;
    struct titled_stack *other_stacks;
    struct reported_pause *pauses;
    struct step *steps;
    struct tally replay;  /* new trials in fresh processes, under the recipe */
    struct tally control; /* the same without the recipe's pauses */
    char *output;         /* head and tail */
    char *recipe, *log;   /* relative to the output folder */
    char **tests;         /* that it failed in this run; reports_conclude fills these two in */
    struct night *nights; /* oldest first, up to this run */
    enum novelty novelty; /* against --baseline */
    bool accepted;        /* so that it does not fail its cell */
};

/* A finding that this run or an earlier one saw. Names that were stored have been cleaned. */
struct past_finding {
    char *scenario, *variant;
    char *test; /* the cell that `recipe` was made in, or NULL */
    char *id, *summary;
    enum failure_kind kind;
    char *recipe;         /* relative to the output folder, or NULL */
    struct tally replay;  /* of that recipe, when it was made */
    bool in_this_run;     /* the last of `nights` is the result's own */
    struct night *nights; /* oldest first */
};

/* What a verdict rests on. */
struct coverage {
    int threads, processes; /* the most in a trial */
    struct conflict_counts {
        long found, tried;
    } conflicts;
    bool only_repeated; /* no thread was to be paused, or there was none to pause */
    bool more_time_helps;
    char **gaps; /* sentences */
};

struct cell_result {
    int index; /* among the cells of the whole run, which orders merged shards */
    char *scenario, *variant, *placement;
    char *test;  /* its name in its suite */
    int threads; /* 0 if the scenario has none */
    char **command;
    enum verdict verdict;
    bool broken;  /* it failed every undisturbed trial */
    char *reason; /* of any verdict that its findings do not explain */
    char *output; /* of a broken command */
    char **notes; /* what jostle could not do, or had to change */
    long trials, failed;
    long perturbed; /* trials in which a pause fired */
    double seconds;
    double first_failure_seconds; /* negative if nothing failed */
    long first_failure_trial;     /* from 1; 0 if nothing failed */
    struct coverage *coverage;    /* NULL if no trial ended */
    char *build;                  /* a hash of the code that it ran */
    long perturbed_before;        /* in the runs behind the baseline, since that code changed */
    char *ledger;                 /* how often each conflict was tried, tonight and before */
    struct finding *findings;
    struct finding *warnings;      /* these do not fail the cell, unless it is strict */
    struct finding *gone;          /* in the baseline, but not seen in this run */
    struct reported_pause *pauses; /* of the recipe that a replay ran, whether it failed or not */
};

struct estimate {
    double value, low, high; /* with its 95% interval */
};

struct cost {
    char *name; /* "wall time", "CPU time", "peak memory", "throughput, 4 threads" */
    char *unit; /* "s", "bytes", "ops/s" */
    double old_value, new_value;
    struct estimate ratio; /* new over old */
};

enum comparison_verdict { COMPARISON_FIXED, COMPARISON_STILL_FAILS, COMPARISON_INCONCLUSIVE };

struct comparison {
    enum comparison_verdict verdict;
    char *reason;
    struct tally old_tally, new_tally; /* under the frozen plans */
    struct estimate old_rate, new_rate;
    double p_value;          /* negative if the plans do not allow one */
    struct tally fresh_hunt; /* of the new build */
    int plans;
    char **not_carried_over;
    struct cost *costs;
};

struct machine {
    char *host, *kernel, *cpu, *libc;
    int packages, numa_nodes, cores, cpus;
};

struct shard {
    int index, count; /* from 1; both 0 if the run is whole */
    int cells;        /* in the whole run */
    char *suite;      /* a hash of those cells, which all shards of one run share */
};

struct result {
    char *version;
    char *mode;    /* "run", "hunt", "replay" or "compare" */
    char *started; /* ISO 8601, UTC */
    char *commit;  /* of the code under test */
    char *seed;
    char *interrupted; /* the signal that cut the run short */
    char **problems;   /* of the whole run, such as a missing shard; any of them bars a pass */
    struct machine machine;
    struct shard shard;
    struct cell_result *cells;
    struct comparison *comparison;
    struct past_finding *history;
};

/* Each frees what the struct holds, not the struct. */
void frame_release(struct frame *frame);
void reported_pause_release(struct reported_pause *pause);
void finding_release(struct finding *finding);
void cell_result_release(struct cell_result *cell);
void result_release(struct result *result);

void frames_free(struct frame *frames);
struct frame frame_copy(const struct frame *frame);

/* The first frame outside the standard library, else the first; NULL for an empty stack. */
const struct frame *frames_culprit(const struct frame *frames);

/* "lookup (cache.c:31)", or the nearest that is known, such as "libz.so.1+0x1a2b". Caller frees. */
char *frame_describe(const struct frame *frame);
bool frame_is_known(const struct frame *frame);

/*
 * Names a test or a finding within a scenario and variant, alike before and after a result has been
 * stored. Any part may be NULL. The caller frees it.
 */
char *result_key(const char *scenario, const char *variant, const char *name);

/* 0, 1 or 125. */
int result_exit_status(const struct result *result);
