/*
 * Things that test programs do and that a harness must cope with. The arguments name one or more,
 * each as `name` or `name=value`, to be done in turn.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define HABIT(name) __attribute__((noinline)) static void *name(void *value)

static void require(bool holds, const char *what)
{
    if (!holds) {
        perror(what);
        exit(1);
    }
}

static long number(const char *text)
{
    return strtol(text, NULL, 10);
}

static void in_thread(void *(*routine)(void *), void *value)
{
    pthread_t thread;
    pthread_create(&thread, NULL, routine, value);
    pthread_join(thread, NULL);
}

HABIT(nothing)
{
    return value;
}

HABIT(thread)
{
    in_thread(nothing, NULL);
    return value;
}

static long run_number;

/* Adds a byte to ./runs, whose size so counts the runs. */
HABIT(count)
{
    int file = open("runs", O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    require(write(file, ".", 1) == 1, "runs");
    run_number = lseek(file, 0, SEEK_CUR);
    close(file);
    return value;
}

/* These two let only some of the counted runs go on to the next habit. */
HABIT(only)
{
    if (run_number != number(value))
        exit(0);
    return value;
}

HABIT(every)
{
    if (run_number % number(value))
        exit(0);
    return value;
}

HABIT(crash)
{
    raise((int)number(value));
    return value;
}

HABIT(spin)
{
    for (volatile bool on = true; on;)
        continue;
    return value;
}

HABIT(nap)
{
    usleep(1000 * number(value));
    return value;
}

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

HABIT(take_lock)
{
    pthread_mutex_lock(&lock);
    return value;
}

HABIT(deadlock)
{
    take_lock(NULL);
    in_thread(take_lock, NULL);
    return value;
}

static sigset_t all_signals;

HABIT(block_signals)
{
    sigfillset(&all_signals);
    pthread_sigmask(SIG_BLOCK, &all_signals, NULL);
    return value;
}

HABIT(await_signal)
{
    sigwaitinfo(&all_signals, NULL);
    abort();
    return value;
}

HABIT(signal_thread)
{
    pthread_t waiter;
    pthread_create(&waiter, NULL, await_signal, NULL);
    return value;
}

/* The rest is done in a child, whose failure becomes an exit status. */
HABIT(child)
{
    int status;
    if (fork() == 0)
        return value;
    wait(&status);
    exit(status != 0);
}

/* Leaves its parent a child that the parent did not ask for. */
HABIT(sibling)
{
    if (syscall(SYS_clone, CLONE_PARENT | SIGCHLD, 0, 0, 0, 0) == 0)
        _exit(0);
    return value;
}

HABIT(recurse)
{
    volatile char frame[256] = {1};
    return frame[0] && recurse((void *)frame) ? value : NULL;
}

HABIT(overflow)
{
    in_thread(recurse, NULL);
    return value;
}

HABIT(read_freed)
{
    volatile long *volatile block = malloc(64);
    block[4] = 7;
    free((void *)block);
    require(block[4] == 7, "freed memory changed"); /* NOLINT(clang-analyzer-unix.Malloc) */
    return value;
}

HABIT(plugin)
{
    int (*race)(const char *) = (int (*)(const char *))dlsym(dlopen(value, RTLD_NOW), "race");
    race("crash");
    return value;
}

static int listener;

/* Binds a port on the loopback address. Port 0 asks for a free one, and prints it. */
HABIT(port)
{
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons(number(value)),
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t length = sizeof address;
    listener = socket(AF_INET, SOCK_STREAM, 0);
    require(bind(listener, (struct sockaddr *)&address, length) == 0, "bind");
    getsockname(listener, (struct sockaddr *)&address, &length);
    if (!number(value))
        printf("%d\n", ntohs(address.sin_port));
    return value;
}

/* Makes a folder, and removes it only if the run ends well. */
static const char *own_folder;

static void remove_own_folder(void)
{
    rmdir(own_folder);
}

HABIT(work_folder)
{
    own_folder = value;
    require(mkdir(own_folder, 0700) == 0, "mkdir");
    atexit(remove_own_folder);
    return value;
}

/* Writes a line to a file, reads it back and removes the file, which no other copy may touch. */
HABIT(own_log)
{
    FILE *log = fopen(value, "a+");
    require(log && fputs("line\n", log) >= 0 && fflush(log) == 0, "log");
    thread(NULL);
    nap("2");
    require(ftell(log) == 5 && remove(value) == 0, "the log is not ours alone");
    fclose(log);
    return value;
}

HABIT(pass_barrier)
{
    pthread_barrier_wait(value);
    return NULL;
}

/* So many threads are alive at once. */
HABIT(crowd)
{
    static pthread_t threads[1024];
    pthread_barrier_t barrier;
    long count = number(value);
    pthread_barrier_init(&barrier, NULL, count);
    for (long i = 0; i < count; i++)
        require(pthread_create(&threads[i], NULL, pass_barrier, &barrier) == 0, "pthread_create");
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    return value;
}

/* Draws a seed before its first thread, and adds it to the file named by the value only after. */
HABIT(seed)
{
    unsigned long seed = 0;
    struct timespec now;
    if (!strcmp(value, "clock"))
        seed = clock_gettime(CLOCK_MONOTONIC, &now) == 0 ? now.tv_nsec : 0;
    else
        require(getrandom(&seed, sizeof seed, 0) == sizeof seed, "getrandom");
    thread(NULL);
    FILE *seeds = fopen(value, "a");
    require(seeds && fprintf(seeds, "%lu\n", seed) > 0 && fclose(seeds) == 0, "seeds");
    return value;
}

/* A child crashes on purpose, and the rest goes on. */
HABIT(death_test)
{
    if (fork() == 0)
        abort();
    wait(NULL);
    return value;
}

static int rest_a_while(void *unused)
{
    (void)unused;
    return (int)syscall(SYS_nanosleep, &(struct timespec){.tv_sec = 100}, NULL);
}

/* Starts a thread behind the C library's back, as Go does. */
HABIT(raw_thread)
{
    static char stack[1 << 16] __attribute__((aligned(16)));
    require(clone(rest_a_while, stack + sizeof stack, CLONE_VM | CLONE_SIGHAND | CLONE_THREAD,
                  NULL) > 0,
            "clone");
    return value;
}

HABIT(lock_file)
{
    require(flock(open(value, O_RDONLY | O_CLOEXEC), LOCK_EX | LOCK_NB) == 0, "flock");
    return value;
}

HABIT(named_semaphore)
{
    require(sem_open(value, O_CREAT | O_EXCL, 0600, 0) != SEM_FAILED, "sem_open");
    nap("10");
    sem_unlink(value);
    return value;
}

/* An event loop whose events could only come from itself. */
HABIT(idle_loop)
{
    struct epoll_event event = {.events = EPOLLIN};
    int poller = epoll_create1(0), ends[2];
    require(pipe(ends) == 0, "pipe");
    epoll_ctl(poller, EPOLL_CTL_ADD, ends[0], &event);
    epoll_ctl(poller, EPOLL_CTL_ADD, eventfd(0, 0), &event);
    epoll_wait(poller, &event, 1, -1);
    return value;
}

HABIT(fill_memory)
{
    size_t bytes = (size_t)number(value) << 10;
    require(mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE,
                 -1, 0) != MAP_FAILED,
            "mmap");
    return value;
}

