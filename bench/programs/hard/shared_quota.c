/*
 * bug: separate programs, shared memory: the second to attach spends before the first has set up
 * functions: quota_attach quota_spend
 * object: remaining
 * lines: A B
 * flags: -O2
 */
#include "../processes.h"

#include <fcntl.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/mman.h>

enum { DAILY_QUOTA = 10000 };
enum { BLANK, STARTING, READY };

struct quota {
    atomic_int state;
    atomic_long remaining;
};

/* Whichever program comes first fills in the segment. */
static struct quota *quota_attach(void)
{
    int file = open("quota", O_RDWR | O_CREAT, 0600);
    CHECK(file >= 0 && ftruncate(file, sizeof(struct quota)) == 0);
    struct quota *quota = mmap(NULL, sizeof *quota, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    CHECK(quota != MAP_FAILED);
    close(file);

    int blank = BLANK;
    if (atomic_compare_exchange_strong(&quota->state, &blank, STARTING)) {
        quota->remaining = DAILY_QUOTA; /* cause: A */
        quota->state = READY;
    }
#ifdef FIXED
    while (quota->state != READY)
        sched_yield();
#endif
    return quota;
}

static bool quota_spend(struct quota *quota, long pages)
{
    long before = quota->remaining; /* cause: B */
    while (before >= pages)
        if (atomic_compare_exchange_weak(&quota->remaining, &before, before - pages))
            return true;
    return false;
}

static int print_job(long pages)
{
    other_work(10 * pages);
    CHECK(quota_spend(quota_attach(), pages));
    return 0;
}

int main(int argc, char **argv)
{
    if (argc > 1)
        return print_job(strtol(argv[1], NULL, 10));

    enter_scratch();
    pid_t letter = start_program("2"), thesis = start_program("300");
    int succeeded = program_succeeds(letter) + program_succeeds(thesis);
    long remaining = quota_attach()->remaining;
    leave_scratch();
    CHECK(succeeded == 2);
    CHECK(remaining == DAILY_QUOTA - 302);
}
