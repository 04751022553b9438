/* Threaded programs that start children, expect some to crash, and replace themselves. */
#include "correct.h"

#include <spawn.h>
#include <sys/resource.h>

static char self[] = "/proc/self/exe";

static void fork_and_wait(void)
{
    CHECK(end_of(in_child(touch)) == 0);
    work();
}

static void forks_in_threads(void)
{
    as_team(fork_and_wait);
}

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int forks;

static void before_fork(void)
{
    CHECK(pthread_mutex_lock(&lock) == 0);
    forks++;
}

static void after_fork(void)
{
    CHECK(pthread_mutex_unlock(&lock) == 0);
}

/* Runs after fork. */
static void take_lock(void)
{
    CHECK(pthread_mutex_lock(&lock) == 0 && pthread_mutex_unlock(&lock) == 0);
}

static void fork_and_take_lock(void)
{
    take_lock();
    CHECK(end_of(in_child(take_lock)) == 0);
}

static void fork_handlers(void)
{
    CHECK(pthread_atfork(before_fork, after_fork, after_fork) == 0);
    as_team(fork_and_take_lock);
    CHECK(forks == TEAM);
}

static void team(void)
{
    as_team(work);
}

static void threads_in_child(void)
{
    team();
    pid_t child = in_child(team);
    team();
    CHECK(end_of(child) == 0);
}

/* Children that are meant to crash. These run after fork. */

static void write_to_closed_page(void)
{
    *(volatile char *)map(1, PROT_NONE, MAP_PRIVATE) = 1;
}

static void raise_trap(void)
{
    raise(SIGTRAP);
}

static void exit_with_error(void)
{
    _exit(3);
}

static void expect_deaths(void)
{
    CHECK(end_of(in_child(write_to_closed_page)) == -SIGSEGV);
    CHECK(end_of(in_child(abort)) == -SIGABRT);
    CHECK(end_of(in_child(raise_trap)) == -SIGTRAP);
    CHECK(end_of(in_child(exit_with_error)) == 3);
}

static void death_tests(void)
{
    CHECK(setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}) == 0);
    beside_worker(expect_deaths);
}

/* Spawning */

/* A case of its own, which others execute: a new program starts with its parent's mask. */
static void starts_as_told(void)
{
    bool blocked = getenv("EXPECT_BLOCKED");
    team();
    CHECK(is_blocked(SIGTRAP) == blocked && is_blocked(SIGSEGV) == blocked);
}

static char *const arguments[] = {self, "starts_as_told", NULL};

static void block_for_children(void)
{
    CHECK(setenv("EXPECT_BLOCKED", "1", true) == 0);
    mask_all(SIG_BLOCK);
}

/* The child shares the parent's memory, so whatever it does to signals must stay its own. */
static void vfork_and_execute(void)
{
    // NOLINTBEGIN(clang-analyzer-*): Linux allows these calls after vfork, and runtimes make them
    pid_t child = vfork();
    if (child == 0) {
        signal(SIGTRAP, SIG_DFL);
        touch();
        mask_all(SIG_UNBLOCK);
        execv(self, arguments);
        _exit(127);
    }
    // NOLINTEND(clang-analyzer-*)
    struct sigaction action;
    work();
    CHECK(sigaction(SIGTRAP, NULL, &action) == 0 && action.sa_handler == SIG_IGN);
    CHECK(is_blocked(SIGTRAP) && end_of(child) == 0);
}

static void vfork_while_blocked(void)
{
    CHECK(signal(SIGTRAP, SIG_IGN) == SIG_DFL);
    mask_all(SIG_BLOCK);
    beside_worker(vfork_and_execute);
}

/* The search of PATH calls getenv, in a child where libc has blocked every signal. */
static void spawn_by_name(void)
{
    pid_t child;
    CHECK(posix_spawnp(&child, "exe", NULL, NULL, arguments, environ) == 0);
    work();
    CHECK(end_of(child) == 0);
    CHECK(posix_spawnp(&child, "missing", NULL, NULL, arguments, environ) == ENOENT);
}

static void spawn_while_blocked(void)
{
    CHECK(setenv("PATH", "/proc/self/missing:/proc/self", true) == 0);
    block_for_children();
    beside_worker(spawn_by_name);
}

static void use_shell(void)
{
    char line[16];
    int status = system("exit 3");
    CHECK(WIFEXITED(status) && WEXITSTATUS(status) == 3);
    FILE *output = popen("echo hello 2>&1", "re");
    CHECK(output != NULL && fgets(line, sizeof line, output) && strcmp(line, "hello\n") == 0);
    CHECK(fgetc(output) == EOF && pclose(output) == 0);
}

static void system_and_popen(void)
{
    beside_worker(use_shell);
}

/* Replacing the process */

static void execute(void)
{
    work();
    CHECK(execv("/proc/self/missing", arguments) == -1 && errno == ENOENT);
    work();
    execv(self, arguments);
    CHECK(!"exec failed");
}

static void exec_while_blocked(void)
{
    block_for_children();
    beside_worker(execute);
}

static void exec_from_thread(void)
{
    join(start(execute));
}

static void exec_with_nothing(void)
{
    team();
    closefrom(3);
    CHECK(clearenv() == 0 && chdir("/") == 0);
    execute();
}

MAIN(CASE(forks_in_threads), CASE(fork_handlers), CASE(threads_in_child), CASE(death_tests),
     CASE(starts_as_told), CASE(vfork_while_blocked), CASE(spawn_while_blocked),
     CASE(system_and_popen), CASE(exec_while_blocked), CASE(exec_from_thread),
     CASE(exec_with_nothing))
