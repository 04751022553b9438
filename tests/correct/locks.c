/* Every kind of lock excludes, wakes and fails as it is specified to. */
#include "correct.h"

#include <linux/futex.h>
#include <stdatomic.h>
#include <sys/syscall.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static volatile int total;
static void (*in_turn)(void);

/* Loses counts unless the caller excludes the others. */
static void add(void)
{
    int before = total;
    touch();
    total = before + 1;
}

static void take_turns(void)
{
    for (int i = 0; i < ROUNDS; i++)
        in_turn();
}

static void contend(void (*locked_add)(void))
{
    in_turn = locked_add;
    as_team(take_turns);
    CHECK(total == TEAM * ROUNDS);
}

static void add_under_mutex(void)
{
    CHECK(pthread_mutex_lock(&mutex) == 0);
    add();
    CHECK(pthread_mutex_unlock(&mutex) == 0);
}

static void add_recursively(void)
{
    CHECK(pthread_mutex_lock(&mutex) == 0);
    add_under_mutex();
    CHECK(pthread_mutex_unlock(&mutex) == 0);
}

static void recursive(void)
{
    init_mutex(&mutex, pthread_mutexattr_settype, PTHREAD_MUTEX_RECURSIVE);
    contend(add_recursively);
}

static void add_and_misuse(void)
{
    CHECK(pthread_mutex_unlock(&mutex) == EPERM);
    CHECK(pthread_mutex_lock(&mutex) == 0);
    CHECK(pthread_mutex_lock(&mutex) == EDEADLK);
    add();
    CHECK(pthread_mutex_unlock(&mutex) == 0);
}

static void error_checking(void)
{
    init_mutex(&mutex, pthread_mutexattr_settype, PTHREAD_MUTEX_ERRORCHECK);
    contend(add_and_misuse);
}

static void priority_inheriting(void)
{
    init_mutex(&mutex, pthread_mutexattr_setprotocol, PTHREAD_PRIO_INHERIT);
    contend(add_under_mutex);
}

static void die_holding_mutex(void)
{
    int status = pthread_mutex_lock(&mutex);
    CHECK(status == (total ? EOWNERDEAD : 0));
    CHECK(status == 0 || pthread_mutex_consistent(&mutex) == 0);
    add();
}

static void robust(void)
{
    init_mutex(&mutex, pthread_mutexattr_setrobust, PTHREAD_MUTEX_ROBUST);
    pthread_t first = start(die_holding_mutex), second = start(die_holding_mutex);
    join(first);
    join(second);
    CHECK(pthread_mutex_lock(&mutex) == EOWNERDEAD && total == 2);
}

static void time_out(void)
{
    NEEDS(pthread_cond_clockwait);
    pthread_mutex_t own = PTHREAD_MUTEX_INITIALIZER;
    struct timespec limit = time_in(CLOCK_REALTIME, 1);
    CHECK(pthread_mutex_trylock(&mutex) == EBUSY);
    CHECK(pthread_mutex_timedlock(&mutex, &limit) == ETIMEDOUT &&
          has_passed(CLOCK_REALTIME, limit));
    limit = time_in(CLOCK_MONOTONIC, 1);
    CHECK(pthread_mutex_lock(&own) == 0);
    int status;
    while ((status = pthread_cond_clockwait(&changed, &own, CLOCK_MONOTONIC, &limit)) == 0)
        touch();
    CHECK(status == ETIMEDOUT && has_passed(CLOCK_MONOTONIC, limit));
    CHECK(pthread_mutex_unlock(&own) == 0);
}

static void add_in_time(void)
{
    struct timespec limit = time_in(CLOCK_REALTIME, 60000);
    CHECK(pthread_mutex_timedlock(&mutex, &limit) == 0);
    add();
    CHECK(pthread_mutex_unlock(&mutex) == 0);
}

static void timed(void)
{
    pthread_t worker = start(work);
    CHECK(pthread_mutex_lock(&mutex) == 0);
    join(start(time_out));
    CHECK(pthread_mutex_unlock(&mutex) == 0);
    join(worker);
    contend(add_in_time);
}

