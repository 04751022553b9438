/*
 * Operations on files: places to pause, and what a trace logs of them. They are watched in every
 * program of a trial, since processes that share no memory can still race on a file. A file is
 * known by the last part of its name, which is the same however it was reached, and is there before
 * the file is. The calls that make or remove a name are wrapped in names.c. Safe in signal
 * handlers.
 */
#include "harness/runtime/files.h"

size_t files_read_path(int file, char path[ARENA_PATH_BYTES])
{
    char link[32] = "/proc/self/cwd";
    if (file != AT_FDCWD) {
        char digits[16] = "", *end = digits + sizeof digits - 1;
        char *name = digits_before(end, (uint32_t)file);
        memcpy(link + strlen("/proc/self/"), "fd/", sizeof "fd/");
        memcpy(link + strlen("/proc/self/fd/"), name, (size_t)(end + 1 - name));
    }
    long length = SYSTEM(readlinkat, AT_FDCWD, link, path, ARENA_PATH_BYTES - 2);
    length = length > 0 && length < ARENA_PATH_BYTES - 2 ? length : 0;
    path[length] = '\0';
    return (size_t)length;
}

bool files_is_special(const char *path)
{
    return (after_prefix(path, "/dev/") && !after_prefix(path, "/dev/shm")) ||
           after_prefix(path, "/proc/");
}

/* 0 for what is no file. */
static uint64_t identify(const char *path)
{
    static _Thread_local uint64_t last_named;
    if (files_is_special(path))
        return 0;
    const char *name = path;
    for (const char *at = path; *at; at++)
        name = at[0] == '/' && at[1] ? at + 1 : name;
    uint64_t hash = hash_bytes(name, strlen(name));
    if ((process.orders & ORDER_DETAIL) && hash != last_named && log_has_room_for_blocks())
        log_event(EVENT_FILE, (struct event){.blob = log_text("", name), .file.hash = hash});
    return last_named = hash;
}

/* Apart, since its buffer would lie on the stack in every call. */
static __attribute__((noinline)) uint64_t identify_open(int file)
{
    char path[ARENA_PATH_BYTES];
    return file >= 0 && files_read_path(file, path) && *path == '/' ? identify(path) : 0;
}

void files_before(enum call call, uintptr_t caller, int file, const char *path)
{
    point_before_call(call, caller);
    if (!tracing_wants_call(call))
        return;
    /* The kernel would answer a bad pointer with EFAULT. */
    bool is_named = path && system_can_read((uintptr_t)path) && *path;
    tracing_note_call(call, caller, is_named ? identify(path) : identify_open(file), 0);
}

#define ON_OPEN_FILE(type, name, call, arguments, ...)                                             \
    WRAPPER(type, name, int file, __VA_ARGS__)                                                     \
    {                                                                                              \
        RETURN_FILE_CALL(call, file, NULL, REAL(name) arguments);                                  \
    }

#define LOOKS_UP(name, at, arguments, ...)                                                         \
    WRAPPER(int, name, __VA_ARGS__)                                                                \
    {                                                                                              \
        RETURN_FILE_CALL(CALL_FILE_READ, at, path, REAL(name) arguments);                          \
    }

static enum call call_of_control(int command)
{
    if (command == F_SETLK || command == F_SETLKW || command == F_GETLK || command == F_OFD_SETLK ||
        command == F_OFD_SETLKW || command == F_OFD_GETLK)
        return CALL_FILE_LOCK;
    return CALL_NONE;
}

/* Each of these has a twin for large files. */
#define WITH_OFFSETS(twin)                                                                         \
    ON_OPEN_FILE(ssize_t, pread##twin, CALL_FILE_READ, (file, into, bytes, at), void *into,        \
                 size_t bytes, off_t at)                                                           \
    ON_OPEN_FILE(ssize_t, pwrite##twin, CALL_FILE_WRITE, (file, from, bytes, at),                  \
                 const void *from, size_t bytes, off_t at)                                         \
    ON_OPEN_FILE(int, ftruncate##twin, CALL_FILE_WRITE, (file, bytes), off_t bytes)                \
    ON_OPEN_FILE(int, lockf##twin, CALL_FILE_LOCK, (file, command, bytes), int command,            \
                 off_t bytes)                                                                      \
    LOOKS_UP(stat##twin, -1, (path, into), const char *path, struct stat##twin *into)              \
    LOOKS_UP(lstat##twin, -1, (path, into), const char *path, struct stat##twin *into)             \
    LOOKS_UP(fstatat##twin, at, (at, path, into, flags), int at, const char *path,                 \
             struct stat##twin *into, int flags)                                                   \
    WRAPPER(int, fcntl##twin, int file, int command, ...)                                          \
    {                                                                                              \
        long more[1];                                                                              \
        TAKE_ARGUMENTS(more, command);                                                             \
        RETURN_FILE_CALL(call_of_control(command), file, NULL,                                     \
                         REAL(fcntl##twin)(file, command, more[0]));                               \
    }

WITH_OFFSETS()
WITH_OFFSETS(64)
ON_OPEN_FILE(ssize_t, read, CALL_FILE_READ, (file, into, bytes), void *into, size_t bytes)
ON_OPEN_FILE(ssize_t, write, CALL_FILE_WRITE, (file, from, bytes), const void *from, size_t bytes)
ON_OPEN_FILE(ssize_t, writev, CALL_FILE_WRITE, (file, parts, count), const struct iovec *parts,
             int count)
LOOKS_UP(access, -1, (path, mode), const char *path, int mode)
LOOKS_UP(faccessat, at, (at, path, mode, flags), int at, const char *path, int mode, int flags)
