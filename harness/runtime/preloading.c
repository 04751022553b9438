#include "harness/runtime/preloading.h"

#include "harness/runtime/bytes.h"
#include "harness/runtime/system.h"

#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <paths.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* A name that a loader defines if it is new enough for this build of the runtime. */
#if !BUILT_FOR_OLD_GLIBC
#define NEEDED_VERSION "GLIBC_2.35"
#elif __GLIBC_PREREQ(2, 34)
#define NEEDED_VERSION "GLIBC_2.34"
#else
#define NEEDED_VERSION "_dl_exception_create" /* from 2.27; those loaders add no version */
#endif
#define DEFAULT_PATH "/bin:/usr/bin"

enum {
    HEAD_BYTES = 256,      /* as much of a script as the kernel reads */
    MOST_INTERPRETERS = 5, /* scripts may be run by scripts, to this depth */
    LOADER_PATH_BYTES = 512,
    CHUNK_BYTES = 1024,     /* the caller's stack may be small */
    NAMES_WITHIN = 16 << 10 /* a loader's symbol names are this near the start of its file */
};

union head {
    ElfW(Ehdr) elf;
    char text[HEAD_BYTES + 1];
};

extern const ElfW(Ehdr) __ehdr_start __attribute__((visibility("hidden")));

/* Opening a pipe or a device could block, or have an effect. */
static long open_program(int folder, const char *path, struct stat *status)
{
    if (SYSTEM(newfstatat, folder, path, status, 0) != 0 || !S_ISREG(status->st_mode))
        return -1;
    return SYSTEM(openat, folder, path, O_RDONLY | O_CLOEXEC);
}

static enum preloading judge_loader(long file)
{
    char chunk[CHUNK_BYTES + sizeof NEEDED_VERSION + 1] = "";
    for (long at = 0, got; at < NAMES_WITHIN; at += CHUNK_BYTES) {
        if ((got = SYSTEM(pread64, file, chunk, sizeof chunk - 1, at)) <= 0)
            break;
        chunk[got] = '\0';
        for (long i = 0; i < got; i++)
            if (after_prefix(chunk + i, NEEDED_VERSION))
                return PRELOAD_WORKS;
    }
    return PRELOAD_REFUSED;
}

/* False if the program names no loader. */
static bool read_loader_path(long file, const ElfW(Ehdr) * header, char path[LOADER_PATH_BYTES])
{
    ElfW(Phdr) segment = {0};
    for (size_t i = 0; i < header->e_phnum && segment.p_type != PT_INTERP; i++)
        SYSTEM(pread64, file, &segment, sizeof segment, header->e_phoff + i * sizeof segment);
    return segment.p_type == PT_INTERP &&
           SYSTEM(pread64, file, path, LOADER_PATH_BYTES - 1, segment.p_offset) > 0;
}

static bool is_named_as_loader(const char *path)
{
    for (const char *slash; (slash = find_text(path, "/"));)
        path = slash + 1;
    return after_prefix(path, "ld-") || after_prefix(path, "ld.so");
}

/* The loader then passes over a preloaded path without a word. */
static bool gains_privilege(long file, const struct stat *status)
{
    long user = status->st_mode & S_ISUID ? (long)status->st_uid : SYSTEM(geteuid);
    long group = status->st_mode & S_ISGID ? (long)status->st_gid : SYSTEM(getegid);
    return user != SYSTEM(getuid) || group != SYSTEM(getgid) ||
           (user != 0 && SYSTEM(fgetxattr, file, "security.capability", NULL, 0) > 0);
}

static enum preloading judge_elf(long file, const ElfW(Ehdr) * header, const char *path)
{
    if (header->e_ident[EI_CLASS] != __ehdr_start.e_ident[EI_CLASS] ||
        header->e_machine != __ehdr_start.e_machine)
        return PRELOAD_REFUSED;
    char loader_path[LOADER_PATH_BYTES] = "";
    if (!read_loader_path(file, header, loader_path))
        return is_named_as_loader(path) ? judge_loader(file) : PRELOAD_IGNORED;
    struct stat status = {0};
    long loader = open_program(AT_FDCWD, loader_path, &status);
    if (loader < 0)
        return PRELOAD_IGNORED;
    enum preloading preloading = judge_loader(loader);
    SYSTEM(close, loader);
    return preloading;
}

/* Shells and execvp give a script without a first line to the shell. */
static const char *interpreter_of(char *script)
{
    if (!after_prefix(script, "#!"))
        return _PATH_BSHELL;
    char *start = script + strlen("#!");
    while (*start == ' ' || *start == '\t')
        start++;
    char *end = start;
    while (*end && *end != ' ' && *end != '\t' && *end != '\n')
        end++;
    *end = '\0';
    return start;
}

static enum preloading judge(int folder, const char *path, int interpreters)
{
    struct stat status = {0};
    long file = interpreters <= MOST_INTERPRETERS ? open_program(folder, path, &status) : -1;
    if (file < 0)
        return PRELOAD_IGNORED;
    union head head = {.text = ""};
    SYSTEM(pread64, file, head.text, HEAD_BYTES, 0);
    bool is_elf = after_prefix(head.text, ELFMAG);
    enum preloading preloading = is_elf ? judge_elf(file, &head.elf, path) : PRELOAD_IGNORED;
    if (preloading == PRELOAD_WORKS && gains_privilege(file, &status))
        preloading = PRELOAD_IGNORED;
    SYSTEM(close, file);
    return is_elf ? preloading : judge(AT_FDCWD, interpreter_of(head.text), interpreters + 1);
}

enum preloading preloading_at(int folder, const char *path)
{
    return judge(folder, path, 0);
}

enum preloading preloading_on_path(const char *name, const char *folders)
{
    if (find_text(name, "/"))
        return preloading_at(AT_FDCWD, name);
    size_t name_bytes = strlen(name) + 1;
    for (const char *folder = folders ?: DEFAULT_PATH, *end; folder;
         folder = end ? end + 1 : NULL) {
        end = find_text(folder, ":");
        size_t length = end ? (size_t)(end - folder) : strlen(folder);
        if (length + name_bytes >= PATH_MAX)
            continue;
        char path[length + 1 + name_bytes];
        memcpy(path, folder, length);
        path[length] = '/';
        memcpy(path + length + (length > 0), name, name_bytes); /* empty means the current one */
        struct stat status = {0};
        if (SYSTEM(newfstatat, AT_FDCWD, path, &status, 0) == 0 && S_ISREG(status.st_mode) &&
            SYSTEM(faccessat, AT_FDCWD, path, X_OK) == 0)
            return preloading_at(AT_FDCWD, path);
    }
    return PRELOAD_IGNORED;
}
