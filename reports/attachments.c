#include "reports/attachments.h"

#include "harness/common/files.h"
#include "harness/common/memory.h"

#include <libgen.h>
#include <string.h>

enum { MAX_ATTACHMENT_BYTES = 256 << 20 };

struct transfer {
    const char *from, *out, *prefix;
    struct error *error;
};

/* Results come from other machines, so neither a path nor a link may lead out of their folder. */
static char *read_inside(const char *folder, const char *name, size_t *length, struct error *error)
{
    AUTO_FREE char *path = path_join(folder, name);
    AUTO_FREE char *real = realpath(path, NULL);
    AUTO_FREE char *inside = string_format("%s/", folder);
    AUTO_FREE char *steps = string_format("/%s/", name);
    if (name[0] == '/' || strstr(steps, "/../") ||
        (real && strncmp(real, inside, strlen(inside)) != 0)) {
        fail(error, "%s is outside the result's folder", name);
        return NULL;
    }
    return file_read(path, MAX_ATTACHMENT_BYTES, length, error);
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
    AUTO_FREE char *target = path_join(transfer->out, *name);
    AUTO_FREE char *parent = string_copy(target);
    return folder_create(dirname(parent), transfer->error) &&
           file_replace(target, content, length, transfer->error);
}

static bool copy_all(const struct transfer *transfer, struct cell_result *cell,
                     struct finding *findings)
{
    EACH (finding, findings)
        if (!copy_one(transfer, cell, &finding->recipe) || !copy_one(transfer, cell, &finding->log))
            return false;
    return true;
}

bool attachments_copy(struct result *result, const char *from, const char *out, const char *prefix,
                      struct error *error)
{
    AUTO_FREE char *real_from = realpath(from, NULL);
    AUTO_FREE char *real_out = realpath(out, NULL);
    if (string_equal(real_from, real_out))
        return true;
    const struct transfer transfer = {real_from ? real_from : from, out, prefix, error};
    EACH (cell, result->cells)
        if (!copy_all(&transfer, cell, cell->findings) ||
            !copy_all(&transfer, cell, cell->warnings))
            return false;
    return true;
}
