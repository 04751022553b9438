/* What the driver needs to know about jostle-host, the program that runs library workloads. */
#pragma once

enum {
    HOST_EXIT_FAILED = 1,    /* a workload function returned non-zero */
    HOST_EXIT_LEAK = 86,     /* memory grew past the scenario's limit */
    HOST_EXIT_UNUSABLE = 87, /* the library or one of its functions is missing */
};

/* With this variable set, the host's last line is the prefix and actor calls a second. */
#define HOST_MEASURE_VARIABLE "JOSTLE_MEASURE"
#define HOST_THROUGHPUT_PREFIX "jostle-host: calls a second: "

/*
 * jostle-host LIBRARY [--setup F] [--actor F:THREADS]... [--check F] [--iterations N]
 *             [--max-growth BYTES]
 */
#define HOST_PART "jostle-host"
#define HOST_SETUP_OPTION "--setup"
#define HOST_ACTOR_OPTION "--actor"
#define HOST_CHECK_OPTION "--check"
#define HOST_ITERATIONS_OPTION "--iterations"
/* A command with this argument measures the heap, so its freed blocks must not be held back. */
#define HOST_MAX_GROWTH_OPTION "--max-growth"
