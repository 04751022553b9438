/* State made before the first thread, one kind per case. A fork at that thread would lose it, or
 * share it between trials; each case then fails, rather than passing with its work skipped.
 */
#include "correct.h"

#include <dirent.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/time.h>

static void first_threads(void)
{
    as_team(work);
}

static void expect_text(int descriptor, const char *text)
{
    char got[16];
    ssize_t size = strlen(text);
    CHECK(read(descriptor, got, size) == size && memcmp(got, text, size) == 0);
}

/* Files */

static const char *temporary_folder(void)
{
    const char *folder = getenv("TMPDIR");
    return folder ? folder : "/tmp";
}

/* Holds no descriptor meanwhile: only the name is remembered. */
static void use_folder_in(const char *parent)
{
    char *folder, *inner;
    CHECK(asprintf(&folder, "%s/scratch-XXXXXX", parent) > 0 && mkdtemp(folder));
    CHECK(asprintf(&inner, "%s/inner", folder) > 0);
    first_threads();
    CHECK(mkdir(inner, 0700) == 0 && rmdir(inner) == 0 && rmdir(folder) == 0);
    free(inner);
    free(folder);
}

static void scratch_folder(void)
{
    use_folder_in(temporary_folder());
}

static void folder_outside_tmpdir(void)
{
    use_folder_in(".");
}

static void scratch_file(void)
{
    char *path;
    CHECK(asprintf(&path, "%s/scratch-XXXXXX", temporary_folder()) > 0);
    CHECK(close(mkstemp(path)) == 0);
    first_threads();
    int file = open(path, O_WRONLY | O_APPEND);
    CHECK(write(file, "once", 4) == 4 && lseek(file, 0, SEEK_END) == 4 && unlink(path) == 0);
    free(path);
}

static void half_read_file(void)
{
    int file = open("/proc/self/exe", O_RDONLY);
    expect_text(file, "\177E");
    first_threads();
    expect_text(file, "LF");
}

static void half_read_folder(void)
{
    DIR *folder = opendir("/");
    CHECK(folder != NULL);
    first_threads();
    CHECK(readdir(folder) != NULL && closedir(folder) == 0);
}

static void unflushed_stream(void)
{
    FILE *stream = tmpfile();
    CHECK(stream != NULL && fputs("once", stream) >= 0);
    first_threads();
    CHECK(lseek(fileno(stream), 0, SEEK_END) == 0 && fflush(stream) == 0);
    CHECK(lseek(fileno(stream), 0, SEEK_END) == 4 && fclose(stream) == 0);
}

/* Kernel objects */

static void drain_later(const int ends[2])
{
    char byte;
    CHECK(write(ends[1], "early", 5) == 5);
    first_threads();
    CHECK(close(ends[1]) == 0);
    expect_text(ends[0], "early");
    CHECK(read(ends[0], &byte, 1) == 0);
}

static void filled_pipe(void)
{
    int ends[2];
    CHECK(pipe(ends) == 0);
    drain_later(ends);
}

static void connected_sockets(void)
{
    int ends[2];
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    drain_later(ends);
}

static void listening_socket(void)
{
    struct sockaddr_storage storage = {.ss_family = AF_UNIX};
    struct sockaddr *address = (struct sockaddr *)&storage;
    socklen_t size = sizeof storage;
    int listener = socket(AF_UNIX, SOCK_STREAM, 0);
    /* With no name given, the kernel picks an unused one. */
    CHECK(bind(listener, address, sizeof(sa_family_t)) == 0 && listen(listener, 1) == 0);
    CHECK(getsockname(listener, address, &size) == 0);
    first_threads();
    int client = socket(AF_UNIX, SOCK_STREAM, 0);
    CHECK(connect(client, address, size) == 0 && write(client, "hello", 5) == 5);
    expect_text(accept(listener, NULL, NULL), "hello");
    CHECK(shutdown(listener, SHUT_RDWR) == 0);
}

static void pending_event(void)
{
    struct epoll_event event = {.events = EPOLLIN | EPOLLONESHOT};
    int poller = epoll_create1(0);
    CHECK(epoll_ctl(poller, EPOLL_CTL_ADD, eventfd(1, 0), &event) == 0);
    first_threads();
    CHECK(epoll_wait(poller, &event, 1, 0) == 1);
}

static void shared_mapping(void)
{
    volatile int *uses = map(sizeof *uses, PROT_READ | PROT_WRITE, MAP_SHARED);
    first_threads();
    CHECK(++*uses == 1);
}

static void keep_memory_marked(int advice)
{
    volatile int *value = map(sizeof *value, PROT_READ | PROT_WRITE, MAP_PRIVATE);
    *value = 1;
    CHECK(madvise((void *)value, sizeof *value, advice) == 0);
    first_threads();
    CHECK(*value == 1);
}

static void memory_wiped_on_fork(void)
{
    keep_memory_marked(MADV_WIPEONFORK);
}

