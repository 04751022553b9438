/* A new program must start with the mask that its parent believes in. May run after vfork. */
#include "harness/runtime/runtime.h"

/* The driver pairs each start with an arrival, and so learns of programs that are out of reach. */
static void log_process(enum event_kind kind, pid_t pid, bool by_parent)
{
    if (process.arena)
        log_event(kind, (struct event){.site = pid, .flag = by_parent});
}

static int unblock(uint64_t blocked, int result)
{
    if (blocked)
        system_mask(SIG_UNBLOCK, blocked);
    return result;
}

#define EXECUTES(name, call, ...)                                                                  \
    WRAPPER(int, name, __VA_ARGS__)                                                                \
    {                                                                                              \
        log_process(EVENT_EXEC, system_pid(), false);                                              \
        uint64_t blocked = masks_make_real();                                                      \
        int result = unblock(blocked, (call));                                                     \
        log_process(EVENT_ARRIVAL, system_pid(), false);                                           \
        return result;                                                                             \
    }

typedef char *const *words;

EXECUTES(execve, REAL(execve)(path, argv, envp), const char *path, words argv, words envp)
EXECUTES(execvpe, REAL(execvpe)(file, argv, envp), const char *file, words argv, words envp)
EXECUTES(fexecve, REAL(fexecve)(file, argv, envp), int file, words argv, words envp)
EXECUTES(execv, REAL(execv)(path, argv), const char *path, words argv)
EXECUTES(execvp, REAL(execvp)(file, argv), const char *file, words argv)

#define SPAWNS(name, preparation)                                                                  \
    WRAPPER(int, name, pid_t *child, const char *path, const posix_spawn_file_actions_t *actions,  \
            const posix_spawnattr_t *attributes, words argv, words envp)                           \
    {                                                                                              \
        pid_t own, *pid = child ? child : &own;                                                    \
        preparation;                                                                               \
        uint64_t blocked = masks_make_real();                                                      \
        int result = unblock(blocked, REAL(name)(pid, path, actions, attributes, argv, envp));     \
        if (result == 0)                                                                           \
            log_process(EVENT_EXEC, *pid, true);                                                   \
        return result;                                                                             \
    }

SPAWNS(posix_spawn, (void)0)
SPAWNS(posix_spawnp, breakpoints_spare_libc()) /* its child calls getenv with signals blocked */

#define EXECUTES_LIST(name, has_environment, forward)                                              \
    WRAPPER(int, name, const char *path, char *first, ...)                                         \
    {                                                                                              \
        va_list list;                                                                              \
        size_t count = 1;                                                                          \
        va_start(list, first);                                                                     \
        for (char *word = first; word; word = va_arg(list, char *))                                \
            count++;                                                                               \
        va_end(list);                                                                              \
        char *argv[count];                                                                         \
        va_start(list, first);                                                                     \
        for (size_t i = 0; i < count; i++)                                                         \
            argv[i] = i ? va_arg(list, char *) : first;                                            \
        char *const *envp = (has_environment) ? va_arg(list, char *const *) : environ;             \
        va_end(list);                                                                              \
        return wrap_##forward(path, argv, envp);                                                   \
    }

EXECUTES_LIST(execl, false, execve)
EXECUTES_LIST(execle, true, execve)
EXECUTES_LIST(execlp, false, execvpe)
