/* Usage: unsampled CASE. Bugs that no sample of a thread's first visits shows, and a tight limit.
 */
#include <assert.h>
#include <fcntl.h>
#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static void run_two(void *(*body)(void *))
{
    pthread_t threads[2];
    for (long i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, body, (void *)i);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
}

enum { KEYS = 40000, COMMON_KEY = 31337 };
static volatile int tallies[2 * KEYS];

/* The two halves of the table are meant to be apart. */
static void *tally_own_keys(void *half)
{
    for (long i = 0; i < KEYS; i++) {
        long key = half && i != COMMON_KEY ? KEYS + i : i;
        int seen = tallies[key];
        tallies[key] = seen + 1;
    }
    return NULL;
}

static void one_key(void)
{
    memset((void *)tallies, 0, sizeof tallies); /* or a page fault would widen the window */
    run_two(tally_own_keys);
    assert(tallies[COMMON_KEY] == 2);
}

static struct sheet {
    long cells[512];
} sheet = {.cells[300] = 1};

/* The compiler clears the sheet with one instruction, which names only its first cell. */
static void *clear_or_check_sheet(void *clears)
{
    const volatile long *cell = &sheet.cells[300];
    if (clears) {
        usleep(2000);
        sheet = (struct sheet){0};
    } else if (*cell) {
        assert(*cell);
    }
    return NULL;
}

enum { ROWS = 200 };
static long rows[ROWS], snapshot[ROWS];
static volatile size_t snapshot_bytes = sizeof rows;
static pthread_barrier_t row_done;

/* A barrier orders the copy after every row but the last. */
static void *fill_or_copy_rows(void *copies)
{
    for (int row = 0; row < ROWS; row++) {
        pthread_barrier_wait(&row_done);
        if (!copies)
            rows[row] = row;
    }
    if (copies && usleep(20000) == 0)
        memcpy(snapshot, rows, snapshot_bytes);
    return NULL;
}

static void last_row(void)
{
    pthread_barrier_init(&row_done, NULL, 2);
    run_two(fill_or_copy_rows);
    assert(snapshot[ROWS - 2] == ROWS - 2);
}

static char *volatile label;
static volatile size_t label_length;

/* What the freed block holds makes no difference to the program. */
static void *use_or_replace_label(void *replaces)
{
    char *old = label;
    if (replaces) {
        usleep(2000);
        label = strdup("new");
        free(old);
    } else {
        label_length = strnlen(old, 3);
    }
    return NULL;
}

static void quiet_late_use(void)
{
    label = strdup("old");
    run_two(use_or_replace_label);
}

/* The block that is read is freed long after a log has stopped taking this place's frees. */
static void *read_last_of_many(void *reads)
{
    for (int i = 0; reads && i < KEYS; i++) {
        label = strdup("old");
        free(label);
    }
    return reads && *label ? reads : NULL; /* NOLINT(clang-analyzer-unix.Malloc) */
}

/* It never runs, so only a trace has a reason to probe it. */
static void never_called(void)
{
    label_length = 0;
}

enum { CODE_BYTES = 16 };
static char plain_code[CODE_BYTES];
static int deadlocks;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

/* Stands in for a test whose own time limit runs out whenever it is traced. */
static void *give_up_if_traced(void *unused)
{
    if (memcmp(plain_code, (const void *)never_called, CODE_BYTES) == 0)
        return unused;
    usleep(100000);
    while (deadlocks)
        pthread_mutex_lock(&mutex);
    exit(1);
}

static void hurried(int ends_in_deadlock)
{
    deadlocks = ends_in_deadlock;
    memcpy(plain_code, (const void *)never_called, CODE_BYTES);
    run_two(give_up_if_traced);
}

static int open_count(void)
{
    return open(getenv("COUNT") ?: "", O_RDWR);
}

static void count_in_mapping(void)
{
    volatile int *count =
        mmap(NULL, sizeof *count, PROT_READ | PROT_WRITE, MAP_SHARED, open_count(), 0);
    int seen = *count;
    *count = seen + 1;
}

static void count_in_file(void)
{
    int file = open_count(), count = 0;
    if (pread(file, &count, sizeof count, 0) != sizeof count)
        exit(2);
    count++;
    if (pwrite(file, &count, sizeof count, 0) != sizeof count)
        exit(2);
}

/* Spawns two programs at once, and never forks. */
static void spawn_two(char *self, char *which)
{
    char path[4096];
    snprintf(path, sizeof path, "%s/count-XXXXXX", getenv("TMPDIR") ?: "/tmp");
    int file = mkstemp(path), count = 0;
    if (ftruncate(file, sizeof count) != 0 || setenv("COUNT", path, 1) != 0)
        exit(2);
    for (int i = 0; i < 2; i++) {
        posix_spawn(NULL, self, NULL, NULL, (char *[]){self, which, NULL}, environ);
        usleep(2000);
    }
    while (wait(NULL) > 0)
        continue;
    unlink(path);
    assert(pread(file, &count, sizeof count, 0) == sizeof count && count == 2);
}

int main(int argc, char **argv)
{
    const char *which = argc > 1 ? argv[1] : "";
    if (!strcmp(which, "one_key"))
        one_key();
    else if (!strcmp(which, "quiet_late_use"))
        quiet_late_use();
    else if (!strcmp(which, "two_programs") && argc > 2)
        spawn_two(argv[0], argv[2]);
    else if (!strcmp(which, "cleared_block"))
        run_two(clear_or_check_sheet);
    else if (!strcmp(which, "last_row"))
        last_row();
    else if (!strcmp(which, "last_of_many"))
        run_two(read_last_of_many);
    else if (!strcmp(which, "hurried"))
        hurried(argc > 2);
    else if (!strcmp(which, "mapping"))
        count_in_mapping();
    else if (!strcmp(which, "file"))
        count_in_file();
    else
        return 2;
    return 0;
}