/* Opposite lock orders, made safe by backing off. */
static void add_under_both(void)
{
    static pthread_mutex_t pair[] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};
    static _Atomic unsigned calls;
    unsigned first = calls++ % 2;
    for (;; first = !first) {
        CHECK(pthread_mutex_lock(&pair[first]) == 0);
        if (pthread_mutex_trylock(&pair[!first]) == 0)
            break;
        CHECK(pthread_mutex_unlock(&pair[first]) == 0);
    }
    add();
    CHECK(pthread_mutex_unlock(&pair[0]) == 0 && pthread_mutex_unlock(&pair[1]) == 0);
}

static void backing_off(void)
{
    contend(add_under_both);
}

static void add_then_read(void)
{
    static pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;
    CHECK(pthread_rwlock_wrlock(&lock) == 0);
    add();
    CHECK(pthread_rwlock_unlock(&lock) == 0 && pthread_rwlock_rdlock(&lock) == 0);
    int seen = total;
    touch();
    CHECK(total == seen && pthread_rwlock_unlock(&lock) == 0);
}

static void readers_and_writers(void)
{
    contend(add_then_read);
}

static pthread_barrier_t barrier;

static void add_between_barriers(void)
{
    int role = pthread_barrier_wait(&barrier);
    for (int i = 0; role == PTHREAD_BARRIER_SERIAL_THREAD && i < TEAM; i++)
        add();
    pthread_barrier_wait(&barrier);
    CHECK(total > 0 && total % TEAM == 0);
}

static void barriers(void)
{
    CHECK(pthread_barrier_init(&barrier, NULL, TEAM) == 0);
    contend(add_between_barriers);
}

static void add_in_ticket_order(void)
{
    static int tickets;
    CHECK(pthread_mutex_lock(&mutex) == 0);
    int ticket = tickets++;
    CHECK(pthread_mutex_unlock(&mutex) == 0 && pthread_mutex_lock(&mutex) == 0);
    while (total != ticket)
        CHECK(pthread_cond_wait(&changed, &mutex) == 0);
    add();
    CHECK(pthread_mutex_unlock(&mutex) == 0 && pthread_cond_broadcast(&changed) == 0);
}

static void conditions(void)
{
    contend(add_in_ticket_order);
}

static void add_once(void)
{
    static pthread_once_t control = PTHREAD_ONCE_INIT;
    CHECK(pthread_once(&control, add) == 0 && total == 1);
}

static void once(void)
{
    as_team(add_once);
}

/* The waiters neither block nor make a call, so a pause cannot wait for them to. */
static void add_while_others_spin(void)
{
    static atomic_flag held = ATOMIC_FLAG_INIT;
    while (atomic_flag_test_and_set(&held))
        continue;
    add();
    atomic_flag_clear(&held);
}

static void spinning(void)
{
    contend(add_while_others_spin);
}

static void add_under_futex(void)
{
    static _Atomic int held;
    while (atomic_exchange(&held, 1))
        CHECK(syscall(SYS_futex, &held, FUTEX_WAIT_PRIVATE, 1, NULL) == 0 || errno == EAGAIN);
    add();
    held = 0;
    CHECK(syscall(SYS_futex, &held, FUTEX_WAKE_PRIVATE, 1) >= 0);
}

static void raw_futex(void)
{
    contend(add_under_futex);
}

static struct counted {
    pthread_mutex_t lock;
    int references;
} * object;

/* The last user unmaps the mutex while the others may still be returning from unlock. */
static void drop_reference(void)
{
    CHECK(pthread_mutex_lock(&object->lock) == 0);
    bool last = --object->references == 0;
    CHECK(pthread_mutex_unlock(&object->lock) == 0);
    if (last)
        CHECK(pthread_mutex_destroy(&object->lock) == 0 && munmap(object, sizeof *object) == 0);
}

static void gone_after_unlock(void)
{
    object = map(sizeof *object, PROT_READ | PROT_WRITE, MAP_PRIVATE);
    *object = (struct counted){PTHREAD_MUTEX_INITIALIZER, TEAM};
    as_team(drop_reference);
}

MAIN(CASE(recursive), CASE(error_checking), CASE(priority_inheriting), CASE(robust), CASE(timed),
     CASE(backing_off), CASE(readers_and_writers), CASE(barriers), CASE(conditions), CASE(once),
     CASE(spinning), CASE(raw_futex), CASE(gone_after_unlock))
