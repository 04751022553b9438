/*
 * A suite of tests for sweeps. The argument is a test's name: one of the kinds below, and after a
 * dot anything that tells it from others of its kind. Each test notes its name in the file $LOG.
 */
#include <assert.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define STEP(name) __attribute__((noinline)) static void *name(void *argument)
#define TEST(name) static void name(const char *rest)

static volatile int debit, credit, stocked, counted, turns;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* These two go round the C library, so that jostle does not see the names. */
static void log_unseen(const char *line)
{
    const char *path = getenv("LOG") ?: "/dev/null";
    int file = (int)syscall(SYS_openat, AT_FDCWD, path, O_WRONLY | O_APPEND | O_CREAT, 0666);
    dprintf(file, "%s\n", line);
    close(file);
}

static int mkdir_unseen(const char *path)
{
    return (int)syscall(SYS_mkdirat, AT_FDCWD, path, 0777);
}

static void both(void *(*first)(void *), void *(*second)(void *))
{
    pthread_t threads[2];
    pthread_create(&threads[0], NULL, first, NULL);
    pthread_create(&threads[1], NULL, second, NULL);
    pthread_join(threads[0], NULL);
    pthread_join(threads[1], NULL);
}

STEP(transfer)
{
    debit = 1;
    credit = 1;
    return argument;
}

STEP(audit)
{
    assert(!debit || credit);
    return argument;
}

STEP(restock)
{
    stocked = 1;
    counted = 1;
    return argument;
}

STEP(take_stock)
{
    assert(!stocked || counted);
    return argument;
}

STEP(take_turn)
{
    pthread_mutex_lock(&lock);
    turns++;
    pthread_mutex_unlock(&lock);
    return argument;
}

TEST(plain)
{
    (void)rest;
}

TEST(correct)
{
    (void)rest;
    both(take_turn, take_turn);
}

TEST(books)
{
    (void)rest;
    both(transfer, audit);
}

TEST(stock)
{
    (void)rest;
    both(restock, take_stock);
}

TEST(two_bugs)
{
    books(rest);
    stock(rest);
}

TEST(broken)
{
    correct(rest);
    exit(3);
}

TEST(slow)
{
    correct(rest);
    usleep(200000);
}

TEST(endless)
{
    for (;;)
        correct(rest);
}

/* It fails beside any other test that holds the folder. */
static void hold_folder(int (*make)(const char *path))
{
    if (make("held") != 0)
        abort();
    correct("");
    usleep(10000);
    syscall(SYS_unlinkat, AT_FDCWD, "held", AT_REMOVEDIR);
}

static int mkdir_seen(const char *path)
{
    return mkdir(path, 0777);
}

TEST(holds)
{
    (void)rest;
    hold_folder(mkdir_seen);
}

TEST(holds_unseen)
{
    (void)rest;
    hold_folder(mkdir_unseen);
}

/* meets.a and meets.b each end only once the other has begun. */
TEST(meets)
{
    mkdir_unseen(rest);
    while (access("a", F_OK) != 0 || access("b", F_OK) != 0)
        usleep(1000);
}

/* It stays until a `minds` test has seen it, and holds a name of its own. */
TEST(intrudes)
{
    mkdir(rest, 0777);
    for (int i = 0; i < 20000 && access("seen", F_OK) != 0; i++)
        usleep(1000);
    rmdir(rest);
}

/* The first time, it waits for an intruder; it fails whenever there is one. */
TEST(minds)
{
    for (int i = 0; i < 20000 && access("seen", F_OK) != 0 && access(rest, F_OK) != 0; i++)
        usleep(1000);
    int found = access(rest, F_OK) == 0;
    mkdir_unseen("seen");
    exit(found);
}

int main(int argc, char **argv)
{
#define KIND(name)                                                                                 \
    {                                                                                              \
#name, name                                                                                \
    }
    static const struct {
        const char *name;
        void (*run)(const char *rest);
    } kinds[] = {KIND(plain), KIND(correct),      KIND(books),   KIND(stock),  KIND(two_bugs),
                 KIND(slow),  KIND(endless),      KIND(holds),   KIND(broken), KIND(meets),
                 KIND(minds), KIND(holds_unseen), KIND(intrudes)};
    char *rest = argc > 1 ? argv[1] : "";
    log_unseen(rest);
    const char *kind = strsep(&rest, ".");
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++) {
        if (!strcmp(kinds[i].name, kind)) {
            kinds[i].run(rest);
            return 0;
        }
    }
    return 2;
}
