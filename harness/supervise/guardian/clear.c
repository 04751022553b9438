/* Killing what a trial leaves. */
#include "harness/supervise/guardian/trial.h"

#include "harness/common/memory.h"

#include <errno.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SERVER_PATIENCE_MS = 1000, REAPING_ROUNDS = 200 };

static void reap_quietly(void)
{
    for (pid_t pid; (pid = waitpid(-1, NULL, WNOHANG)) > 0;)
        if (pid == server.pid)
            server.pid = 0;
}

void clear_server(void)
{
    if (server.pid) {
        kill(server.pid, SIGKILL);
        waitpid(server.pid, NULL, 0);
    }
    server.pid = 0;
    server.busy = false;
}

void clear_tree(void)
{
    if (!server.busy && !tree_has_children_besides(server.pid))
        return;
    for (long round = 0;; round++) {
        struct task *tasks = tree_list(server.pid);
        if (!tasks)
            break;
        bool refused = false, dying = false;
        EACH (task, tasks) {
            if (task != tasks && task[-1].pid == task->pid)
                continue;
            if (kill(task->pid, SIGKILL) == 0)
                dying = dying || task_state(*task) != 'Z';
            else
                refused |= errno == EPERM;
        }
        arrfree(tasks);
        if (refused && !dying && round) /* one that became another user, as through sudo */
            break;
        if (round)
            usleep(100);
        if (round == REAPING_ROUNDS) /* a server reaps only its trials, but may be given others */
            clear_server();
        reap_quietly();
    }
}

void clear_up(void)
{
    /* A server in the middle of a trial may have yet to fork, so kill until it has answered. */
    sigset_t answer;
    sigemptyset(&answer);
    sigaddset(&answer, SERVER_SIGNAL);
    for (int tries = 0; server.busy && server.pid && tries < SERVER_PATIENCE_MS; tries++) {
        clear_tree();
        siginfo_t sender;
        if (sigtimedwait(&answer, &sender, &(struct timespec){.tv_nsec = 1000000}) > 0)
            server.busy = sender.si_pid != server.pid;
    }
    if (server.busy)
        clear_server();
    clear_tree();
    launch_reset_scratch();
}
