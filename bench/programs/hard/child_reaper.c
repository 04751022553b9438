/*
 * bug: signal, one thread: the SIGCHLD handler changes errno between a failed read and its test
 * functions: reap_children poll_commands
 * object: errno
 * lines: A B
 * flags: -O2
 */
#include "../testing.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile sig_atomic_t reaped;

static void reap_children(int number)
{
    (void)number;
#ifdef FIXED
    int saved = errno;
#endif
    while (waitpid(-1, NULL, WNOHANG) > 0) /* cause: A */
        reaped++;
#ifdef FIXED
    errno = saved;
#endif
}

/* Returns how many commands of one byte have come, or -1 if the channel is broken. */
static int poll_commands(int channel)
{
    char commands[16];
    ssize_t count = read(channel, commands, sizeof commands);
    if (count < 0 && errno == EAGAIN) /* cause: B */
        return 0;
    return (int)count;
}

static void start_job(void)
{
    pid_t job = fork();
    CHECK(job >= 0);
    if (job == 0) {
        other_work(4000);
        _exit(0);
    }
}

static void wait_for_jobs(int jobs)
{
    sigset_t child, others;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    sigprocmask(SIG_BLOCK, &child, &others);
    sigdelset(&others, SIGCHLD);
    while (reaped < jobs)
        sigsuspend(&others);
}

int main(void)
{
    struct sigaction action = {.sa_handler = reap_children, .sa_flags = SA_RESTART};
    CHECK(sigaction(SIGCHLD, &action, NULL) == 0);
    int channel[2];
    CHECK(pipe2(channel, O_NONBLOCK) == 0);

    start_job();
    CHECK(write(channel[1], "s", 1) == 1);
    other_work(100);
    CHECK(poll_commands(channel[0]) == 1);
    other_work(100);
    CHECK(poll_commands(channel[0]) == 0);
    wait_for_jobs(1);
}
