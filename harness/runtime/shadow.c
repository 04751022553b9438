#include "harness/runtime/shadow.h"

#include "harness/runtime/runtime.h"

enum { GRANULE = 8 };
/* 64 MB for 16 MB of the program's; it takes room only where it is touched. */
enum { CELLS = 1 << (SHADOW_TAG_SHIFT - 3), FEW_CELLS = 1 << 12 };
enum { PAIRS = 1 << 14, PAIR_PLACES = 8, FIRST_REPEATS = 4 };

struct shortcut shortcut;
_Thread_local struct own_shortcut own_shortcut;

/* How often memory has gone from one site to another. A lost update of a count does no harm. */
static struct pair {
    uint32_t key, count;
} pairs[PAIRS];

/* A program that measures or limits its memory would take the shadow for a leak. */
bool shadow_begin(void)
{
    struct rlimit limit = {0};
    SYSTEM(prlimit64, 0, RLIMIT_AS, NULL, &limit);
    size_t cells =
        limit.rlim_cur != RLIM_INFINITY || (process.orders & ORDER_REUSE) ? FEW_CELLS : CELLS;
    shortcut =
        (struct shortcut){.cells = system_map_unforked(cells * sizeof *shortcut.cells),
                          .address_mask = ((uint32_t)cells - 1) * GRANULE,
                          .window = 1,
                          .telling_bits = (uint64_t)(ARENA_THREADS - 1) << OWNER_THREAD_SHIFT |
                                          OWNER_SOMEONE | OWNER_WAS_READ | OWNER_MANY | OWNER_TAG};
    return shortcut.cells;
}

static struct shadow_cell *private_cell(uintptr_t address)
{
    uint32_t spread = (uint32_t)(address >> SHADOW_TAG_SHIFT) * SHADOW_SPREAD + (uint32_t)address;
    return &shortcut.cells[(spread & shortcut.address_mask) / GRANULE];
}

/* Returns NULL for what is no address. */
static struct shadow_cell *cell_of(uintptr_t address, uint64_t *tag)
{
    uint64_t identity = mappings_identity(address);
    if (identity) { /* earlier trials have left their marks there */
        uint64_t key = hash_mix(identity / GRANULE, process.arena->state.concurrent_since_ns);
        *tag = key >> 32 & OWNER_TAG;
        return &process.arena->shadow[key % ARENA_SHADOW_CELLS];
    }
    *tag = address >> SHADOW_TAG_SHIFT;
    return *tag <= OWNER_TAG ? private_cell(address) : NULL;
}

static uint32_t thread_of(uint64_t owner)
{
    return owner >> OWNER_THREAD_SHIFT & (ARENA_THREADS - 1);
}

static uint32_t lock_of(uint64_t owner)
{
    return owner >> OWNER_LOCK_SHIFT & (LOCK_MARKS - 1);
}

/* Whether another thread made the mark, and neither a creation nor a join plainly came between. */
static bool is_foreign(uint64_t owner, uint64_t tag, uint32_t ticket)
{
    uint32_t thread = thread_of(owner), own = thread_of(own_shortcut.stamp);
    if (!ticket || (owner & OWNER_TAG) != tag || thread == own)
        return false;
    const struct thread_record *other = &process.arena->threads[thread];
    uint32_t born_at = self.record->born_at;
    return !(thread == self.record->parent && owner >> OWNER_EPOCH_SHIFT < born_at) &&
           !(other->joined_at && (other->joiner == own || other->joined_at <= born_at));
}

/* The first few of a pair, and then ever fewer: the 16th, the 64th and so on. */
static bool is_sampled(uint64_t hash)
{
    uint32_t key = (uint32_t)(hash >> 32) | 1;
    for (uint32_t i = 0; i < PAIR_PLACES; i++) {
        struct pair *pair = &pairs[(hash + i) % PAIRS];
        if (pair->key && pair->key != key)
            continue;
        pair->key = key;
        uint32_t count = ++pair->count;
        return count <= FIRST_REPEATS || (!(count & (count - 1)) && __builtin_ctz(count) % 2 == 0);
    }
    log_fact(FACT_LOG_FULL);
    return false;
}

static uintptr_t address_of(struct shadow_mark mark, uintptr_t near)
{
    return near - near % GRANULE + mark.low_byte % GRANULE;
}

static bool overlaps(struct shadow_mark mark, const struct shadow_touch *touch, uintptr_t start)
{
    uintptr_t theirs = address_of(mark, start);
    size_t size = process.arena->probes[mark.ticket & TICKET_INDEX].instruction.size ?: GRANULE;
    return start < theirs + size && theirs < touch->address + touch->size;
}

/* An explanation needs all that happens to what a paused thread has just touched. */
static bool explains(struct shadow_mark mark)
{
    return (mark.ticket & TICKET_LOGGED) && (process.orders & ORDER_DETAIL) &&
           process.arena->threads[thread_of(mark.owner)].state == THREAD_PAUSED;
}

