/* Only a parent can tell us that its child died at a breakpoint, which would be our fault. */
#include "harness/runtime/runtime.h"

static void note_status(int status)
{
    if (process.arena && WIFSIGNALED(status) && WTERMSIG(status) == SIGTRAP)
        log_fact(FACT_TRAP_ASTRAY);
}

static pid_t wait_for(pid_t wanted, int *status, int options, struct rusage *used)
{
    int own_status, *into = status ? status : &own_status;
    pid_t child = REAL(wait4)(wanted, into, options, used);
    if (child > 0)
        note_status(*into);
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
        note_status(info->si_status);
    return result;
}

WRAPPER(int, system, const char *command)
{
    int status = REAL(system)(command);
    note_status(status);
    return status;
}
