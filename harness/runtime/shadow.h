/*
 * The shadow remembers who last read and who last wrote each 8 bytes, so that a trace can log when
 * memory changes hands. It is a table of fixed size, indexed by address: two addresses may share a
 * cell, and then the older is forgotten. Everything here is safe in a signal handler.
 *
 * Nearly every visit is by a thread to memory that is its own, at a site of which it has logged its
 * sample. For those the probe takes a shortcut, in assembly: it counts the visit and renews the
 * mark. So the layouts below are fixed, and are given as macros.
 */
#pragma once

#include "harness/runtime/protocol.h"

/* A mark's owner is the thread's stamp, with the upper bits of the address as a tag. */
#define SHADOW_TAG_SHIFT 24
#define OWNER_TAG 0x7fffff
#define OWNER_SOMEONE 0x800000   /* so that a blank mark is not that of the first thread */
#define OWNER_MANY 0x1000000     /* readers leave the mark alone, so its cache line stays shared */
#define OWNER_WAS_READ 0x2000000 /* by another thread, so the writer gets no shortcut */
enum { OWNER_LOCK_SHIFT = 26, OWNER_THREAD_SHIFT = 32, OWNER_EPOCH_SHIFT = 46 };
enum { LOCK_MARKS = 64 }; /* a hash of the innermost lock held, or 0 */

/* Heaps and stacks are aligned alike, so each 16 MB starts at another place in the table. */
#define SHADOW_SPREAD 0x3779800

/* A thread's visits to one site. */
struct visit_count {
    uint32_t visits;
    uint16_t window;  /* the last in which it logged all of its sample */
    uint16_t sampled; /* so far in the present one */
};

extern struct shortcut {
    struct shadow_cell *cells;
    uint32_t address_mask; /* the bits that choose a cell */
    uint16_t window;
    uint64_t telling_bits; /* of an owner: all but the lock and the epoch, which are just renewed */
} shortcut;

extern _Thread_local struct own_shortcut {
    struct visit_count *counts; /* for each probe; NULL means no shortcut */
    uint64_t stamp;
    uintptr_t frame; /* the stack pointer at the probe's entry, while probe_visit runs */
} own_shortcut;

/* One visit's touch of one range. */
struct shadow_touch {
    uintptr_t address;
    size_t size;
    uint32_t ticket, visit; /* the first is 0 for a free, which leaves no mark */
    uint64_t place;         /* tells its site from others */
    uint64_t locks;         /* a bit for the mark of each lock held */
};

/* What is worth logging of the hand-overs that a visit brought about. */
enum { MOST_HAND_OVERS = 2 };
struct hand_overs {
    bool wanted; /* so the visit itself is to be logged */
    int count;
    uint32_t last_ticket; /* a range counts once against each site */
    struct event events[MOST_HAND_OVERS];
};

/* False if there is no room for it. */
bool shadow_begin(void);
/* A new block is its thread's, so that the first touches of it take the shortcut. */
void shadow_claim(uintptr_t block, size_t size);
void shadow_touch(const struct shadow_touch *touch, struct hand_overs *found);
