/* A traced trial, boiled down to who touched what, at which visit of which site, under what locks.
 */
#pragma once

#include "harness/search/knowledge.h"

enum touch {
    TOUCH_NOTHING,
    TOUCH_READ,
    TOUCH_WRITE,
    TOUCH_GUESS,    /* a call that was handed this address, and may have written to it */
    TOUCH_LOCK,     /* also waits and signals */
    TOUCH_ALLOCATE, /* what was known of these bytes no longer holds */
    TOUCH_FREE,
    TOUCH_EVERYTHING, /* fork, dlclose, exit */
    TOUCH_CREATE,     /* the address is a thread */
    TOUCH_JOIN,
};

enum { STEP_LOCKS = 4 };

struct traced_step {
    struct moment begin, end;
    int thread; /* in the log */
    int phase;
    enum touch touch;
    bool atomic, shared_lock;
    bool inline_lock; /* an exchange that the same thread later undid, as it would a lock */
    bool guards_once; /* starts the one initialisation of a C++ local static */
    int section;      /* its site; for a lock, the site that tells this use of it from others */
    uint64_t address;
    uint32_t size;
    int lock_count;
    int locks[STEP_LOCKS]; /* the steps that took the locks held, outermost first */
};

/* An stb_ds array for the caller to free. Also notes each visit in the search's knowledge. */
struct traced_step *steps_read(struct search *search, const struct log *log);

/* library_calls.c: what a call to a function of another module may do. */
struct call_effect {
    bool known;
    enum touch first, second; /* to what its first two arguments point at */
    bool sized;               /* by its third */
    const char *state;        /* names hidden state that it changes, if any */
    enum { ONCE_NOT, ONCE_BEGINS, ONCE_ENDS } once;
};
struct call_effect call_effect(const char *callee);