static void memory_not_forked(void)
{
    keep_memory_marked(MADV_DONTFORK);
}

static void child_process(void)
{
    pid_t child = in_child(touch);
    first_threads();
    CHECK(end_of(child) == 0);
}

/* Locks that know their owner */

static void hold_mutex(int (*set)(pthread_mutexattr_t *, int), int value)
{
    static pthread_mutex_t mutex;
    init_mutex(&mutex, set, value);
    CHECK(pthread_mutex_lock(&mutex) == 0);
    first_threads();
    CHECK(pthread_mutex_unlock(&mutex) == 0 && pthread_mutex_trylock(&mutex) == 0);
}

static void held_recursive_mutex(void)
{
    hold_mutex(pthread_mutexattr_settype, PTHREAD_MUTEX_RECURSIVE);
}

static void held_checking_mutex(void)
{
    hold_mutex(pthread_mutexattr_settype, PTHREAD_MUTEX_ERRORCHECK);
}

static void held_robust_mutex(void)
{
    hold_mutex(pthread_mutexattr_setrobust, PTHREAD_MUTEX_ROBUST);
}

static void held_write_lock(void)
{
    static pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;
    CHECK(pthread_rwlock_wrlock(&lock) == 0);
    first_threads();
    CHECK(pthread_rwlock_unlock(&lock) == 0 && pthread_rwlock_trywrlock(&lock) == 0);
}

static void held_file_lock(void)
{
    int file = memfd_create("locked", 0);
    CHECK(lockf(file, F_TLOCK, 0) == 0);
    first_threads();
    CHECK(lockf(file, F_TEST, 0) == 0);
}

/* Signals and time */

static void watchdog_alarm(void)
{
    alarm(600);
    first_threads();
    CHECK(alarm(0) > 0);
}

static void await_alarm_signal(void)
{
    sigset_t set = only(SIGALRM);
    first_threads();
    CHECK(sigtimedwait(&set, NULL, &(struct timespec){.tv_sec = 5}) == SIGALRM);
}

static void interval_timer(void)
{
    mask_one(SIG_BLOCK, SIGALRM);
    CHECK(setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 2000}, NULL) == 0);
    await_alarm_signal();
}

static void posix_timer(void)
{
    timer_t timer;
    CHECK(timer_create(CLOCK_MONOTONIC, NULL, &timer) == 0);
    first_threads();
    CHECK(timer_delete(timer) == 0);
}

static void pending_signal(void)
{
    mask_one(SIG_BLOCK, SIGALRM);
    CHECK(raise(SIGALRM) == 0);
    await_alarm_signal();
}

/* Ample for one run with its pauses, but a parked process can outlive it. */
static void deadline(void)
{
    struct timespec limit = time_in(CLOCK_MONOTONIC, 2000);
    first_threads();
    CHECK(!has_passed(CLOCK_MONOTONIC, limit));
}

/* Fork sets this clock back to zero. */
static void processor_time(void)
{
    struct timespec spent = time_in(CLOCK_THREAD_CPUTIME_ID, 2);
    while (!has_passed(CLOCK_THREAD_CPUTIME_ID, spent))
        continue;
    first_threads();
    CHECK(has_passed(CLOCK_THREAD_CPUTIME_ID, spent));
}

/* Identity */

static void remember(pid_t (*identity)(void))
{
    pid_t before = identity();
    first_threads();
    CHECK(identity() == before);
}

static void remembered_pid(void)
{
    remember(getpid);
}

static void remembered_tid(void)
{
    remember(gettid);
}

static void remembered_parent(void)
{
    remember(getppid);
}

static pid_t pid_from_proc(void)
{
    char text[16] = "";
    CHECK(readlink("/proc/self", text, sizeof text - 1) > 0);
    return atoi(text);
}

static void pid_read_from_proc(void)
{
    remember(pid_from_proc);
}

static void fork_handlers(void)
{
    CHECK(pthread_atfork(abort, abort, abort) == 0);
    first_threads();
}

MAIN(CASE(scratch_folder), CASE(folder_outside_tmpdir), CASE(scratch_file), CASE(half_read_file),
     CASE(half_read_folder), CASE(unflushed_stream), CASE(filled_pipe), CASE(connected_sockets),
     CASE(listening_socket), CASE(pending_event), CASE(shared_mapping), CASE(memory_wiped_on_fork),
     CASE(memory_not_forked), CASE(child_process), CASE(held_recursive_mutex),
     CASE(held_checking_mutex), CASE(held_robust_mutex), CASE(held_write_lock),
     CASE(held_file_lock), CASE(watchdog_alarm), CASE(interval_timer), CASE(posix_timer),
     CASE(pending_signal), CASE(deadline), CASE(processor_time), CASE(remembered_pid),
     CASE(remembered_tid), CASE(remembered_parent), CASE(pid_read_from_proc), CASE(fork_handlers))
