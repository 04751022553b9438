#include "reports/disposable.h"

#include "harness/common/files.h"
#include "harness/common/memory.h"
#include "harness/common/random.h"

#include <fnmatch.h>
#include <fts.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#define MARK ".disposable"

enum { MAX_FILE_BYTES = 256 << 20 };

static bool is_ours(const char *name)
{
    static const char *const shapes[] = {"/job.sh",          "/[0-9]*.log",  "*/result.json",
                                         "*/junit.xml",      "*/summary.md", "*/report.html",
                                         "*/recipes/*.json", "*/logs/*.log", "*/history/*.json"};
    bool known = false;
    for (size_t i = 0; i < COUNT_OF(shapes); i++)
        known |= fnmatch(shapes[i], name, 0) == 0;
    return known && !strstr(name, "/leftovers/");
}

/* The line that stands for a file's name and content in the mark; NULL for any other entry. */
static char *line_for(const FTSENT *entry, const char *folder)
{
    const char *name = entry->fts_path + strlen(folder);
    if (entry->fts_info != FTS_F || !is_ours(name))
        return NULL;
    struct error unused;
    size_t length;
    AUTO_FREE char *content = file_read(entry->fts_path, MAX_FILE_BYTES, &length, &unused);
    return content ? string_format("%016" PRIx64 "\n", hash_mix(hash_bytes(name, strlen(name)),
                                                                hash_bytes(content, length)))
                   : NULL;
}

static FTS *walk(const char *folder)
{
    return fts_open((char *[]){(char *)folder, NULL}, FTS_PHYSICAL | FTS_NOCHDIR | FTS_XDEV, NULL);
}

void disposable_mark(const char *folder)
{
    AUTO_FREE char *path = path_join(folder, MARK), *lines = NULL;
    FTS *tree = access(path, F_OK) != 0 ? walk(folder) : NULL;
    if (!tree)
        return;
    for (const FTSENT *entry; (entry = fts_read(tree));) {
        AUTO_FREE char *line = line_for(entry, folder);
        if (line)
            string_append(&lines, "%s", line);
    }
    fts_close(tree);
    struct error unused; /* without a mark, the folder only stays */
    if (lines)
        file_replace(path, lines, strlen(lines), &unused);
}

void disposable_remove(const char *folder)
{
    struct error unused;
    size_t length;
    AUTO_FREE char *path = path_join(folder, MARK);
    AUTO_FREE char *lines = file_read(path, MAX_FILE_BYTES, &length, &unused);
    FTS *tree = lines ? walk(folder) : NULL;
    if (!tree)
        return;
    for (const FTSENT *entry; (entry = fts_read(tree));) {
        AUTO_FREE char *line = line_for(entry, folder);
        if ((line && strstr(lines, line)) || !strcmp(entry->fts_path, path))
            unlink(entry->fts_path);
        else if (entry->fts_info == FTS_DP)
            rmdir(entry->fts_path);
    }
    fts_close(tree);
}
