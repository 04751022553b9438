/*
 * Deaths that are not the program's fault: at one of our traps, or by a SIGKILL from outside.
 * Only the parent hears of them, and only the sender knows that a signal came from within.
 */
#include "harness/runtime/runtime.h"

void deaths_note_status(pid_t child, int status)
{
    int number = process.arena && WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    if (number == SIGTRAP)
        log_fact(FACT_TRAP_ASTRAY);
    bool has_ended = WIFEXITED(status) || WIFSIGNALED(status);
    self.programs_running -= has_ended && self.programs_running;
    if (child && has_ended)
        threads_note_reaped(child);
    if (child && has_ended && process.arena)
        log_event(EVENT_REAPED, (struct event){.reaped = {child, number}});
}

static pid_t wait_for(pid_t wanted, int *status, int options, struct rusage *used)
{
    int own_status, *into = status ? status : &own_status;
    pid_t child = REAL(wait4)(wanted, into, options, used);
    if (child > 0)
        deaths_note_status(child, *into);
    return child;
}

WRAPPER(pid_t, wait4, pid_t wanted, int *status, int options, struct rusage *used)
{
    return wait_for(wanted, status, options, used);
}

WRAPPER(pid_t, wait3, int *status, int options, struct rusage *used)
{
    return wait_for(-1, status, options, used);
}

WRAPPER(pid_t, waitpid, pid_t wanted, int *status, int options)
{
    return wait_for(wanted, status, options, NULL);
}

WRAPPER(pid_t, wait, int *status)
{
    return wait_for(-1, status, 0, NULL);
}

WRAPPER(int, waitid, idtype_t kind, id_t wanted, siginfo_t *info, int options)
{
    int result = REAL(waitid)(kind, wanted, info, options);
    if (result == 0 && info && (info->si_code == CLD_KILLED || info->si_code == CLD_DUMPED))
        deaths_note_status(info->si_pid, info->si_status);
    else if (result == 0 && info && info->si_code == CLD_EXITED)
        deaths_note_status(info->si_pid, 0);
    return result;
}

void deaths_note_sending(int number, pid_t pid, bool to_another_thread)
{
    if (!process.arena)
        return;
    /* The kernel drops a SIGTRAP sent to a thread that is just hitting one of our traps. */
    if (number == SIGTRAP && to_another_thread)
        log_fact(FACT_TRAP_ASTRAY);
    if (number == SIGKILL)
        log_event(EVENT_KILL, (struct event){.kill = {pid, pid == process.pid}});
}

#define SENDS(name, arguments, pid, to_another_thread, ...)                                        \
    WRAPPER(int, name, __VA_ARGS__)                                                                \
    {                                                                                              \
        deaths_note_sending(number, pid, to_another_thread);                                       \
        return REAL(name) arguments;                                                               \
    }

SENDS(kill, (pid, number), pid, false, pid_t pid, int number)
SENDS(killpg, (group, number), 0, false, pid_t group, int number)
SENDS(raise, (number), process.pid, false, int number)
SENDS(tgkill, (pid, tid, number), pid, tid != system_tid(), pid_t pid, pid_t tid, int number)
SENDS(pthread_kill, (thread, number), process.pid, thread != pthread_self(), pthread_t thread,
      int number)
SENDS(pthread_sigqueue, (thread, number, value), process.pid, thread != pthread_self(),
      pthread_t thread, int number, union sigval value)
