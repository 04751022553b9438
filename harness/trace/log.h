/* A trial's event log, copied out of the arena and checked, so that its indexes can be trusted. */
#pragma once

#include "harness/program/program.h"
#include "harness/runtime/protocol.h"

struct log_thread {
    struct thread_name name;
    int pid, tid;      /* the second is 0 for one that only stands for a spawned program */
    int image, parent; /* indexes of threads; a first thread is its own parent */
    bool forked;       /* the one thread that a forked child starts with */
    uint32_t born_at;  /* how many events had been logged */
    uint64_t routine, handle;
};

/* Unloading is not logged: a later mapping at the same address takes over. */
struct mapping {
    int image, module;
    uint64_t bias, size;
    long event; /* the one that announced it */
    bool takes_probes;
};

struct log {
    uint32_t facts; /* enum fact */
    int top_pid;
    int thread_count, process_count; /* where each exec does not count anew */
    double concurrent_since;         /* on clock_seconds; 0 if it never was */
    uint64_t fired[PLAN_MAX_PAUSES / 64];
    /* stb_ds arrays. Each event's thread exists; any other field may hold anything. */
    struct log_thread *threads;
    struct event *events;
    uint64_t *blobs;
    struct mapping *mappings;
};

struct place {
    int module; /* NO_MODULE if the address is in none */
    uint64_t offset;
};

/* Adds the modules that it names to `program`, and leaves the arena's events blank. */
void log_read(struct log *log, struct arena *arena, struct program *program);
void log_release(struct log *log);

/* Whether some program ran without the runtime, which would have told what it did. */
static inline bool facts_lack_runtime(uint32_t facts)
{
    return !(facts & FACT_LOADED) || (facts & FACT_OUT_OF_REACH);
}

bool log_fired(const struct log *log, int pause);
bool log_any_fired(const struct log *log);

/* The join or reaping that leaves a thread alone in its program for good, or NULL. */
const struct event *log_last_join(const struct log *log);

/* Where an address was, for the thread of `event` and at its time. */
struct place log_place(const struct log *log, const struct event *event, uint64_t address);

/* The event's blob as words, such as a stack, or as text for the caller to free; or NULL. */
const uint64_t *log_words(const struct log *log, const struct event *event, size_t *count);
char *log_text(const struct log *log, const struct event *event);
