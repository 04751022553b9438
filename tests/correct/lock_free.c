/*
 * Threads that meet at the same bytes on purpose, or because the compiler loads more than the
 * source reads. None may get a `data-race` warning, however it is compiled.
 */
#include "correct.h"

#include <stdatomic.h>

/* Keeps the optimiser from seeing who calls a function, and with what. */
#define APART __attribute__((noinline, weak))
#define LOAD(place) __atomic_load_n(&(place), __ATOMIC_RELAXED)
#define STORE(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELAXED)

static void side_by_side(void (*one)(void), void (*other)(void))
{
    pthread_t thread = start(one);
    other();
    join(thread);
}

/* Atomics that compile to plain moves */

static atomic_int typed;
static _Atomic double ratio;
static long untyped, lossy;
static __thread long seen;

static void use_relaxed(void)
{
    for (int i = 0; i < ROUNDS; i++) {
        atomic_store_explicit(&typed, i, memory_order_relaxed);
        atomic_store_explicit(&ratio, i * 0.5, memory_order_release);
        seen = atomic_load_explicit(&typed, memory_order_relaxed);
        CHECK(atomic_load_explicit(&ratio, memory_order_acquire) < ROUNDS);
        __atomic_store_n(&untyped, seen = seen + 1, __ATOMIC_RELAXED);
        seen += LOAD(untyped);
        STORE(lossy, LOAD(lossy) + 1); /* clang makes this one unlocked addition */
        typed = i;
    }
}

static void relaxed(void)
{
    as_team(use_relaxed);
}

#define WRITE_ONCE(place, value) (*(volatile __typeof__(place) *)&(place) = (value))

static volatile sig_atomic_t stop;
static volatile double progress;
static struct {
    volatile bool ready;
    int once;
} status, *volatile status_pointer = &status;

static void use_volatile(void)
{
    for (int i = 0; i < ROUNDS; i++) {
        stop = i;
        status_pointer->ready = true;
        WRITE_ONCE(status.once, i);
        *(volatile int *)&status.once = i;
        CHECK(stop < ROUNDS && status.ready && *(volatile int *)&status.once < ROUNDS);
    }
}

static void report_progress(void)
{
    for (int i = 0; i < ROUNDS; i++)
        progress = i * 0.25;
}

static void watch_progress(void)
{
    CHECK(progress < ROUNDS);
}

static void volatile_flags(void)
{
    as_team(use_volatile);
    side_by_side(report_progress, watch_progress);
}

/* Locks of the program's own */

static int held, guarded;
static struct {
    unsigned short serving, next;
} tickets;

static void add_under_own_locks(void)
{
    while (LOAD(held) || __sync_lock_test_and_set(&held, 1))
        sched_yield();
    guarded++;
    __sync_lock_release(&held);

    static int served;
    unsigned short mine = __atomic_fetch_add(&tickets.next, 1, __ATOMIC_RELAXED);
    while (__atomic_load_n(&tickets.serving, __ATOMIC_ACQUIRE) != mine)
        sched_yield();
    CHECK(served++ == mine);
    __atomic_store_n(&tickets.serving, LOAD(tickets.serving) + 1, __ATOMIC_RELEASE);
}

static void own_locks(void)
{
    as_team(add_under_own_locks);
    CHECK(guarded == TEAM);
}

/* Ordinary reads whose value is thrown away if a writer came between */

struct quote {
    long bid, ask;
};

struct book {
    long levels[48];
};

static atomic_uint sequence;
static struct quote quote;
static struct book book;

APART void begin_write(void)
{
    atomic_store_explicit(&sequence, sequence + 1, memory_order_relaxed);
    atomic_thread_fence(memory_order_release);
}

APART void end_write(void)
{
    atomic_store_explicit(&sequence, sequence + 1, memory_order_release);
}

APART unsigned begin_read(void)
{
    return atomic_load_explicit(&sequence, memory_order_acquire);
}

APART bool must_retry(unsigned before)
{
    atomic_thread_fence(memory_order_acquire);
    return before % 2 || atomic_load_explicit(&sequence, memory_order_relaxed) != before;
}

static void write_quotes(void)
{
    for (long i = 1; i <= ROUNDS; i++) {
        sequence++;
        quote.bid = i;
        quote.ask = i;
        sequence++;
    }
}

static void read_quote(void)
{
    struct quote copy;
    unsigned before;
    do {
        before = sequence;
        copy = quote;
        atomic_thread_fence(memory_order_acquire);
    } while (before % 2 || sequence != before);
    CHECK(copy.bid == copy.ask);
}

