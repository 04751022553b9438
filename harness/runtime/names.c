/*
 * Wrappers that log the names that a program writes, removes, locks, binds or connects to. A name
 * that two trials use is fixed, and copies would collide on it. What a failed trial created may be
 * in the way of the next. Safe in signal handlers.
 */
#include "harness/runtime/files.h"

#include <errno.h>
#include <limits.h>
#include <netinet/in.h>
#include <sys/un.h>

enum { RECENT_NAMES = 64 };

static void log_name(uint64_t hash, const char *folder, const char *new_file)
{
    static _Atomic uint64_t recent[RECENT_NAMES];
    while (process.arena->orders.flags & ORDER_NO_NAMES) {
        log_fact(FACT_WANTS_NAME);
        SYSTEM(nanosleep, &(struct timespec){.tv_sec = 1}, 0);
    }
    if (atomic_exchange(&recent[hash % RECENT_NAMES], hash) == hash && !new_file)
        return;
    if (process.arena->state.names++ >= ARENA_NAMES)
        log_fact(FACT_LOG_FULL);
    else
        log_event(EVENT_NAME, (struct event){.name = {hash, new_file != NULL},
                                             .blob = new_file ? log_text(folder, new_file) : 0});
}

/* For a name that is no file. */
static void note_key(const void *bytes, size_t length)
{
    if (process.arena)
        log_name(hash_bytes(bytes, length), NULL, NULL);
}

/* Whether other trials cannot see what lies there, or cannot be hurt by it. */
static bool is_private(const char *path)
{
    const char *inside =
        *process.arena->scratch ? after_prefix(path, process.arena->scratch) : NULL;
    return (inside && (!*inside || *inside == '/')) || after_prefix(path, "/proc/");
}

/* `folder` is empty, or ends so that `path` can follow. */
static void note_file(const char *folder, const char *path, bool is_new)
{
    process.tainted = true;
    if (!is_private(*folder ? folder : path))
        log_name(hash_mix(hash_bytes(folder, strlen(folder)), hash_bytes(path, strlen(path))),
                 folder, is_new ? path : NULL);
}

/* Before the call, since the trial may be killed the moment that the file exists. */
static void note_change(int at, const char *path, bool may_create)
{
    if (!process.arena || !path || files_is_special(path))
        return;
    char folder[ARENA_PATH_BYTES];
    size_t length = *path == '/' ? 0 : files_read_path(at, folder);
    memcpy(folder + length, length ? "/" : "\0", 2);
    struct stat status;
    note_file(folder, path,
              may_create && SYSTEM(newfstatat, at, path, &status, AT_SYMLINK_NOFOLLOW) == -ENOENT);
}

static void note_path(int at, const char *path)
{
    note_change(at, path, true);
}

static void note_opening(int at, const char *path, int flags)
{
    if ((flags & O_TMPFILE) == O_TMPFILE)
        process.tainted = true;
    else if (flags & (O_CREAT | O_ACCMODE))
        note_path(at, path);
    effects_note_reading(path);
}

static enum call call_of_opening(int flags)
{
    return flags & (O_CREAT | O_TRUNC) ? CALL_FILE_WRITE : CALL_FILE_READ;
}

#define OPENS(name, at, arguments, ...)                                                            \
    WRAPPER(int, name, __VA_ARGS__, ...)                                                           \
    {                                                                                              \
        long more[1];                                                                              \
        TAKE_ARGUMENTS(more, flags);                                                               \
        note_opening(at, path, flags);                                                             \
        RETURN_FILE_CALL(call_of_opening(flags), -1, path, REAL(name) arguments);                  \
    }

#define OPENS_STREAM(name, arguments, ...)                                                         \
    WRAPPER(FILE *, name, __VA_ARGS__)                                                             \
    {                                                                                              \
        bool writes = mode[0] != 'r' || mode[1] == '+' || (mode[1] && mode[2] == '+');             \
        note_opening(AT_FDCWD, path, writes ? O_RDWR : O_RDONLY);                                  \
        RETURN_FILE_CALL(mode[0] != 'r' ? CALL_FILE_WRITE : CALL_FILE_READ, -1, path,              \
                         REAL(name) arguments);                                                    \
    }

#define CHANGES(may_create, name, at, arguments, ...)                                              \
    WRAPPER(int, name, __VA_ARGS__)                                                                \
    {                                                                                              \
        note_change(at, path, may_create);                                                         \
        RETURN_FILE_CALL(CALL_FILE_WRITE, -1, path, REAL(name) arguments);                         \
    }
#define MAKES(...) CHANGES(true, __VA_ARGS__)
#define REMOVES(...) CHANGES(false, __VA_ARGS__)

