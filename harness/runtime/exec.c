/* A new program must start with the mask that its parent believes in. May run after vfork. */
#include "harness/runtime/runtime.h"

#include <stdarg.h>

#define EXECUTES(name, arguments, ...)                                                             \
    WRAPPER(int, name, __VA_ARGS__)                                                                \
    {                                                                                              \
        bool blocked = masks_make_real();                                                          \
        int result = REAL(name) arguments;                                                         \
        if (blocked)                                                                               \
            system_mask(SIG_UNBLOCK, SIGNAL_BIT(SIGTRAP));                                         \
        return result;                                                                             \
    }

EXECUTES(execve, (path, argv, envp), const char *path, char *const *argv, char *const *envp)
EXECUTES(execvpe, (file, argv, envp), const char *file, char *const *argv, char *const *envp)
EXECUTES(fexecve, (file, argv, envp), int file, char *const *argv, char *const *envp)
EXECUTES(execv, (path, argv), const char *path, char *const *argv)
EXECUTES(execvp, (file, argv), const char *file, char *const *argv)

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

static int spawn(__typeof__(posix_spawn) *forward, pid_t *child, const char *path,
                 const posix_spawn_file_actions_t *actions, const posix_spawnattr_t *attributes,
                 char *const *argv, char *const *envp)
{
    bool blocked = masks_make_real();
    int result = forward(child, path, actions, attributes, argv, envp);
    if (blocked)
        system_mask(SIG_UNBLOCK, SIGNAL_BIT(SIGTRAP));
    return result;
}

WRAPPER(int, posix_spawn, pid_t *child, const char *path, const posix_spawn_file_actions_t *actions,
        const posix_spawnattr_t *attributes, char *const *argv, char *const *envp)
{
    return spawn(REAL(posix_spawn), child, path, actions, attributes, argv, envp);
}

WRAPPER(int, posix_spawnp, pid_t *child, const char *file,
        const posix_spawn_file_actions_t *actions, const posix_spawnattr_t *attributes,
        char *const *argv, char *const *envp)
{
    breakpoints_spare_libc(); /* its child calls getenv with every signal blocked */
    return spawn(REAL(posix_spawnp), child, file, actions, attributes, argv, envp);
}