static void seqlock(void)
{
    side_by_side(write_quotes, read_quote);
}

#define SIX(step, at)                                                                              \
    step(at) step((at) + 1) step((at) + 2) step((at) + 3) step((at) + 4) step((at) + 5)
#define ADD_LEVEL(at) sum = sum * 3 + from->levels[at];

APART long digest(const struct book *from)
{
    unsigned long sum = 0;
    SIX(ADD_LEVEL, 0) SIX(ADD_LEVEL, 6) SIX(ADD_LEVEL, 12) SIX(ADD_LEVEL, 18);
    SIX(ADD_LEVEL, 24) SIX(ADD_LEVEL, 30) SIX(ADD_LEVEL, 36) SIX(ADD_LEVEL, 42);
    return (long)sum;
}

APART void swap_levels(struct book *into, long amount)
{
    into->levels[23] = amount;
    into->levels[24] = -3 * amount;
}

static void write_books(void)
{
    for (long i = 1; i <= ROUNDS; i++) {
        begin_write();
        swap_levels(&book, i);
        end_write();
    }
}

static void read_book(void)
{
    unsigned before;
    long sum;
    do {
        before = begin_read();
        sum = digest(&book);
    } while (must_retry(before));
    CHECK(sum == 0);
}

/* The guard is in other functions than the data, and many accesses away. */
static void wide_seqlock(void)
{
    side_by_side(write_books, read_book);
}

size_t book_bytes = sizeof book; /* which keeps the copies calls */

static void copy_books_in(void)
{
    struct book next = {{[23] = 1, [24] = -3}};
    begin_write();
    memcpy(&book, &next, book_bytes);
    end_write();
}

static void copied_seqlock(void)
{
    side_by_side(copy_books_in, read_book);
}

/* Here the guard is the nearest access to each call. */
static char motto[32];

APART void write_motto(const char *text, size_t bytes)
{
    sequence++;
    memcpy(motto, text, bytes);
    sequence++;
}

static void change_motto(void)
{
    write_motto("be brief", sizeof "be brief");
}

static void read_initial(void)
{
    unsigned before;
    do {
        before = sequence;
        seen = (unsigned char)motto[0];
        atomic_thread_fence(memory_order_acquire);
    } while (before % 2 || sequence != before);
    CHECK(!seen || seen == 'b');
}

static void measure_motto(void)
{
    unsigned before;
    size_t length;
    do {
        before = sequence;
        length = strlen(motto);
        atomic_thread_fence(memory_order_acquire);
    } while (before % 2 || sequence != before);
    CHECK(!length || length == strlen("be brief"));
}

static void calls_in_seqlock(void)
{
    side_by_side(change_motto, read_initial);
    side_by_side(change_motto, measure_motto);
}

static struct node {
    unsigned next;
} nodes[TEAM + 1] = {{0}, {2}, {3}, {0}};
static _Atomic uint64_t top = 1; /* a version, and the number of a node */

static uint64_t next_top(uint64_t old, unsigned node)
{
    return ((old >> 32) + 1) << 32 | node;
}

static void pop_and_push(void)
{
    for (int i = 0; i < ROUNDS; i++) {
        uint64_t old = top;
        while (!atomic_compare_exchange_weak(&top, &old, next_top(old, nodes[(unsigned)old].next)))
            continue;
        unsigned mine = (unsigned)old;
        CHECK(mine != 0);
        old = top;
        do
            nodes[mine].next = (unsigned)old;
        while (!atomic_compare_exchange_weak(&top, &old, next_top(old, mine)));
    }
}

static void versioned_stack(void)
{
    as_team(pop_and_push);
}

/* Loads that are not in the source. Only an owner reads these, and the reader is none. */

struct account {
    int spare, balance;
    bool open, frozen;
    char grade, mark;
    double rate;
    int history[8];
} account;
int limit, pairs[256];
bool enabled;

APART int choose(const struct account *from, bool is_owner)
{
    return is_owner ? from->balance : from->spare;
}

APART int choose_global(bool is_owner, int otherwise)
{
    return is_owner ? limit : otherwise;
}

APART bool both(bool is_owner)
{
    return is_owner && enabled;
}

APART bool either(bool is_guest)
{
    return is_guest || limit > 3;
}

APART int both_fields(const struct account *from)
{
    return from->open && from->frozen ? 7 : from->grade == 'a' && from->mark == 'b';
}

