/* What supervisor.c and worker.c share. */
#pragma once

#include "harness/supervise/supervisor.h"

#include <uv.h>

enum { INTERRUPTIONS = 3 };

struct supervisor {
    uv_loop_t loop;
    uv_signal_t signals[INTERRUPTIONS];
    uv_timer_t ticker, deadline;
    void (*tick)(void *context);
    void *context;
    int interruption;
    bool attended;
    bool adopts;                   /* the orphans of a guardian that is killed */
    struct fiber **fibers, *fiber; /* an stb_ds array of those that wait; the one that runs */
    double fibers_deadline;        /* the earliest of theirs */
    struct worker **spares;        /* an stb_ds array of closed workers whose guardians live on */
};

static inline void inherit(uv_stdio_container_t *slot, int descriptor)
{
    *slot = (uv_stdio_container_t){.flags = UV_INHERIT_FD, .data.fd = descriptor};
}

/* Kills the processes that a dead guardian has left to us. */
void supervisor_kill_orphans(struct supervisor *supervisor);

void workers_end_spares(struct supervisor *supervisor);
