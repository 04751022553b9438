/* What this machine lets us do to a child process, found by trying. */
#pragma once

#include <stdbool.h>

struct abilities {
    bool ptrace;
    bool proc_syscall;  /* /proc/PID/syscall can be read */
    bool proc_children; /* /proc/PID/task/TID/children exists */
    bool proc_signals;  /* /proc/PID/status says which signals are blocked */
    bool perf;
};

struct abilities abilities_probe(void);