/* A forked copy takes itself for a helper process, which has no tests to run. */
HABIT(only_in_first_process)
{
    long pid = syscall(SYS_getpid);
    thread(NULL);
    if (pid != syscall(SYS_getpid))
        exit(0);
    puts("running the tests");
    return value;
}

static pthread_cond_t turned = PTHREAD_COND_INITIALIZER;
static int turn;

HABIT(take_turns)
{
    pthread_mutex_lock(&lock);
    for (int round = 0; round < 50; round++, turn++) {
        while (turn % 2 != (value != NULL))
            pthread_cond_wait(&turned, &lock);
        pthread_cond_signal(&turned);
    }
    pthread_mutex_unlock(&lock);
    return value;
}

/* Correct, but at most moments all threads but one wait without a time limit. */
HABIT(rally)
{
    pthread_t other;
    pthread_create(&other, NULL, take_turns, &turn);
    take_turns(NULL);
    pthread_join(other, NULL);
    return value;
}

/* Stray writes over the memory that it shares with jostle: small numbers, and any at all. */
HABIT(scribble)
{
    const char *path = getenv("JOSTLE_ARENA");
    int file = path ? open(path, O_RDWR | O_CLOEXEC) : -1;
    struct stat status;
    require(fstat(file, &status) == 0, "arena");
    unsigned *words = mmap(NULL, status.st_size, PROT_WRITE, MAP_SHARED, file, 0);
    size_t count = (size_t)status.st_size / sizeof *words;
    srandom(run_number);
    for (size_t i = 0; i < count; i += i < 4096 ? 1 + random() % 4 : 1 + random() % 2048)
        words[i] = (unsigned)random() * 2 >> random() % 32;
    /* Wherever the log has entries, they are the likeliest to be believed. */
    for (size_t i = 0; i < count; i += 64)
        for (size_t at = i; words[i] && words[i + 2] && at < i + 256 && at < count; at += 7)
            words[at] = random() % 4 ? words[at] : (unsigned)random() * 2 >> random() % 32;
    return value;
}

#define ENTRY(name)                                                                                \
    {                                                                                              \
#name, name                                                                                \
    }

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void *(*run)(void *);
    } habits[] = {ENTRY(thread),
                  ENTRY(count),
                  ENTRY(only),
                  ENTRY(every),
                  ENTRY(crash),
                  ENTRY(spin),
                  ENTRY(nap),
                  ENTRY(deadlock),
                  ENTRY(child),
                  ENTRY(overflow),
                  ENTRY(read_freed),
                  ENTRY(plugin),
                  ENTRY(port),
                  ENTRY(work_folder),
                  ENTRY(own_log),
                  ENTRY(crowd),
                  ENTRY(seed),
                  ENTRY(death_test),
                  ENTRY(raw_thread),
                  ENTRY(lock_file),
                  ENTRY(fill_memory),
                  ENTRY(rally),
                  ENTRY(sibling),
                  ENTRY(block_signals),
                  ENTRY(signal_thread),
                  ENTRY(named_semaphore),
                  ENTRY(idle_loop),
                  ENTRY(scribble),
                  ENTRY(only_in_first_process)};
    for (int i = 1; i < argc; i++) {
        char *value = argv[i], *name = strsep(&value, "=");
        size_t known = 0;
        while (strcmp(name, habits[known].name) != 0)
            require(++known < sizeof habits / sizeof *habits, name);
        habits[known].run(value);
    }
    return 0;
}
