/*
 * The arena: one shared mapping per worker, holding the running trial's plan and its event log.
 * Every process of a trial maps it by path, so it survives exec and closed descriptors. A trial
 * can scribble on all of it: readers check what they take, and never read the plan back.
 */
#pragma once

#include "harness/plan/plan.h"
#include "harness/plan/sites.h"
#include "harness/runtime/event.h"
#include "harness/runtime/instruction.h"

#include <signal.h>
#include <stdatomic.h>

#define ARENA_VARIABLE "JOSTLE_ARENA"
#define ARENA_FILE "jostle-arena" /* as /proc shows it */

/*
 * A fork server and its guardian talk in this signal, which needs no descriptor. The server sends
 * SERVER_READY once, forks for each signal that it gets, and answers with the wait status.
 */
#define SERVER_SIGNAL 63
enum { SERVER_READY = -1, SERVER_CANNOT_FORK = -2 };

enum {
    ARENA_THREADS = 16384,
    ARENA_CPUS = 1024,
    ARENA_MODULES = 1024,
    ARENA_PROBES = 1 << 21,
    ARENA_EVENTS = 1 << 18,
    ARENA_BLOB_WORDS = 1 << 20,
    ARENA_NAMES = 4096, /* files and ports that one trial can log */
    ARENA_PASSED = 64,  /* descriptors that one trial can exchange with outsiders */
    ARENA_PORTS = 8,
    ARENA_SHADOW_CELLS = 1 << 15, /* for memory that processes share */
    ARENA_PATH_BYTES = 1024,
    STACK_DEPTH = 128,
    PAGE_BYTES = 4096, /* wherever there are probes */
    TRAP_COST_US = 3,  /* what a trap is charged against the pause budget */
};

/* What poisoned blocks hold. As pointers, both patterns are outside the address space. */
enum { FRESH_BYTE = 0xab, FREED_BYTE = 0xdb };

enum launch {
    LAUNCH_FRESH,
    LAUNCH_EARLY_FORK, /* from a process parked before any constructor */
    LAUNCH_LATE_FORK,  /* from one parked at its first thread */
};

/* What the driver asks of a trial. */
enum order {
    ORDER_PATCHING = 1, /* this or later trials of the process may set probes */
    ORDER_POISON = 2,
    ORDER_MODULES = 4,        /* log the modules, even if nothing fails */
    ORDER_TRACE = 8,          /* log probes and wrapped calls */
    ORDER_DETAIL = 16,        /* log stacks with whatever could explain a failure */
    ORDER_FORKS_COUNT = 32,   /* a fork makes a process concurrent, as a thread does */
    ORDER_PARK = 64,          /* stop for a debugger instead of dying */
    ORDER_REUSE = 128,        /* let poisoned blocks be used again at once */
    ORDER_CLOCK_STANDS = 256, /* the program's time stands still once a stall exceeds max_stall */
    ORDER_KEEP_FREED = 512,   /* quarantine freed blocks as they are */
    ORDER_NO_NAMES = 1 << 12, /* stop before using a name that other trials can see */
};

/* What the runtime noticed. */
enum fact {
    FACT_NONE = 0,
    FACT_LOADED = 1 << 0,
    FACT_THREADS = 1 << 1,
    FACT_FORKS = 1 << 2,
    FACT_SANITIZER = 1 << 3,
    FACT_CRASHED = 1 << 4, /* any process did */
    FACT_CANNOT_PATCH = 1 << 5,
    FACT_PAUSED = 1 << 6,          /* a thread really waited */
    FACT_SLEEPER_MISSED = 1 << 7,  /* a pause ended while another thread slept with a time limit */
    FACT_LIMIT_REACHED = 1 << 8,   /* a pause ran out of time */
    FACT_HOT_TRAP = 1 << 9,        /* a probe that needs a trap was lifted for being hot */
    FACT_TRAP_ASTRAY = 1 << 10,    /* a SIGTRAP killed a child, or may be lost or traced */
    FACT_WAITS_HIDDEN = 1 << 11,   /* the guardian may not read what a thread waits for */
    FACT_CONFINED = 1 << 12,       /* a process limited its own system calls, and was let be */
    FACT_OUT_OF_REACH = 1 << 13,   /* a program was started in which the runtime never arrived */
    FACT_MINDS_MEMORY = 1 << 14,   /* it measured its own memory */
    FACT_THREAD_STOPPED = 1 << 15, /* a process with threads came to a pause */
    FACT_UNSEEN_THREADS = 1 << 16, /* the guardian saw threads that no wrapper had */
    FACT_TIME_RAN_OUT = 1 << 17,   /* others slept, or their time ran out, in too long a stall */
    FACT_DREW_SEED = 1 << 18,      /* it asked for random bytes before its first thread */
    FACT_OUT_OF_TASKS = 1 << 19,   /* the kernel refused a thread or a child */
    FACT_OWN_FAULT = 1 << 20,      /* the runtime crashed in work of its own */
    FACT_RETIRED = 1 << 21,        /* probes were lifted for something the program did */
    FACT_BUDGET_SPENT = 1 << 22,   /* a pause was left out, as the trial had no time for it */
    FACT_LOG_FULL = 1 << 23,       /* events, stacks or names were dropped */
    FACT_THREADS_FULL = 1 << 24,
    FACT_PROBES_FULL = 1 << 25,   /* a table of modules or of probes */
    FACT_FREES_SAMPLED = 1 << 26, /* some were not logged */
    FACT_LIBC_SPARED = 1 << 29,   /* the few probes in the C library were left out */
    FACT_WANTS_NAME = 1 << 30,    /* under ORDER_NO_NAMES, so the guardian is to end the trial */
};

