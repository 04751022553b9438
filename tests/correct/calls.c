/* Ordinary calls give what they would in a process that nobody watches. */
#include "correct.h"

#include <dirent.h>
#include <linux/seccomp.h>
#include <malloc.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>

/* Any handled signal ends these with EINTR, SA_RESTART or not. */
static void wait_in_every_way(void)
{
    const struct timespec brief = {.tv_nsec = 200000};
    struct timeval limit = {.tv_usec = 200};
    sigset_t unsent = only(SIGUSR1);
    int pair[2];
    char byte;
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0);
    CHECK(setsockopt(pair[0], SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit) == 0);
    CHECK(nanosleep(&brief, NULL) == 0 && clock_nanosleep(CLOCK_MONOTONIC, 0, &brief, NULL) == 0);
    work();
    CHECK(poll(NULL, 0, 1) == 0 && select(0, NULL, NULL, NULL, &limit) == 0);
    CHECK(epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, 1) == 0);
    work();
    CHECK(sigtimedwait(&unsent, NULL, &brief) == -1 && errno == EAGAIN);
    CHECK(recv(pair[0], &byte, 1, 0) == -1 && errno == EAGAIN);
}

static void never_interrupted(void)
{
    as_team(wait_in_every_way);
}

static void carry_errno(void)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
    volatile int *error = &errno;
    void *volatile block = malloc(100);
    int descriptor = dup(STDERR_FILENO);
    *error = EDOM;
    touch();
    CHECK(*error == EDOM);
    CHECK(pthread_mutex_lock(&lock) == 0 && *error == EDOM);
    CHECK(pthread_cond_broadcast(&changed) == 0 && *error == EDOM);
    CHECK(pthread_mutex_unlock(&lock) == 0 && *error == EDOM);
    CHECK(getenv("NO SUCH NAME") == NULL && *error == EDOM);
    CHECK(!is_blocked(SIGTRAP) && close(descriptor) == 0 && *error == EDOM);
    free(block);
    CHECK(*error == EDOM);
    CHECK(close(-1) == -1);
    touch();
    CHECK(*error == EBADF);
}

static void errno_is_kept(void)
{
    as_team(carry_errno);
}

/* Not counting "." and "..". */
static int entries_in(const char *path)
{
    DIR *folder = opendir(path);
    int count = -2;
    CHECK(folder != NULL);
    while (readdir(folder))
        count++;
    CHECK(closedir(folder) == 0);
    return count;
}

static void descriptor_numbers(void)
{
    int open_before = entries_in("/proc/self/fd"), lowest = dup(STDERR_FILENO);
    CHECK(close(lowest) == 0);
    pthread_t worker = start(work);
    for (int i = 0; i < ROUNDS; i++) {
        CHECK(open("/dev/null", O_RDONLY) == lowest);
        work();
        CHECK(close(lowest) == 0);
    }
    join(worker);
    CHECK(entries_in("/proc/self/fd") == open_before);
}

static void close_and_reuse_descriptors(void)
{
    int ends[2];
    char byte;
    closefrom(3);
    CHECK(pipe2(ends, O_NONBLOCK) == 0 && ends[0] == 3 && ends[1] == 4);
    /* Whoever writes to a number that it remembers now writes into the pipe. */
    for (int number = 5; number < 256; number++)
        CHECK(dup(ends[1]) == number);
    as_team(work);
    CHECK(read(ends[0], &byte, 1) == -1 && errno == EAGAIN);
    for (int number = 4; number < 256; number++)
        CHECK(close(number) == 0);
    CHECK(read(ends[0], &byte, 1) == 0);
}

static void closes_descriptors(void)
{
    beside_worker(close_and_reuse_descriptors);
}

static void closes_descriptors_first(void)
{
    closefrom(0);
    as_team(work);
    CHECK(open("/dev/null", O_RDONLY) == 0 && entries_in("/proc/self/fd") == 2);
}