/* Of a site's visits to a range, the latest is the least likely to be ordered before this one. */
static bool replaces_earlier(struct hand_overs *found, const struct event *event)
{
    for (struct event *known = found->events; known < found->events + found->count; known++) {
        if (known->hand_over.site != event->hand_over.site ||
            known->hand_over.thread != event->hand_over.thread)
            continue;
        if (known->hand_over.visit < event->hand_over.visit)
            known->hand_over = event->hand_over;
        return true;
    }
    return false;
}

static void hand_over(struct shadow_mark mark, const struct shadow_touch *touch, uintptr_t start,
                      struct hand_overs *found)
{
    const struct probe *earlier = &process.arena->probes[mark.ticket & TICKET_INDEX];
    uintptr_t theirs = address_of(mark, start);
    bool was_logged = mark.ticket & TICKET_LOGGED;
    if (!overlaps(mark, touch, start) || (was_logged && (touch->ticket & TICKET_LOGGED)))
        return;
    struct event event = {.hand_over = {.address = start > theirs ? start : theirs,
                                        .site = earlier->site,
                                        .visit = mark.visit,
                                        .epoch = (uint32_t)(mark.owner >> OWNER_EPOCH_SHIFT),
                                        .thread = (uint16_t)thread_of(mark.owner),
                                        .wrote = (mark.ticket & TICKET_WRITES) != 0}};
    if (replaces_earlier(found, &event) || mark.ticket == found->last_ticket)
        return;
    found->last_ticket = mark.ticket;
    uint32_t lock = lock_of(mark.owner);
    bool shares_lock = lock && touch->locks >> lock & 1;
    uint64_t locking = shares_lock << 2 | (lock != 0) << 1 | (touch->locks != 0);
    if (!explains(mark) &&
        !is_sampled(hash_mix(touch->place, locking << 32 | (mark.ticket & TICKET_INDEX))))
        return;
    found->wanted = true;
    if (!was_logged && !shares_lock && found->count < MOST_HAND_OVERS)
        found->events[found->count++] = event;
}

static void touch_granule(const struct shadow_touch *touch, uintptr_t start,
                          struct hand_overs *found)
{
    uint64_t tag;
    struct shadow_cell *cell = cell_of(start, &tag);
    bool writes = !touch->ticket || (touch->ticket & TICKET_WRITES);
    if (!cell || (!writes && (cell->read.owner & (OWNER_MANY | OWNER_TAG)) == (OWNER_MANY | tag)))
        return;
    struct shadow_cell was = *cell;
    struct shadow_mark own = {own_shortcut.stamp | tag, touch->visit, touch->ticket,
                              (uint8_t)start};
    bool others_read = is_foreign(was.read.owner, tag, was.read.ticket);
    bool others_wrote = is_foreign(was.written.owner, tag, was.written.ticket);
    if (others_wrote)
        hand_over(was.written, touch, start, found);
    if (writes && others_read)
        hand_over(was.read, touch, start, found);
    /* Such a mark stays until it is clashed with, so other bytes or a reader must not replace it.
     */
    if (touch->ticket &&
        ((others_wrote && explains(was.written) && !overlaps(was.written, touch, start)) ||
         (others_read && explains(was.read) && !(writes && overlaps(was.read, touch, start)) &&
          !(others_wrote && explains(was.written)))))
        return;
    bool is_writer = thread_of(was.written.owner) == thread_of(own.owner);
    if (!touch->ticket) {
        if (was.read.owner | was.written.owner)
            *cell = (struct shadow_cell){0};
    } else if (writes) {
        cell->written = own;
        if ((was.read.owner ^ own.owner) & shortcut.telling_bits)
            cell->read = (struct shadow_mark){.owner = own.owner};
    } else {
        own.owner |= others_read ? OWNER_MANY : 0;
        cell->read = own;
        if (was.written.owner && (!is_writer || others_read))
            cell->written.owner = was.written.owner | OWNER_WAS_READ;
    }
}

/* Whether the thread was the last to read and to write there, so that nothing changes hands. */
static bool is_all_own(const struct shadow_cell *cell, uint64_t own)
{
    return !(((cell->read.owner ^ own) | (cell->written.owner ^ own)) & shortcut.telling_bits);
}

void shadow_touch(const struct shadow_touch *touch, struct hand_overs *found)
{
    uintptr_t end = touch->address + touch->size;
    for (uintptr_t at = touch->address; at < end; at += GRANULE - at % GRANULE) {
        struct shadow_cell *cell = private_cell(at);
        uint64_t own = own_shortcut.stamp | (at >> SHADOW_TAG_SHIFT & OWNER_TAG);
        if (!is_all_own(cell, own))
            touch_granule(touch, at, found);
        else if (!touch->ticket)
            *cell = (struct shadow_cell){0};
        else
            *(touch->ticket & TICKET_WRITES ? &cell->written : &cell->read) =
                (struct shadow_mark){own, touch->visit, touch->ticket, (uint8_t)at};
    }
}

void shadow_claim(uintptr_t block, size_t size)
{
    for (uintptr_t at = block; at < block + size; at += GRANULE) {
        struct shadow_mark own = {.owner =
                                      own_shortcut.stamp | (at >> SHADOW_TAG_SHIFT & OWNER_TAG)};
        *private_cell(at) = (struct shadow_cell){own, own};
    }
}
