/*
 * A trace is a log read as touches: who did what to which object, at which visit of which site,
 * under what locks, and in what order. The search and the explanation both start from it. Making
 * one only adds sites to the program.
 */
#pragma once

#include "harness/trace/log.h"

/* One thread at one visit of a site. */
struct moment {
    int site;
    uint32_t visit;
    bool after;
};

enum effect {
    TOUCH_NOTHING, /* it only shows that the site was visited */
    TOUCH_READ,
    TOUCH_WRITE,
    TOUCH_UPDATE,
    TOUCH_FREE,     /* also closes a descriptor */
    TOUCH_ALLOCATE, /* what was known of these bytes no longer holds */
    TOUCH_LOCK,     /* also waits and signals */
    TOUCH_UNLOCK,
    TOUCH_USE,        /* a call transfers data through this descriptor */
    TOUCH_GUESS,      /* an unknown call was handed this, and may have changed it */
    TOUCH_EVERYTHING, /* fork, dlclose and exit can strike any other thread anywhere */
};

/* Addresses in different spaces never overlap. */
enum space {
    SPACE_MEMORY, /* of one process */
    SPACE_SHARED, /* mapped memory, by addresses that are the same in every process */
    SPACE_DESCRIPTORS,
    SPACE_HIDDEN,  /* what a libc function keeps between calls, with no lock */
    SPACE_GUARDED, /* what libc or the kernel keeps consistent, such as the table of descriptors */
    SPACE_FILES,   /* by the hash of the name */
    SPACE_FILE_LOCKS,
};

/* How a touch came to be known. */
enum sighting {
    SEEN_DONE,
    SEEN_PENDING,  /* the thread was held just before it; the event is that pause */
    SEEN_RECALLED, /* only the shadow knew of it; the event is the hand-over to the `taker` */
};

enum { TOUCH_LOCKS = 4 };

struct touch {
    const struct event *event;
    struct moment begin, end; /* `end.site` is NO_SITE if the end of a call was not seen */
    uint32_t later_visits;    /* by its thread to its site, if none of them was logged */
    uint64_t address, size;
    enum space space;
    enum effect effect;
    enum sighting sighting;
    int taker;          /* an index of a touch */
    const char *callee; /* the imported function that did it, if any */
    int thread;         /* in the log */
    /* A phase begins when the main thread starts a thread after joining one, as test cases do. */
    int phase;
    uint32_t time; /* how many events had been logged before it, at least */
    int clock;     /* see clocks.h */
    bool atomic;

    bool shared_lock; /* these four are for one that takes a lock, which `end` then releases */
    bool inline_lock; /* an exchange that the same thread later undid, as it would a lock */
    bool guards_once; /* starts the one initialisation of a C++ local static */
    int section;      /* its site, or else the site that tells this use of the lock from others */
    int lock_count;
    int locks[TOUCH_LOCKS]; /* the touches that took the locks held, outermost first */
};

struct trace {
    struct touch *touches; /* an stb_ds array, in the order of the log */
    int phases;
    struct clocks *clocks;
};

/* The log must outlive the trace. */
struct trace trace_read(struct program *program, const struct log *log);
void trace_release(struct trace *trace);

/*
 * Whether `earlier` comes before `later` in every run. Only starting, joining, reaping and barriers
 * fix an order: a lock or a signal that ordered two touches this time may not the next.
 */
bool trace_orders(const struct trace *trace, const struct touch *earlier,
                  const struct touch *later);

static inline bool touch_changes(const struct touch *touch)
{
    return touch->effect == TOUCH_WRITE || touch->effect == TOUCH_UPDATE ||
           touch->effect == TOUCH_FREE;
}

static inline bool touches_overlap(const struct touch *a, const struct touch *b)
{
    return a->space == b->space &&
           (a->address - b->address < b->size || b->address - a->address < a->size);
}

/* Whether every process that touches this address means the same object. */
static inline bool space_is_common(enum space space)
{
    return space == SPACE_SHARED || space == SPACE_FILES || space == SPACE_FILE_LOCKS;
}
