#include "reports/attachments.h"

#include "harness/common/files.h"
#include "harness/common/memory.h"
#include "harness/common/random.h"
#include "reports/disposable.h"

#include <dirent.h>
#include <inttypes.h>
#include <libgen.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define KEPT_FOLDER "history"
#define PARTS_FOLDER "parts"

enum { MAX_ATTACHMENT_BYTES = 256 << 20 };

struct transfer {
    const char *from, *out, *prefix;
    struct error *error;
};

char *attachments_folder(const char *path)
{
    struct stat status;
    AUTO_FREE char *copy = string_copy(path);
    return string_copy(stat(path, &status) == 0 && S_ISDIR(status.st_mode) ? path : dirname(copy));
}

bool attachments_same_folder(const char *one, const char *other)
{
    AUTO_FREE char *real_one = realpath(one, NULL), *real_other = realpath(other, NULL);
    return string_equal(real_one, real_other);
}

/* Results come from other machines, so neither a path nor a link may lead out of their folder. */
static char *read_inside(const char *folder, const char *name, size_t *length, struct error *error)
{
    AUTO_FREE char *path = path_join(folder, name);
    AUTO_FREE char *real = realpath(path, NULL);
    AUTO_FREE char *real_folder = realpath(folder, NULL);
    AUTO_FREE char *inside = string_format("%s/", real_folder ?: folder);
    AUTO_FREE char *steps = string_format("/%s/", name);
    if (name[0] == '/' || strstr(steps, "/../") ||
        (real && strncmp(real, inside, strlen(inside)) != 0)) {
        fail(error, "%s is outside the result's folder", name);
        return NULL;
    }
    return file_read(path, MAX_ATTACHMENT_BYTES, length, error);
}

static bool write_inside(const char *folder, const char *name, const char *content, size_t length,
                         struct error *error)
{
    AUTO_FREE char *target = path_join(folder, name);
    AUTO_FREE char *parent = string_copy(target);
    return folder_create(dirname(parent), error) && file_replace(target, content, length, error);
}

static bool copy_one(const struct transfer *transfer, struct cell_result *cell, char **name)
{
    if (!*name)
        return true;
    AUTO_FREE char *old_name = *name;
    struct error unread;
    size_t length;
    AUTO_FREE char *content = read_inside(transfer->from, old_name, &length, &unread);
    if (!content) {
        arrput(cell->notes, string_copy(unread.text));
        *name = NULL;
        return true;
    }
    *name = string_format("%s%s", transfer->prefix, old_name);
    return write_inside(transfer->out, *name, content, length, transfer->error);
}

static bool copy_all(const struct transfer *transfer, struct cell_result *cell,
                     struct finding *findings)
{
    EACH (finding, findings)
        if (!copy_one(transfer, cell, &finding->recipe) || !copy_one(transfer, cell, &finding->log))
            return false;
    return true;
}

bool attachments_copy(struct result *result, const char *from, const char *out, const char *part,
                      struct error *error)
{
    if (attachments_same_folder(from, out))
        return true;
    AUTO_FREE char *prefix = part ? string_format(PARTS_FOLDER "/%s/", part) : string_copy("");
    const struct transfer transfer = {from, out, prefix, error};
    EACH (cell, result->cells)
        if (!copy_all(&transfer, cell, cell->findings) ||
            !copy_all(&transfer, cell, cell->warnings))
            return false;
    if (part) {
        AUTO_FREE char *folder = string_format("%s/" PARTS_FOLDER "/%s", out, part);
        disposable_mark(folder);
    }
    return true;
}

static char *kept_name(const char *content, size_t length)
{
    return string_format(KEPT_FOLDER "/%016" PRIx64 ".json", hash_bytes(content, length));
}

/* Whether the file is one of our copies, as we wrote it. */
static bool is_intact_copy(const char *out, const char *name)
{
    struct error unread;
    size_t length;
    AUTO_FREE char *content = read_inside(out, name, &length, &unread);
    AUTO_FREE char *proper = content ? kept_name(content, length) : NULL;
    return string_equal(name, proper);
}

bool attachments_keep(struct past_finding *past, const char *from, const char *out,
                      struct error *error)
{
    struct error unread;
    size_t length;
    AUTO_FREE char *name = past->recipe;
    AUTO_FREE char *content = name ? read_inside(from, name, &length, &unread) : NULL;
    past->recipe = content ? kept_name(content, length) : NULL;
    return !content || is_intact_copy(out, past->recipe) ||
           write_inside(out, past->recipe, content, length, error);
}

static void prune_history(const struct past_finding *history, const char *out)
{
    AUTO_FREE char *folder = path_join(out, KEPT_FOLDER), *sample = kept_name("", 0);
    DIR *listing = opendir(folder);
    if (!listing)
        return;
    struct {
        char *key;
        bool value;
    } *used = NULL;
    EACH (past, history)
        if (past->recipe)
            shput(used, past->recipe, true);
    bool removed = false;
    for (const struct dirent *file; (file = readdir(listing));) {
        AUTO_FREE char *name = path_join(KEPT_FOLDER, file->d_name);
        if (strlen(name) == strlen(sample) && shgeti(used, name) < 0 && is_intact_copy(out, name))
            removed |= unlinkat(dirfd(listing), file->d_name, 0) == 0;
    }
    closedir(listing);
    shfree(used);
    if (removed)
        rmdir(folder); /* if that left it empty */
}

static bool lies_in(const char *name, const char *prefix)
{
    return name && !strncmp(name, prefix, strlen(prefix));
}

static bool any_lies_in(const struct finding *findings, const char *prefix)
{
    EACH (finding, findings)
        if (lies_in(finding->recipe, prefix) || lies_in(finding->log, prefix))
            return true;
    return false;
}

static bool points_into(const struct result *result, const char *prefix)
{
    EACH (cell, result->cells)
        if (any_lies_in(cell->findings, prefix) || any_lies_in(cell->warnings, prefix) ||
            any_lies_in(cell->gone, prefix))
            return true;
    EACH (past, result->history)
        if (lies_in(past->recipe, prefix))
            return true;
    return false;
}

static void prune_parts(const struct result *result, const char *out)
{
    AUTO_FREE char *folder = path_join(out, PARTS_FOLDER);
    DIR *listing = opendir(folder);
    if (!listing)
        return;
    for (const struct dirent *part; (part = readdir(listing));) {
        AUTO_FREE char *prefix = string_format(PARTS_FOLDER "/%s/", part->d_name);
        AUTO_FREE char *path = path_join(folder, part->d_name);
        if (*part->d_name != '.' && !points_into(result, prefix))
            disposable_remove(path);
    }
    closedir(listing);
    rmdir(folder); /* if that left it empty */
}

void attachments_prune(const struct result *result, const char *out)
{
    prune_history(result->history, out);
    prune_parts(result, out);
}
