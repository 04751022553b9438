/* A trial is one process tree run under one plan; its outcome is how that ended. */
#pragma once

#include "harness/failure/identity.h"
#include "harness/supervise/channel.h"
#include "harness/trace/log.h"

struct watched {
    int module;
    struct probe probe;
};

/* The probe for an instruction that image_moved gave. Its site is added to the program. */
struct watched watched_instruction(struct program *program, int module,
                                   const struct instruction *instruction);

/* Which other cells ran meanwhile. Each is more likely than the last to have got in the way. */
enum neighbours { NEIGHBOURS_NONE, NEIGHBOURS_PRIVATE, NEIGHBOURS_WITH_NAMES };

struct trial {
    struct plan plan; /* owned */
    bool fresh;       /* in a new process, even if forking is possible */
    uint32_t orders;  /* any of ORDER_MODULES, ORDER_TRACE, ORDER_DETAIL and ORDER_PARK */
    /* With ORDER_TRACE: an stb_ds array by module and offset, read only while the trial starts. */
    const struct watched *watched;
    double pause_budget; /* seconds, if less than the usual */
    double timeout;      /* seconds, if not the usual */
    double stands_after; /* seconds of stall after which its clock stands still; 0 for never */
    bool census;         /* as in a request */
    long proposal;       /* by which the search knows it again; 0 if that did not propose it */
    int aim_count;       /* how many conflicts its plan aims at */
};

struct outcome {
    struct trial trial;
    struct reply reply;
    struct log log;
    enum failure_kind kind; /* FAILURE_NONE if it passed, or does not count */
    int code;               /* the signal or the exit status */
    /* An stb_ds array with one for each test that failed. Where one is meant, it is the first. */
    struct identity *failures;
    bool only_descendant; /* crashed, while the command itself passed */
    bool skipped;         /* it said so by its status */
    bool filtered;        /* it failed, but `failure` or `ignore` says not to count it */
    bool spoiled;         /* it was cancelled, or failed by our doing */
    bool tripped;         /* that doing was a probe's trap, or a fault in the runtime */
    bool perturbed;       /* a thread was really held */
    bool kept_freed;      /* its freed blocks were not overwritten */
    bool accompanied;     /* other trials of its cell were running meanwhile */
    enum neighbours neighbours;
    char *trouble; /* why it could not test at all, such as a SIGKILL from outside */
    char *output;  /* NULL for a plain pass, unless the runner keeps all output */
    char *sanitizer_report;
    const struct service *services; /* the cell's */
    char *other_output; /* with services: that of the programs whose failure it is not */
    double held;        /* for how long any thread was, in seconds */
    double stall;       /* the longest, in seconds */
    int worker;
    long server_trials; /* how many its server had forked, this one included */
    double server_age;
};

void outcome_release(struct outcome *outcome);

static inline bool outcome_hung(const struct outcome *outcome)
{
    return outcome->kind == FAILURE_DEADLOCK || outcome->kind == FAILURE_TIMEOUT;
}

/* Whether it tested anything: it was not cancelled, skipped or filtered out. */
static inline bool outcome_ran_its_course(const struct outcome *outcome)
{
    return !outcome->spoiled && !outcome->filtered && !outcome->skipped;
}

bool pause_is_at_start(const struct program *program, const struct pause *pause);

/* Seconds from its first thread or child to its end. */
double outcome_concurrent_seconds(const struct outcome *outcome);

/* By how many seconds that exceeded the usual, while no thread was held. */
double outcome_slowdown(const struct outcome *outcome, double usual);

/* The site at which a probe caught the use of a freed block, or NO_SITE. */
int outcome_late_use(const struct outcome *outcome, const struct program *program);

/* The site of a pause that held a thread somewhere in the code, or NO_SITE. */
int outcome_site_held(const struct outcome *outcome, const struct program *program, int pause);

struct written {
    bool has_probes, overflows;
};

/* Writes the plan and the probes. */
struct written trial_write(const struct trial *trial, struct program *program, struct arena *arena);