APART double scaled(bool is_owner, double amount)
{
    return is_owner ? account.rate : amount;
}

APART int sum_if_owner(const int *owned, int count)
{
    int sum = 0;
    for (int i = 0; i < count; i++)
        if (owned[i])
            sum += limit;
    return sum;
}

__attribute__((noinline)) static bool owns(const int *owned, int at)
{
    return owned[at] > 0;
}

APART int sum_after_asking(const int *owned, int count)
{
    int sum = 0, at = 0;
    do
        if (owns(owned, at))
            sum += limit;
    while (++at < count);
    return sum;
}

APART int count_if_enabled(const int *owned, int count)
{
    int sum = 0;
    for (int i = 0; i < count; i++)
        if (owned[i] && enabled)
            sum += owned[i] / count;
    return sum;
}

APART int count_in_two_steps(const int *owned, int count)
{
    int sum = 0;
    for (int i = 0; i < count; i++) {
        if (!owned[i])
            continue;
        if (limit > 3)
            sum += owned[i] / count;
    }
    return sum;
}

APART void act_if_both(bool is_owner, int amount)
{
    if (is_owner && limit > amount)
        abort();
}

APART void act_in_two_steps(int amount)
{
    if (amount > 0) {
        if (enabled)
            abort();
    }
}

APART int sum_of_owned(const int *owned)
{
    int sum = 0;
    for (int i = 0; i < 8; i++)
        if (owned[i])
            sum += account.history[i];
    return sum;
}

APART int sum_of_even(const struct account *from)
{
    return from->history[0] + from->history[2] + from->history[4] + from->history[6];
}

APART int sum_of_every_other(const int *numbers, int count)
{
    int sum = 0;
    for (long i = 0; i < count; i++)
        sum += numbers[2 * i];
    return sum;
}

static void read_as_guest(void)
{
    static const int owned[32];
    CHECK(!choose(&account, false) && !choose_global(false, 0) && !both(false) && either(true));
    CHECK(!both_fields(&account) && scaled(false, 0) == 0);
    CHECK(!sum_if_owner(owned, COUNT_OF(owned)) && !sum_of_owned(owned) && !sum_of_even(&account));
    CHECK(!sum_after_asking(owned, COUNT_OF(owned)) && !count_if_enabled(owned, COUNT_OF(owned)));
    CHECK(!count_in_two_steps(owned, COUNT_OF(owned)));
    CHECK(!sum_of_every_other(pairs, COUNT_OF(pairs) / 2));
    act_if_both(false, 0);
    act_in_two_steps(0);
}

static void write_as_owner(void)
{
    account.balance = 1;
    account.frozen = true;
    account.mark = 'b';
    account.rate = 0.5;
    account.history[3] = 1;
    pairs[5] = 1;
    limit = 5;
    enabled = true;
}

static void early_loads(void)
{
    side_by_side(write_as_owner, read_as_guest);
}

/* Neighbours in one word are different variables. */
static struct {
    char bytes[TEAM];
    atomic_int taken;
} row;

static void write_own_byte(void)
{
    int mine = row.taken++;
    for (int i = 0; i < ROUNDS; i++) {
        row.bytes[mine]++;
        touch();
    }
    CHECK(row.bytes[mine] == ROUNDS);
}

static void neighbours(void)
{
    as_team(write_own_byte);
}

/* A store and then a load in each thread, with each kind of fence between */

static atomic_int wants[2], inside;

static void enter_unless(atomic_int *own, int other_wants)
{
    if (!other_wants) {
        CHECK(++inside == 1);
        inside--;
    }
    atomic_store_explicit(own, 0, memory_order_release);
}

static void enter_by_exchange(void)
{
    wants[0] = 1;
    enter_unless(&wants[0], wants[1]);
}

static void enter_by_fence(void)
{
    atomic_store_explicit(&wants[1], 1, memory_order_relaxed);
    atomic_thread_fence(memory_order_seq_cst);
    enter_unless(&wants[1], atomic_load_explicit(&wants[0], memory_order_acquire));
}

static void fenced_flags(void)
{
    side_by_side(enter_by_exchange, enter_by_fence);
}

MAIN(CASE(relaxed), CASE(volatile_flags), CASE(own_locks), CASE(seqlock), CASE(wide_seqlock),
     CASE(copied_seqlock), CASE(calls_in_seqlock), CASE(versioned_stack), CASE(early_loads),
     CASE(neighbours), CASE(fenced_flags))