static void no_descriptors_left(void)
{
    CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, 3}) == 0);
    as_team(work);
    CHECK(dup(STDERR_FILENO) == -1 && errno == EMFILE);
}

static pthread_barrier_t counted;

static void wait_to_be_counted(void)
{
    work();
    pthread_barrier_wait(&counted);
}

static void no_strangers(void)
{
    CHECK(entries_in("/proc/self/task") == 1 && pthread_barrier_init(&counted, NULL, 2) == 0);
    pthread_t thread = start(wait_to_be_counted);
    CHECK(entries_in("/proc/self/task") == 2);
    wait_to_be_counted();
    join(thread);
    CHECK(waitpid(-1, NULL, WNOHANG | __WALL) == -1 && errno == ECHILD);
}

static void check_settings(void)
{
    char name[16];
    work();
    CHECK(prctl(PR_GET_TIMERSLACK) == 123456);
    CHECK(prctl(PR_GET_NAME, name) == 0 && strcmp(name, "renamed") == 0);
}

static void settings_are_kept(void)
{
    CHECK(prctl(PR_SET_TIMERSLACK, 123456) == 0 && prctl(PR_SET_NAME, "renamed") == 0);
    as_team(check_settings);
}

static void use_environment(void)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    CHECK(pthread_mutex_lock(&lock) == 0 && setenv("TURN", "mine", false) == 0);
    const char *value = getenv("TURN");
    CHECK(value && strcmp(value, "mine") == 0 && unsetenv("TURN") == 0 && !environ[0]);
    CHECK(pthread_mutex_unlock(&lock) == 0);
}

static void cleared_environment(void)
{
    CHECK(clearenv() == 0);
    as_team(use_environment);
}

static void check_flat(long (*kilobytes)(void))
{
    as_team(work);
    long before = kilobytes();
    for (int i = 0; i < 2000; i++) {
        void *volatile block = malloc(4000);
        memset(block, 1, 4000);
        free(block);
    }
    CHECK(kilobytes() < before + 4000);
}

static long heap_kilobytes(void)
{
    return (long)mallinfo2().uordblks / 1024;
}

static long peak_kilobytes(void)
{
    struct rusage used;
    CHECK(getrusage(RUSAGE_SELF, &used) == 0);
    return used.ru_maxrss;
}

static long resident_kilobytes(void)
{
    char line[128];
    FILE *figures = fopen("/proc/self/statm", "re");
    CHECK(figures && fgets(line, sizeof line, figures) && fclose(figures) == 0);
    return strtol(strchr(line, ' '), NULL, 10) * (getpagesize() / 1024);
}

static void measured_heap(void)
{
    check_flat(heap_kilobytes);
}

static void measured_peak(void)
{
    check_flat(peak_kilobytes);
}

static void measured_residence(void)
{
    check_flat(resident_kilobytes);
}

/* Runs after fork. From here on any system call but read, write and exit is fatal. */
static void lock_in_sandbox(void)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT);
    touch();
    CHECK(pthread_mutex_lock(&lock) == 0 && pthread_mutex_unlock(&lock) == 0);
    syscall(SYS_exit, 0);
}

static void sandboxed_child(void)
{
    as_team(work);
    CHECK(end_of(in_child(lock_in_sandbox)) == 0);
}

/* Runs after fork. Its parent hears of each signal that it gets. */
static void work_under_tracer(void)
{
    ptrace(PTRACE_TRACEME, 0, NULL, NULL);
    work();
}

static void traced_child(void)
{
    as_team(work);
    CHECK(end_of(in_child(work_under_tracer)) == 0);
}

MAIN(CASE(never_interrupted), CASE(errno_is_kept), CASE(descriptor_numbers),
     CASE(closes_descriptors), CASE(closes_descriptors_first), CASE(no_descriptors_left),
     CASE(no_strangers), CASE(settings_are_kept), CASE(cleared_environment), CASE(measured_heap),
     CASE(measured_peak), CASE(measured_residence), CASE(sandboxed_child), CASE(traced_child))
