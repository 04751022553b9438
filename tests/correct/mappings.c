/* One piece of memory at several addresses, and several at one. */
#include "correct.h"

enum { OPEN = PROT_READ | PROT_WRITE };

struct ledger {
    pthread_mutex_t lock;
    volatile int entered, left;
    _Atomic int visits;
};

static struct ledger *ledger;
static int file;

static void enter(struct ledger *view)
{
    for (int i = 0; i < ROUNDS; i++) {
        CHECK(pthread_mutex_lock(&view->lock) == 0);
        CHECK(view->entered++ == view->left);
        view->left++;
        CHECK(pthread_mutex_unlock(&view->lock) == 0);
        view->visits++;
    }
}

static void share_with_child(struct ledger *memory, void (*body)(void), void (*child_body)(void))
{
    ledger = memory;
    init_mutex(&ledger->lock, pthread_mutexattr_setpshared, PTHREAD_PROCESS_SHARED);
    pid_t child = in_child(child_body);
    as_team(body);
    CHECK(end_of(child) == 0);
    CHECK(ledger->left == 2 * TEAM * ROUNDS && ledger->visits == ledger->left);
}

static void enter_in_place(void)
{
    enter(ledger);
}

static void team_enters_in_place(void)
{
    as_team(enter_in_place);
}

static void shared_anonymous(void)
{
    share_with_child(map(sizeof *ledger, OPEN, MAP_SHARED), enter_in_place, team_enters_in_place);
}

static struct ledger *map_file(void)
{
    struct ledger *view = mmap(NULL, sizeof *view, OPEN, MAP_SHARED, file, 0);
    CHECK(view != MAP_FAILED);
    return view;
}

static void enter_by_own_view(void)
{
    struct ledger *view = map_file();
    enter(view);
    CHECK(munmap(view, sizeof *view) == 0);
}

static void team_enters_by_own_views(void)
{
    as_team(enter_by_own_view);
}

static void shared_file(void)
{
    file = memfd_create("ledger", 0);
    CHECK(file >= 0 && ftruncate(file, sizeof *ledger) == 0);
    share_with_child(map_file(), enter_by_own_view, team_enters_by_own_views);
}

static _Atomic int *counter;

static void count(void)
{
    ++*counter;
    touch();
}

static void count_from_zero(void)
{
    CHECK(*counter == 0);
    as_team(count);
    CHECK(*counter == TEAM);
}

/* After the fork, the same address is another word in each process. */
static void private_after_fork(void)
{
    counter = map(1, OPEN, MAP_PRIVATE);
    pid_t child = in_child(count_from_zero);
    count_from_zero();
    CHECK(end_of(child) == 0);
}

static void replaced(void)
{
    void *place = counter = map(1, OPEN, MAP_SHARED);
    count_from_zero();
    CHECK(mmap(place, 1, OPEN, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == place);
    count_from_zero();
    CHECK(madvise(place, 1, MADV_DONTNEED) == 0);
    count_from_zero();
    CHECK(mremap(map(1, OPEN, MAP_PRIVATE), 1, 1, MREMAP_MAYMOVE | MREMAP_FIXED, place) == place);
    count_from_zero();
}

/* Each thread's page is gone right after its last access, and another thread may get the address.
 */
static void use_and_unmap(void)
{
    for (int i = 0; i < ROUNDS; i++) {
        volatile int *word = map(1, OPEN, i % 2 ? MAP_SHARED : MAP_PRIVATE);
        touch();
        CHECK(++*word == 1 && munmap((void *)word, 1) == 0);
    }
}

static void unmapped(void)
{
    as_team(use_and_unmap);
}

MAIN(CASE(shared_anonymous), CASE(shared_file), CASE(private_after_fork), CASE(replaced),
     CASE(unmapped))
