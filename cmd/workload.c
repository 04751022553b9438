/* Workloads that are given on the command line. */
#include "cmd/flow.h"

#include "harness/common/files.h"
#include "harness/common/memory.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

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
    if (strchr(name, '/')) {
        if (is_runnable(name))
            return string_copy(name);
        fail(error, "cannot run %s: %s%s", name, strerror(errno),
             strchr(name, ' ') ? "; give each argument as a word of its own" : "");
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
         is_runnable(name) ? "; put ./ before a program in this folder" : "");
    return NULL;
}

bool workload_from_words(struct workload *workload, char *const *words, struct error *error)
{
    const char *search_path = getenv("PATH");
    EACH (word, words) {
        size_t name = strcspn(*word, "=/");
        bool assigns = !workload->command && name && (*word)[name] == '=';
        char ***list = assigns ? &workload->env : &workload->command;
        arrput(*list, string_copy(*word));
        if (assigns && !strncmp(*word, "PATH=", 5))
            search_path = *word + 5;
    }
    if (!workload->command)
        return fail(error, "the command names no program");
    AUTO_FREE char *path = program_locate(workload->command[0], search_path, error);
    return path;
}

char *workload_name(const struct workload *workload)
{
    return string_copy(basename(workload->command[0]));
}
