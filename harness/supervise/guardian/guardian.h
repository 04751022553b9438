/* The parts of the guardian. It is one process with one trial at a time, so they keep statics. */
#pragma once

#include "harness/common/error.h"
#include "harness/scenario/per_trial.h"
#include "harness/supervise/channel.h"

#include <sys/types.h>

/* launch.c */
struct process_start {
    const struct service *service; /* with its placeholders filled in; NULL for the command */
    int index;                     /* how many the trial has started before it */
    int variables;
};
void launch_begin(const char *scratch_folder);
bool launch_prepare(char **arguments, struct error *error); /* borrows them, until called again */
void launch_fill(const struct per_trial *values);           /* the command and its variables */
int launch_variables(const struct request *request);
pid_t launch_process(struct process_start start, struct error *error); /* 0 on failure */
void launch_stay_on(int cpu, pid_t server);
void launch_reset_scratch(void);
void launch_remove_scratch(void);

/* census.c. Starts a process beneath a tracer, which ends when it does. 0 on failure. */
pid_t census_launch(struct process_start start, struct census *census, struct error *error);

/* output.c. Stream 0 is the command's, and each service has the one after its index. */
bool output_prepare(int services);
void output_set_patterns(const char *failure, const char *ignore); /* which it borrows */
int output_read_end(int stream);
int output_write_end(int stream);
bool output_of_service_matches(int index, const char *pattern);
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

/* A number that changes whenever the task has run; 0 if it is gone. */
uint64_t task_turns(struct task task);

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

/* Until the next call, these sockets count as having both ends inside. Takes the stb_ds array. */
void waits_set_inner_sockets(ino_t *inodes);

/* What the task polls, if with a time limit between these two: an stb_ds array, or NULL. */
int *task_polled_for(struct task task, int shortest_ms, int longest_ms);
bool task_expects_timer(struct task task, const struct arena *arena, bool is_top);

/* watch.c */
bool watch_is_asleep(pid_t server);
bool watch_has_runtime(const struct arena *arena, pid_t pid);
void watch_hand_over_if_quiet(struct arena *arena, pid_t server);

/* Notes in the arena if any process has a thread besides its first. */
void watch_for_unseen_threads(struct arena *arena, pid_t server);

struct stillness {
    bool asleep, has_zombies;
    /* Non-zero if no thread can ever run again; the same twice means that none ran meanwhile. */
    uint64_t deadlock;
};
/* With `awaited`, we wait for the trial ourselves, so no signal is to be expected from us. */
struct stillness watch_stillness(struct arena *arena, pid_t server, bool awaited);

/* Has each thread log its stack, which stops it for good; with a `group`, only those in it. */
void watch_collect_stacks(struct arena *arena, pid_t server, pid_t group);
