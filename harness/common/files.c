#include "harness/common/files.h"

#include "harness/common/memory.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

char *file_read(const char *path, size_t limit, size_t *length, struct error *error)
{
    FILE *file = fopen(path, "re");
    if (!file) {
        fail(error, "cannot read %s: %s", path, strerror(errno));
        return NULL;
    }
    struct stat status;
    bool too_large = fstat(fileno(file), &status) == 0 && (size_t)status.st_size > limit;
    char *content = NULL, chunk[16384];
    size_t total = 0, got;
    FILE *copy = open_memstream(&content, length);
    while (!too_large && (got = fread(chunk, 1, sizeof chunk, file)) > 0) {
        total += fwrite(chunk, 1, got, copy);
        too_large = total > limit;
    }
    bool ok = !ferror(file) || fail(error, "cannot read %s: %s", path, strerror(errno));
    if (ok && too_large)
        ok = fail(error, "%s is larger than the limit of %zu MB", path, limit >> 20);
    fclose(copy);
    fclose(file);
    if (ok)
        return content;
    free(content);
    return NULL;
}

bool file_replace(const char *path, const void *content, size_t length, struct error *error)
{
    AUTO_FREE char *draft = string_format("%s.%d.part", path, (int)getpid());
    FILE *file = fopen(draft, "we");
    if (!file)
        return fail(error, "cannot write %s: %s", path, strerror(errno));
    bool written = fwrite(content, 1, length, file) == length;
    if (fclose(file) == 0 && written && rename(draft, path) == 0)
        return true;
    fail(error, "cannot write %s: %s", path, strerror(errno));
    unlink(draft);
    return false;
}

bool folder_create(const char *path, struct error *error)
{
    struct stat status;
    if (stat(path, &status) == 0)
        return S_ISDIR(status.st_mode) || fail(error, "%s is not a folder", path);
    AUTO_FREE char *copy = string_copy(path);
    if (errno == ENOENT && *path && !folder_create(dirname(copy), error))
        return false;
    return mkdir(path, 0777) == 0 || errno == EEXIST ||
           fail(error, "cannot create %s: %s", path, strerror(errno));
}

static void empty_at(int parent, const char *name, dev_t device)
{
    struct stat status;
    if (fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) != 0 || !S_ISDIR(status.st_mode) ||
        (parent != AT_FDCWD && status.st_dev != device))
        return;
    if ((status.st_mode & S_IRWXU) != S_IRWXU)
        fchmodat(parent, name, S_IRWXU, 0);
    int descriptor = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *folder = descriptor < 0 ? NULL : fdopendir(descriptor);
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        const char *inner = entry->d_name;
        if (!strcmp(inner, ".") || !strcmp(inner, "..") || unlinkat(descriptor, inner, 0) == 0)
            continue;
        empty_at(descriptor, inner, status.st_dev);
        unlinkat(descriptor, inner, AT_REMOVEDIR);
    }
    closedir(folder);
}

void folder_empty(const char *path)
{
    empty_at(AT_FDCWD, path, 0);
}

void folder_remove(const char *path)
{
    folder_empty(path);
    remove(path);
}

char *path_join(const char *folder, const char *path)
{
    return path[0] == '/' ? string_copy(path) : string_format("%s/%s", folder, path);
}

char *path_of_part(const char *name)
{
    static const char *prefix;
    if (!prefix) {
        char *program = realpath("/proc/self/exe", NULL);
        prefix = program ? dirname(dirname(program)) : "..";
    }
    return string_format("%s/lib/jostle/%s", prefix, name);
}

static bool is_runnable(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0 || access(path, X_OK) != 0)
        return false;
    errno = EISDIR;
    return !S_ISDIR(status.st_mode);
}

char *program_locate(const char *name, const char *search_path, struct error *error)
{
    const char *advice = strchr(name, ' ') ? "; give each argument as a word of its own" : "";
    if (strchr(name, '/')) {
        if (is_runnable(name))
            return string_copy(name);
        fail(error, "cannot run %s: %s%s", name, strerror(errno), advice);
        return NULL;
    }
    AUTO_FREE char *folders = string_copy(search_path ?: "/bin:/usr/bin");
    for (char *rest = folders, *folder; (folder = strsep(&rest, ":"));) {
        char *path = path_join(*folder ? folder : ".", name);
        if (is_runnable(path))
            return path;
        free(path);
    }
    fail(error, "cannot run %s: not found on PATH%s", name,
         is_runnable(name) ? "; put ./ before a program in this folder" : advice);
    return NULL;
}

bool program_check_line_ends(const char *name, const char *search_path, struct error *error)
{
    struct error unused;
    AUTO_FREE char *path = program_locate(name, search_path, &unused);
    char line[256] = "";
    int file = path ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    if (file < 0)
        return true;
    bool is_script = read(file, line, sizeof line - 1) > 2 && !strncmp(line, "#!", 2);
    close(file);
    if (!is_script)
        return true;
    char *rest, *program = strtok_r(line + 2, "\n", &rest);
    program = program ? strtok_r(program, " \t", &rest) : NULL;
    if (program && !strcmp(basename(program), "env"))
        program = strtok_r(NULL, " \t", &rest);
    /* After an option it may do no harm, as with `perl -w`. */
    return !program || program[strlen(program) - 1] != '\r' ||
           fail(error, "cannot run %s: its lines end in CRLF; convert them to LF, as dos2unix does",
                name);
}
