/* The parts of the guardian. It is one process with one trial at a time, so they keep statics. */
#pragma once

#include "harness/common/error.h"
#include "harness/supervise/channel.h"

#include <sys/types.h>

/* launch.c */
bool launch_prepare(char **arguments, int output, struct error *error);
int launch_variables(const struct request *request);
pid_t launch_process(int variables, struct error *error); /* 0 on failure */
void launch_stay_on(int cpu, pid_t server);
void launch_reset_scratch(void);
void launch_remove_scratch(void);

/* census.c. Starts the workload beneath a tracer, which ends when it does. 0 on failure. */
pid_t census_launch(int variables, struct census *census, struct error *error);

/* output.c */
int output_prepare(const char *failure, const char *ignore, int *write_end); /* the read end */
void output_begin(struct capture *capture, bool after_server_start);
void output_drain(void);
void output_keep_as_server_start(void);
void output_finish(bool failed, struct reply *reply);
bool output_is_pipe(ino_t inode);

/* tree.c */
struct task {
    pid_t pid, tid;
};

/* Every thread of every descendant, as an stb_ds array; of `server`, only its descendants. */
struct task *tree_list(pid_t server);
bool tree_has_children_besides(pid_t server);

/* The text of /proc/PID/task/TID/NAME, valid until the next call; empty if it cannot be read. */
const char *task_read(struct task task, const char *name);
char task_state(struct task task);

/* waits.c */
enum wait {
    WAIT_UNKNOWN, /* may end by itself, or by something outside the trial */
    WAIT_PASSIVE, /* for a child or a signal: no deadlock alone, but no way out of one */
    WAIT_SIGNAL,  /* the same, but it would take a signal of ours for its own */
    WAIT_ENDLESS, /* only another thread of the trial can end it */
};
enum wait task_wait(struct task task);
/* Whether a wait that seems endless is on a descriptor that is held outside the trial. Slow. */
bool tasks_wait_for_outsider(const struct task *tasks, const struct arena *arena);
bool task_expects_timer(struct task task, const struct arena *arena, bool is_top);

/* watch.c */
void watch_hand_over_if_quiet(struct arena *arena, pid_t server);

/* Notes in the arena if any process has a thread besides its first. */
void watch_for_unseen_threads(struct arena *arena, pid_t server);

struct stillness {
    bool asleep, has_zombies;
    /* Non-zero if no thread can ever run again; the same twice means that none ran meanwhile. */
    uint64_t stalemate;
};
struct stillness watch_stillness(struct arena *arena, pid_t server);

/* Has each thread log its stack, which stops it for good. */
void watch_collect_stacks(struct arena *arena, pid_t server);
