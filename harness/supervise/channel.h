/*
 * What the driver and a guardian say to each other. A guardian is a small process that runs one
 * trial at a time, owns everything that the trial starts, and clears up if the driver dies.
 */
#pragma once

#include "harness/runtime/protocol.h"
#include "harness/scenario/services.h"

/* The guardian's descriptors: a packet socket, and the files of the arena and the capture. */
enum { CHANNEL_SOCKET = 3, CHANNEL_ARENA, CHANNEL_CAPTURE, CHANNEL_DESCRIPTORS };

/* Its arguments; an empty one means none. NAME=value pairs follow, then "--", then the command. */
enum {
    ARGUMENT_RUNTIME = 1,
    ARGUMENT_SCRATCH, /* an empty folder, which the guardian removes as it leaves */
    ARGUMENT_DIRECTORY,
    ARGUMENT_INPUT,
    ARGUMENT_FAILURE,
    ARGUMENT_IGNORE,
    ARGUMENT_SERVICES,     /* as JSON */
    ARGUMENT_PLACEHOLDERS, /* those of per_trial.h that are used, as a number */
    ARGUMENT_REST,
};

struct request {
    bool cancel;   /* end the running trial, if there is one, and do nothing else */
    bool dismiss;  /* end what is left of the workload, such as its fork server; nothing else */
    bool reassign; /* it is the start of a struct reassignment */
    bool stacks;   /* with `cancel`: have its threads log their stacks first */
    bool census;   /* run it under a tracer that counts its threads; the launch must be fresh */
    bool new_server;
    bool has_pauses;
    bool park;            /* leave a failing trial alive until the next request */
    bool may_knock;       /* at a service that sleeps on after its stop signal */
    bool limits_services; /* `timeout` is a wide guess, so starting and stopping get less */
    enum launch launch;
    int variables; /* pad the environment to this many; if 0, by `padding` */
    int padding;
    int home_cpu; /* for the guardian and its server, but not the trials; or -1 */
    double timeout, pause_budget;
    double stop_patience; /* seconds of sleep before a stopping service is in doubt; 0 for never */
};

/* New arguments for a dismissed guardian, each ended by a NUL. The packet ends with the last. */
struct reassignment {
    struct request request;
    char arguments[64 << 10];
};

enum ending {
    ENDED_EXITED,
    ENDED_SIGNALLED,
    ENDED_DEADLOCKED,
    ENDED_TIMED_OUT,
    ENDED_PARKED,
    ENDED_CANCELLED,
    ENDED_UNLAUNCHED, /* the output says why */
};

enum service_phase { SERVICE_STARTING, SERVICE_SERVING, SERVICE_STOPPING };

struct service_report {
    int blamed;               /* counted from 1: the service whose ending the trial's is; or 0 */
    enum service_phase phase; /* of that service */
    int pids[MOST_SERVICES], client_pid;
    bool knocked;
    double stop_sleep; /* the longest that the trial slept while one of them stopped */
};

struct reply {
    enum ending ending;
    int code;           /* the exit status or the signal */
    enum launch launch; /* fresh, if the process never became a server */
    int variables;
    int stuck_pid; /* of a hung or parked trial: where a debugger should look */
    bool matches_failure, matches_ignore;
    bool port_was_lost; /* it failed, and a stranger has one of its ports */
    struct service_report services;
    double seconds, ended_at;
    double idle_seconds;   /* about how long all of its threads slept at once */
    double server_seconds; /* spent starting a server first */
    double cpu_seconds;    /* these two only for a fresh process */
    uint64_t peak_bytes;
    uint64_t printed_bytes;
};

enum { CAPTURE_HEAD = 16 << 10, CAPTURE_TAIL = 32 << 10, CAPTURE_REPORT = 16 << 10 };

/* What a trial started, seen from outside. The names are of programs that ran without the runtime.
 */
struct census {
    bool complete; /* false if ptrace is denied, or the trial did not end */
    int threads, processes;
    char threaded[256], forking[256]; /* one that started a thread, and one that forked; or empty */
};

/* Shared between the driver and the guardian only, so it can be trusted. */
struct capture {
    char output[CAPTURE_HEAD + CAPTURE_TAIL + 64];
    char service_output[MOST_SERVICES][CAPTURE_HEAD + CAPTURE_TAIL + 64];
    char sanitizer_report[CAPTURE_REPORT];
    struct census census;
    _Atomic double idle_seconds;    /* as in the reply, while the trial runs */
    _Atomic bool looks_like_server; /* of the running trial: it listens, and has long been idle */
};
