/* The commit under test, read from git's files: starting git would double our start-up time. */
#include "cmd/invocation.h"

#include "harness/common/files.h"
#include "harness/common/memory.h"

#include <string.h>
#include <unistd.h>

static char *read_trimmed(const char *folder, const char *name)
{
    AUTO_FREE char *path = path_join(folder, name);
    struct error ignored;
    size_t length;
    char *text = file_read(path, 64 << 20, &length, &ignored);
    if (text && length && text[length - 1] == '\n')
        text[length - 1] = 0;
    return text;
}

static char *leading_hash(const char *text)
{
    int length = text ? (int)strspn(text, "0123456789abcdef") : 0;
    return length == 40 || length == 64 ? string_format("%.*s", length, text) : NULL;
}

static char *resolve_head(const char *git_folder)
{
    AUTO_FREE char *head = read_trimmed(git_folder, "HEAD");
    if (!head || strncmp(head, "ref: ", 5) != 0)
        return leading_hash(head);
    const char *branch = head + 5;
    AUTO_FREE char *shared = read_trimmed(git_folder, "commondir");
    AUTO_FREE char *common = path_join(git_folder, shared ?: ".");
    AUTO_FREE char *loose = read_trimmed(common, branch);
    if (loose)
        return leading_hash(loose);
    AUTO_FREE char *packed = read_trimmed(common, "packed-refs");
    for (char *rest = packed, *line; (line = strsep(&rest, "\n"));) {
        const char *space = strchr(line, ' ');
        if (space && !strcmp(space + 1, branch))
            return leading_hash(line);
    }
    return NULL;
}

static char *checked_out(const char *directory)
{
    AUTO_FREE char *folder = realpath(directory, NULL);
    for (char *cut = folder ? strchr(folder, 0) : NULL; cut; cut = strrchr(folder, '/')) {
        *cut = 0;
        AUTO_FREE char *link = read_trimmed(folder, ".git"); /* in a work tree or a submodule */
        AUTO_FREE char *git_folder =
            path_join(folder, link && !strncmp(link, "gitdir: ", 8) ? link + 8 : ".git");
        if (access(git_folder, F_OK) == 0)
            return resolve_head(git_folder);
    }
    return NULL;
}

/* The checkout comes first, since a bisection inside CI moves it and not the variables. */
char *commit_under_test(const char *directory)
{
    static const char *const variables[] = {"GITHUB_SHA", "CI_COMMIT_SHA", "GIT_COMMIT"};
    char *commit = checked_out(directory ?: ".");
    for (size_t i = 0; !commit && i < COUNT_OF(variables); i++)
        commit = leading_hash(getenv(variables[i]));
    return commit;
}