enum thread_state {
    THREAD_GONE,
    THREAD_RUNNING, /* or blocked in a way that no wrapper saw */
    THREAD_WAITING,
    THREAD_SLEEPING, /* waiting with a time limit */
    THREAD_PAUSED,
};

struct thread_record {
    _Atomic uint32_t state; /* a paused thread sleeps on this futex */
    _Atomic int32_t pid;
    int32_t tid;     /* 0 in the record that only names a spawned program */
    uint16_t image;  /* the record of the thread that ran exec; equal images share a layout */
    uint16_t parent; /* the record of its creator */
    uint32_t rank;   /* when nothing else can run, the lowest goes first */
    int16_t until;
    uint8_t patient, forked;  /* not bool, which may not hold just any byte */
    uint8_t awaits_processes; /* its pause is to let other processes run */
    uint16_t joiner;
    uint32_t born_at, joined_at; /* how many events had been logged; 0 if it was not joined */
    uint64_t object;             /* what it waits for */
    uint64_t handle;             /* its pthread_t */
    uint64_t routine;            /* where it started */
    uint64_t alarm_until;        /* monotonic nanoseconds up to which a SIGALRM may come */
    struct thread_name name;
    struct thread_name process; /* for the main thread of a program: its name before the exec */
};

struct planned_pause {
    struct pause pause;
    uint64_t module; /* a key */
    uint32_t offset;
    uint8_t kind, call;
    uint8_t next_here; /* one more than the index of the next pause at this site, or 0 */
};

/* What a call to another module does to the memory that its first two arguments point at. */
enum range_use { RANGE_UNUSED, RANGE_READ, RANGE_WRITTEN, RANGE_LOCKED };
enum { LENGTH_GIVEN = 0, LENGTH_OF_STRING = 254, LENGTH_OF_SHORTER_STRING = 255 };
struct call_ranges {
    uint8_t first, second; /* enum range_use */
    uint8_t length;        /* in bytes, or one of the above; a string is the last of the two */
    uint8_t limit;         /* the argument that bounds the length, from 1; or 0 */
    bool is_copy;          /* which does nothing but return its first argument if the length is 0 */
};

/* One instruction of a run, or the entry of a function that has not been decoded. */
struct probe {
    struct instruction instruction; /* of an entry, only the offset is known */
    int32_t site;                   /* negative if it is only moved */
    struct call_ranges ranges;
    uint8_t pause; /* one more than the index of its first pause, or 0 */
    bool is_entry : 1;
    bool pauses_after : 1;
    bool may_overtake : 1; /* it is the load after a store that has a halfway pause */
    /* It is in a standard library, so only its callers say whose deed it is. */
    bool needs_stack : 1;
    bool may_use_freed : 1;
};

/* What the shadow holds for 8 bytes of memory: who last read them, and who last wrote them. */
struct shadow_cell {
    struct shadow_mark {
        uint64_t owner; /* see shadow.h */
        uint32_t visit;
        uint32_t ticket : 24, low_byte : 8; /* of the probe, and of the address */
    } read, written;
};

/* A module's probes are consecutive, by offset. */
struct probed_module {
    uint64_t key;
    uint32_t first, count;
};

/* Written by the driver before each trial. */
struct orders {
    uint32_t flags;
    uint32_t pauses, modules, probes, cpus;
    uint32_t shuffle, seed;
    uint32_t pause_budget_us;
    uint32_t max_stall_us;
    /* Set by the guardian. */
    int32_t guardian;
    uint32_t serve; /* an enum launch */
};

