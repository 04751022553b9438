/* A new program must start with the mask that its parent believes in. May run after vfork. */
#include "harness/runtime/runtime.h"

static uint64_t before_start(char *const *envp)
{
    const char *arena = first_after_prefix(envp, ARENA_VARIABLE "=");
    if (process.arena && !process.confined &&
        (!arena || !first_after_prefix(envp, "LD_PRELOAD=") ||
         SYSTEM(faccessat, AT_FDCWD, arena, R_OK | W_OK) != 0))
        log_fact(FACT_OUT_OF_REACH);
    return masks_make_real();
}

#define STARTS(name, environment, call, ...)                                                       \
    WRAPPER(int, name, __VA_ARGS__)                                                                \
    {                                                                                              \
        uint64_t blocked = before_start(environment);                                              \
        int result = (call);                                                                       \
        if (blocked)                                                                               \
            system_mask(SIG_UNBLOCK, blocked);                                                     \
        return result;                                                                             \
    }

typedef char *const *words;

STARTS(execve, envp, REAL(execve)(path, argv, envp), const char *path, words argv, words envp)
STARTS(execvpe, envp, REAL(execvpe)(file, argv, envp), const char *file, words argv, words envp)
STARTS(fexecve, envp, REAL(fexecve)(file, argv, envp), int file, words argv, words envp)
STARTS(execv, environ, REAL(execv)(path, argv), const char *path, words argv)
STARTS(execvp, environ, REAL(execvp)(file, argv), const char *file, words argv)

#define SPAWNS(name, preparation)                                                                  \
    STARTS(name, envp, ((preparation), REAL(name)(child, path, actions, attributes, argv, envp)),  \
           pid_t *child, const char *path, const posix_spawn_file_actions_t *actions,              \
           const posix_spawnattr_t *attributes, words argv, words envp)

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
