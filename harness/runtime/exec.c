/*
 * A new program must start with the mask that its parent believes in, and with the runtime if it
 * can load it. May run after vfork.
 */
#include "harness/runtime/runtime.h"

typedef char *const *words;

enum route { BY_PATH, BY_SEARCH, BY_DESCRIPTOR, BY_FOLDER };

struct request {
    enum route route;
    int file; /* the program, or the folder that `path` starts from */
    const char *path;
    words argv;
    int flags;
    pid_t *child; /* these three are for a spawn */
    const posix_spawn_file_actions_t *actions;
    const posix_spawnattr_t *attributes;
    bool should_arrive;
};

/* The driver pairs each start with an arrival, and so learns of programs that are out of reach. */
static void log_process(enum event_kind kind, pid_t pid, const struct request *call)
{
    if (process.arena)
        log_event(kind, (struct event){.exec = {pid, call->child != NULL, call->should_arrive}});
}

static int forward(words envp, void *argument)
{
    struct request *call = argument;
    call->should_arrive = call->should_arrive && environment_leads_here(envp);
    if (call->child)
        return (call->route == BY_SEARCH ? REAL(posix_spawnp) : REAL(posix_spawn))(
            call->child, call->path, call->actions, call->attributes, call->argv, envp);
    log_process(EVENT_EXEC, system_pid(), call);
    switch (call->route) {
    case BY_PATH:
        return REAL(execve)(call->path, call->argv, envp);
    case BY_SEARCH:
        return REAL(execvpe)(call->path, call->argv, envp);
    case BY_DESCRIPTOR:
        return REAL(fexecve)(call->file, call->argv, envp);
    default:
        return REAL(execveat)(call->file, call->path, call->argv, envp, call->flags);
    }
}

/* The descriptor itself may not be open for reading. */
static enum preloading preloading_of_descriptor(int file)
{
    static const char folder[] = "/proc/self/fd/";
    char buffer[32] = "";
    char *path = digits_before(buffer + sizeof buffer - 1, (uint32_t)file) - strlen(folder);
    return preloading_at(AT_FDCWD, memcpy(path, folder, strlen(folder)));
}

static enum preloading preloading_of(const struct request *call)
{
    if (call->route == BY_DESCRIPTOR || (call->flags & AT_EMPTY_PATH && call->path && !*call->path))
        return preloading_of_descriptor(call->file);
    if (call->route == BY_SEARCH)
        return preloading_on_path(call->path, first_after_prefix(environ, "PATH="));
    return preloading_at(call->route == BY_FOLDER ? call->file : AT_FDCWD, call->path);
}

static int start(struct request *call, words envp)
{
    uint64_t blocked = masks_make_real();
    bool passes_on = process.arena && !process.confined;
    enum preloading preloading = passes_on ? preloading_of(call) : PRELOAD_IGNORED;
    call->should_arrive = preloading == PRELOAD_WORKS;
    int result =
        passes_on ? environment_pass_on(envp, preloading, forward, call) : forward(envp, call);
    if (blocked)
        system_mask(SIG_UNBLOCK, blocked);
    return result;
}

static int execute(struct request call, words envp)
{
    if (process.arena && runtime_in_borrowed_memory())
        threads_note_spawn(system_pid());
    int result = start(&call, envp);
    log_process(EVENT_ARRIVAL, system_pid(), &call);
    return result;
}

WRAPPER(int, execve, const char *path, words argv, words envp)
{
    return execute((struct request){BY_PATH, .path = path, .argv = argv}, envp);
}

WRAPPER(int, execvpe, const char *name, words argv, words envp)
{
    return execute((struct request){BY_SEARCH, .path = name, .argv = argv}, envp);
}

WRAPPER(int, fexecve, int file, words argv, words envp)
{
    return execute((struct request){BY_DESCRIPTOR, file, .argv = argv}, envp);
}

WRAPPER(int, execveat, int folder, const char *path, words argv, words envp, int flags)
{
    return execute((struct request){BY_FOLDER, folder, path, argv, .flags = flags}, envp);
}

WRAPPER(int, execv, const char *path, words argv)
{
    return wrap_execve(path, argv, environ);
}

WRAPPER(int, execvp, const char *name, words argv)
{
    return wrap_execvpe(name, argv, environ);
}

static int spawn(struct request call, words envp)
{
    pid_t own = 0;
    call.child = call.child ?: &own;
    if (call.route == BY_SEARCH) /* the child calls getenv with signals blocked */
        probes_spare_libc();
    struct thread_record *record = threads_note_spawn(0);
    int result = start(&call, envp);
    threads_end_spawn(record, result == 0 ? *call.child : 0);
    if (result == 0)
        log_process(EVENT_EXEC, *call.child, &call);
    return result;
}

#define SPAWNS(name, route)                                                                        \
    WRAPPER(int, name, pid_t *child, const char *path, const posix_spawn_file_actions_t *actions,  \
            const posix_spawnattr_t *attributes, words argv, words envp)                           \
    {                                                                                              \
        return spawn((struct request){route, 0, path, argv, 0, child, actions, attributes, false}, \
                     envp);                                                                        \
    }

SPAWNS(posix_spawn, BY_PATH)
SPAWNS(posix_spawnp, BY_SEARCH)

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