/* In `top_pid` while services start: the guardian will name the top process itself. */
enum { TOP_IS_TO_COME = -1 };

/* Zeroed before each trial. */
struct trial_state {
    _Atomic uint32_t facts;
    _Atomic int32_t top_pid;
    _Atomic int32_t parked_pid;
    _Atomic uint32_t threads, events, blob_words, traps;
    _Atomic uint32_t stacks_wanted, stacks_logged;
    _Atomic uint32_t wakes, turns;
    _Atomic uint32_t barriers; /* calls that may drain the store buffers of other processors */
    _Atomic uint32_t paused;
    _Atomic uint64_t paused_since_ns, paused_ns, turn_began_ns;
    _Atomic uint64_t stall_base_ns;    /* the held time at which the present stall began */
    _Atomic uint64_t longest_stall_ns; /* of those before it */
    _Atomic uint64_t lost_before_ns, lost_ns, clock_ns; /* see clock.c */
    _Atomic uint32_t names;
    _Atomic uint32_t passed; /* may count more than the table holds */
    _Atomic uint64_t concurrent_since_ns;
    _Atomic uint64_t fired[PLAN_MAX_PAUSES / 64];
};

/* An undisturbed trial touches only the first page. */
struct arena {
    struct orders orders;
    struct trial_state state;
    struct thread_record threads[ARENA_THREADS];
    uint16_t cpus[ARENA_CPUS];
    char scratch[ARENA_PATH_BYTES]; /* the trial's own folder; set by the guardian */
    uint64_t passed[ARENA_PASSED];  /* inodes of descriptors that a process outside may hold */
    uint16_t ports[ARENA_PORTS];    /* its own ports, or 0; likewise */
    struct planned_pause pauses[PLAN_MAX_PAUSES];
    struct probed_module modules[ARENA_MODULES];
    struct probe probes[ARENA_PROBES];
    struct event events[ARENA_EVENTS];
    uint64_t blobs[ARENA_BLOB_WORDS];
    struct shadow_cell shadow[ARENA_SHADOW_CELLS];
};

static inline uint32_t arena_thread_count(const struct arena *arena)
{
    uint32_t count = arena->state.threads;
    return count < ARENA_THREADS ? count : ARENA_THREADS;
}

static inline bool arena_was_passed(const struct arena *arena, uint64_t inode)
{
    uint32_t count = arena->state.passed;
    for (uint32_t i = 0; i < count && i < ARENA_PASSED; i++)
        if (arena->passed[i] == inode)
            return true;
    return count > ARENA_PASSED;
}

/* For how long any thread has been held. Overlaps count once, and each trap counts as a hold. */
static inline uint64_t arena_held_ns(const struct arena *arena, uint64_t now_ns)
{
    const struct trial_state *state = &arena->state;
    uint64_t held = state->paused_ns + state->traps * (TRAP_COST_US * UINT64_C(1000));
    uint64_t since = state->paused_since_ns;
    return held + (state->paused && since && since < now_ns ? now_ns - since : 0);
}

/*
 * A stall is the held time since a process last had one thread. Holds add up, since one time limit
 * may span them all; the cases of a suite each start afresh.
 */
static inline uint64_t arena_stall_ns(const struct arena *arena, uint64_t now_ns)
{
    uint64_t held = arena_held_ns(arena, now_ns), base = arena->state.stall_base_ns;
    return held > base ? held - base : 0;
}

/* By how much the present stall exceeds what the test is expected to bear. */
static inline uint64_t arena_excess_ns(const struct arena *arena, uint64_t now_ns)
{
    uint64_t stall = arena_stall_ns(arena, now_ns);
    uint64_t borne = arena->orders.max_stall_us * UINT64_C(1000);
    return stall > borne ? stall - borne : 0;
}

/* The paused thread that goes on when nothing else can run, or NULL. */
static inline struct thread_record *arena_next_in_turn(struct arena *arena)
{
    struct thread_record *next = NULL;
    for (uint32_t i = 0, count = arena_thread_count(arena); i < count; i++) {
        struct thread_record *thread = &arena->threads[i];
        if (thread->state == THREAD_PAUSED && (!next || thread->rank < next->rank))
            next = thread;
    }
    return next;
}

/* True for the one caller that ends the pause, who must then wake the futex. */
static inline bool thread_record_unpause(struct thread_record *thread)
{
    uint32_t paused = THREAD_PAUSED;
    return atomic_compare_exchange_strong(&thread->state, &paused, THREAD_RUNNING);
}
