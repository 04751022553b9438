/*
 * fork with the environment lock held, after MXNet, on the real libc. A fork handler calls setenv
 * in the child. If another thread was inside setenv at the fork, nobody is left to unlock.
 *
 *   fork unlocked          the bug
 *   fork lock              a fix: the writer's lock is held across the fork
 *   fork no-child-setenv   a fix: the child keeps its setting in a variable
 *   fork dummy-setenv      no fix: waits for libc's lock before the fork, but does not keep it
 *   fork fork-lock         no fix: a lock across the fork that the writer ignores
 */
#include "model.h"

#include <sys/wait.h>
#include <unistd.h>

enum mode { UNLOCKED, LOCK, NO_CHILD_SETENV, DUMMY_SETENV, FORK_LOCK };
static const char *const modes[] = {"unlocked",     "lock",      "no-child-setenv",
                                    "dummy-setenv", "fork-lock", NULL};

static pthread_mutex_t environment_lock = PTHREAD_MUTEX_INITIALIZER;
static enum mode mode;
static int engine_workers = 4;

static void lock_environment(void)
{
    pthread_mutex_lock(&environment_lock);
}

static void unlock_environment(void)
{
    pthread_mutex_unlock(&environment_lock);
}

static void *start_runtime(void *unused)
{
    if (mode == LOCK)
        lock_environment();
    setenv("RUNTIME_REGISTERED", "1", 1);
    if (mode == LOCK)
        unlock_environment();
    return unused;
}

static void wait_for_writers(void)
{
    setenv("ENGINE_FORKING", "1", 1);
}

/* Runs in the child, after fork. */
static void restart_engine(void)
{
    engine_workers = 1;
    if (mode != NO_CHILD_SETENV)
        setenv("ENGINE_WORKERS", "1", 1);
}

int main(int argc, char **argv)
{
    if (argc != 2)
        errx(EXIT_UNUSABLE, "usage: fork MODE");
    mode = choose(argv[1], modes);
    if (mode == LOCK || mode == FORK_LOCK)
        pthread_atfork(lock_environment, unlock_environment, unlock_environment);
    pthread_atfork(mode == DUMMY_SETENV ? wait_for_writers : NULL, NULL, restart_engine);

    pthread_t runtime = start_thread(start_runtime, NULL);
    pid_t child = fork();
    if (child == 0)
        _exit(engine_workers != 1);
    int status;
    if (child < 0 || waitpid(child, &status, 0) < 0)
        err(EXIT_UNUSABLE, "cannot run the child");
    pthread_join(runtime, NULL);
    return status != 0;
}
