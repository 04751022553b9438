/* The driver's event loop, and its workers: one guardian each, running one trial at a time. */
#pragma once

#include "harness/common/error.h"
#include "harness/scenario/cell.h"
#include "harness/supervise/channel.h"

struct supervisor;
struct guardian_link;

struct worker {
    struct arena *arena;           /* for the caller to fill before a trial, and to read after */
    const struct capture *capture; /* of the last trial */
    struct reply reply;            /* of the last trial */
    bool busy;
    struct guardian_link *link;
};

/* Catches SIGINT, SIGTERM and SIGHUP. `tick` is called ten times a second while waiting. */
struct supervisor *supervisor_open(void (*tick)(void *context), void *context, struct error *error);

/* Every worker must have been closed. Waits until their guardians have cleared up. */
void supervisor_close(struct supervisor *supervisor);

int supervisor_interruption(const struct supervisor *supervisor);

/* Returns after the next event: a reply, a tick, a signal, or `deadline` on clock_seconds. */
void supervisor_wait(struct supervisor *supervisor, double deadline);

/*
 * Runs `work` in a fiber until it first waits. It goes on whenever the caller waits, so that must
 * happen until it has ended.
 */
void supervisor_start_fiber(struct supervisor *supervisor, void (*work)(void *context),
                            void *context);

/* Runs a program on our own terminal, such as a debugger, and leaves Ctrl-C to it meanwhile. */
bool supervisor_run_attended(struct supervisor *supervisor, char **argv, struct error *error);

/* A new private folder under TMPDIR. The caller removes it and frees the path. */
char *supervisor_make_scratch(struct error *error);

/* Without `preload` the workload runs as it is. The expressions may be NULL. */
struct worker *worker_open(struct supervisor *supervisor, const struct workload *workload,
                           bool preload, const char *failure, const char *ignore,
                           struct error *error);
void worker_close(struct worker *worker);

/* For about how long all threads of the running trial have slept at once. */
double worker_idle_seconds(const struct worker *worker);

/* The worker is busy until the reply has come, which a cancelled trial sends too. */
void worker_start(struct worker *worker, const struct request *request);
void worker_cancel(struct worker *worker, bool with_stacks);
