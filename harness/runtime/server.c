/* The fork server, and the checks that say whether forking at the first thread is safe. */
#include "harness/runtime/runtime.h"

#include <dirent.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

/* Calls `matches` on each line of a /proc file until it says yes. An unreadable file matches. */
static bool any_line(const char *path, bool (*matches)(const char *line))
{
    static char chunk[4096], line[128];
    long file = SYSTEM(openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC), got;
    bool found = file < 0;
    size_t length = 0;
    while (!found && (got = SYSTEM(read, file, chunk, sizeof chunk)) > 0)
        for (long i = 0; i < got && !found; i++) {
            if (chunk[i] == '\n') {
                line[length] = '\0';
                length = 0;
                found = matches(line);
            } else if (length < sizeof line - 1) {
                line[length++] = chunk[i];
            }
        }
    SYSTEM(close, file);
    return found;
}

static bool is_shared_writable_mapping(const char *line)
{
    uintptr_t start = 0;
    for (; *line && *line != '-'; line++)
        start = start * 16 + (uintptr_t)(*line <= '9' ? *line - '0' : *line - 'a' + 10);
    while (*line && *line != ' ')
        line++;
    return start != (uintptr_t)process.arena && line[0] && line[2] == 'w' && line[4] == 's';
}

static bool tells_of_other_threads(const char *line)
{
    const char *count = after_prefix(line, "Threads:\t");
    return count && (count[0] != '1' || count[1]);
}

static bool is_any_line(const char *line)
{
    return *line;
}

static bool has_own_descriptors(void)
{
    static char entries[1024] __attribute__((aligned(8)));
    long folder = SYSTEM(openat, AT_FDCWD, "/proc/self/fd", O_RDONLY | O_CLOEXEC);
    long bytes = SYSTEM(getdents64, folder, entries, sizeof entries), count = 0;
    SYSTEM(close, folder);
    for (long at = 0; at < bytes; at += ((struct dirent64 *)(entries + at))->d_reclen)
        count++;
    /* ".", "..", the three standard ones and the folder itself, which must be the next. */
    if (count != 6 || folder != 3)
        return true;
    struct stat output = {0}, errors = {0};
    SYSTEM(fstat, STDOUT_FILENO, &output);
    SYSTEM(fstat, STDERR_FILENO, &errors);
    return !S_ISFIFO(output.st_mode) || output.st_ino != errors.st_ino;
}

static bool has_had_children(void)
{
    siginfo_t child;
    struct rusage used = {0};
    SYSTEM(getrusage, RUSAGE_CHILDREN, &used);
    return used.ru_maxrss ||
           SYSTEM(waitid, P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0;
}

static bool expects_signals(void)
{
    uint64_t pending = 0;
    SYSTEM(rt_sigpending, &pending, sizeof pending);
    for (int which = ITIMER_REAL; which <= ITIMER_PROF; which++) {
        struct itimerval timer = {0};
        SYSTEM(getitimer, which, &timer);
        pending |= (uint64_t)(timer.it_value.tv_sec | timer.it_value.tv_usec);
    }
    return pending || any_line("/proc/self/timers", is_any_line);
}

/* The loader's lock is tied to the id of the thread that is running a library's constructor. */
static bool is_inside_loader(void)
{
    static uint64_t frames[STACK_DEPTH];
    stack_capture(frames, STACK_DEPTH, NULL);
    for (uint64_t i = 1; i <= frames[0]; i++)
        if (modules_is_loader(frames[i]))
            return true;
    return false;
}

static bool late_fork_is_safe(void)
{
    return !process.tainted && !process.owned_locks && !has_had_children() &&
           !has_own_descriptors() && !expects_signals() && !is_inside_loader() &&
           !any_line("/proc/self/status", tells_of_other_threads) &&
           !any_line("/proc/self/maps", is_shared_writable_mapping);
}

static bool tell_guardian(int guardian, int value)
{
    siginfo_t info = {.si_signo = SERVER_SIGNAL, .si_code = SI_QUEUE};
    info.si_pid = process.pid;
    info.si_value.sival_int = value;
    return SYSTEM(rt_sigqueueinfo, guardian, SERVER_SIGNAL, &info) == 0;
}

static void await_guardian(int guardian)
{
    uint64_t wanted = SIGNAL_BIT(SERVER_SIGNAL);
    siginfo_t info = {0};
    while (SYSTEM(rt_sigtimedwait, &wanted, &info, NULL, sizeof wanted) < 0 ||
           info.si_pid != guardian)
        continue;
}

void server_run(enum launch launch)
{
    OWN_WORK;
    long input_offset = SYSTEM(lseek, STDIN_FILENO, 0, SEEK_CUR);
    if (input_offset < 0 || (launch == LAUNCH_LATE_FORK && !late_fork_is_safe()))
        return;
#if BUILT_FOR_OLD_GLIBC
    if (!old_glibc_prepare_fork())
        return;
#endif
    if (process.arena->orders.flags & ORDER_PATCHING)
        modules_watch();
    int guardian = process.arena->orders.guardian;
    uint64_t program_mask = system_mask(SIG_SETMASK, ALL_SIGNALS);
    /* The kernel's own layout; an ignored SIGCHLD would leave us no status to wait for. */
    uint64_t default_action[4] = {0}, program_action[4] = {0};
    SYSTEM(rt_sigaction, SIGCHLD, default_action, program_action, sizeof program_mask);
    SYSTEM(prctl, PR_SET_PDEATHSIG, SIGKILL);
    static cpu_set_t program_cpus; /* the guardian may pin the server */
    long cpu_bytes = SYSTEM(sched_getaffinity, 0, sizeof program_cpus, &program_cpus);

    /* If the guardian cannot be reached, as after a change of user, this is a fresh trial. */
    for (bool serving = tell_guardian(guardian, SERVER_READY); serving;) {
        int status;
        await_guardian(guardian);
        SYSTEM(lseek, STDIN_FILENO, input_offset, SEEK_SET); /* all trials share the offset */
        pid_t trial = _Fork(); /* which runs none of the program's fork handlers */
        if (trial == 0)
            break;
        if (trial < 0 || SYSTEM(wait4, trial, &status, 0, NULL) != trial)
            status = SERVER_CANNOT_FORK;
        if (!tell_guardian(guardian, status))
            SYSTEM(kill, process.pid, SIGKILL);
    }
    process.arena->state.top_pid = system_pid();
    if (cpu_bytes > 0)
        SYSTEM(sched_setaffinity, 0, cpu_bytes, &program_cpus);
    if (program_action[0] | program_action[1])
        SYSTEM(rt_sigaction, SIGCHLD, program_action, NULL, sizeof program_mask);
    system_mask(SIG_SETMASK, program_mask);
}