/* Each of these has a twin for large files. */
#define FILE_FUNCTIONS(twin)                                                                       \
    OPENS(open##twin, AT_FDCWD, (path, flags, more[0]), const char *path, int flags)               \
    OPENS(openat##twin, at, (at, path, flags, more[0]), int at, const char *path, int flags)       \
    OPENS_STREAM(fopen##twin, (path, mode), const char *path, const char *mode)                    \
    OPENS_STREAM(freopen##twin, (path, mode, old), const char *path, const char *mode, FILE *old)  \
    MAKES(creat##twin, AT_FDCWD, (path, mode), const char *path, mode_t mode)                      \
    WRAPPER(int, __open##twin##_2, const char *path, int flags) /* as _FORTIFY_SOURCE calls it */  \
    {                                                                                              \
        note_opening(AT_FDCWD, path, flags);                                                       \
        RETURN_FILE_CALL(call_of_opening(flags), -1, path, REAL(open##twin)(path, flags));         \
    }

FILE_FUNCTIONS()
FILE_FUNCTIONS(64)
MAKES(mkdir, AT_FDCWD, (path, mode), const char *path, mode_t mode)
MAKES(mkdirat, at, (at, path, mode), int at, const char *path, mode_t mode)
MAKES(mkfifo, AT_FDCWD, (path, mode), const char *path, mode_t mode)
MAKES(symlink, AT_FDCWD, (target, path), const char *target, const char *path)
MAKES(symlinkat, at, (target, at, path), const char *target, int at, const char *path)
MAKES(link, AT_FDCWD, (target, path), const char *target, const char *path)
MAKES(linkat, at, (from, old, at, path, flags), int from, const char *old, int at, const char *path,
      int flags)
MAKES(rename, AT_FDCWD, (old, path), const char *old, const char *path)
MAKES(renameat, at, (from, old, at, path), int from, const char *old, int at, const char *path)
MAKES(renameat2, at, (from, old, at, path, flags), int from, const char *old, int at,
      const char *path, unsigned flags)
REMOVES(unlink, AT_FDCWD, (path), const char *path)
REMOVES(unlinkat, at, (at, path, flags), int at, const char *path, int flags)
REMOVES(remove, AT_FDCWD, (path), const char *path)
REMOVES(rmdir, AT_FDCWD, (path), const char *path)

/* glibc keeps shared memory and named semaphores as files, whose paths start with `stem`. */
static void note_shared_object(const char *stem, const char *name, int flags)
{
    char path[NAME_MAX + 32];
    size_t head = strlen(stem);
    while (*name == '/')
        name++;
    if (!(flags & (O_CREAT | O_ACCMODE)) || head + strlen(name) >= sizeof path)
        return;
    memcpy(path, stem, head + 1);
    memcpy(path + head, name, strlen(name) + 1);
    note_path(AT_FDCWD, path);
}

WRAPPER(int, shm_open, const char *name, int flags, mode_t mode)
{
    note_shared_object("/dev/shm/", name, flags);
    return REAL(shm_open)(name, flags, mode);
}

WRAPPER(sem_t *, sem_open, const char *name, int flags, ...)
{
    long more[2];
    TAKE_ARGUMENTS(more, flags);
    note_shared_object("/dev/shm/sem.", name, O_RDWR);
    return REAL(sem_open)(name, flags, more[0], more[1]);
}

WRAPPER(mqd_t, mq_open, const char *name, int flags, ...)
{
    long more[2];
    TAKE_ARGUMENTS(more, flags);
    process.tainted = true;
    note_key(name, strlen(name));
    return REAL(mq_open)(name, flags, more[0], more[1]);
}

#define KEYED(name, arguments, ...)                                                                \
    WRAPPER(int, name, __VA_ARGS__)                                                                \
    {                                                                                              \
        process.tainted = true;                                                                    \
        if (key != IPC_PRIVATE)                                                                    \
            note_key(&key, sizeof key);                                                            \
        return REAL(name) arguments;                                                               \
    }

KEYED(shmget, (key, bytes, flags), key_t key, size_t bytes, int flags)
KEYED(semget, (key, count, flags), key_t key, int count, int flags)
KEYED(msgget, (key, flags), key_t key, int flags)

static bool has_free_port;

static bool is_own_port(in_port_t port)
{
    for (int i = 0; process.arena && i < ARENA_PORTS; i++)
        if (process.arena->ports[i] == ntohs(port))
            return true;
    return false;
}

static void note_address(const struct sockaddr *address, socklen_t length)
{
    const struct sockaddr_un *local = (const void *)address;
    size_t start = offsetof(struct sockaddr_un, sun_path);
    if (!address || length <= start || length > sizeof *local)
        return;
    if (address->sa_family == AF_INET || address->sa_family == AF_INET6) {
        in_port_t port = ((const struct sockaddr_in *)address)->sin_port;
        has_free_port |= !port;
        if (port && !is_own_port(port))
            note_key(&port, sizeof port);
    } else if (address->sa_family == AF_UNIX && *local->sun_path) {
        char path[sizeof local->sun_path + 1] = "";
        note_path(AT_FDCWD, memcpy(path, local->sun_path, length - start));
    } else if (address->sa_family == AF_UNIX) {
        note_key(local->sun_path, length - start);
    }
}

WRAPPER(int, bind, int socket, const struct sockaddr *address, socklen_t length)
{
    note_address(address, length);
    return REAL(bind)(socket, address, length);
}

/*
 * Unless it is the test's own, a server such as a database is shared with other trials. A test that
 * is refused may count on that.
 */
WRAPPER(int, connect, int socket, const struct sockaddr *address, socklen_t length)
{
    int result = REAL(connect)(socket, address, length);
    if (!has_free_port && (result == 0 || errno == EINPROGRESS || errno == ECONNREFUSED))
        note_address(address, length);
    return result;
}

/* A file that is only read can still be locked against other trials. */
WRAPPER(int, flock, int file, int operation)
{
    char path[ARENA_PATH_BYTES];
    if (process.arena && (operation & LOCK_EX) && files_read_path(file, path))
        note_file("", path, false);
    RETURN_FILE_CALL(CALL_FILE_LOCK, file, NULL, REAL(flock)(file, operation));
}
