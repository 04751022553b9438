#include "reports/reports.h"

#include "harness/common/files.h"
#include "harness/common/memory.h"
#include "harness/common/text.h"
#include "harness/result/schema.h"
#include "reports/attachments.h"
#include "reports/formats.h"
#include "reports/history.h"

/* The record comes first: the others can be drawn from it again. */
static const struct format {
    const char *file;
    format_writer *write;
} formats[] = {
    {RESULT_FILE, write_json},
    {"junit.xml", write_junit},
    {"summary.md", write_markdown},
    {"report.html", write_html},
};

static bool write_formats(size_t first, const struct result *result, const char *folder,
                          struct error *error)
{
    struct result clean;
    record_convert(&result_record, &clean, result, text_clean);
    bool ok = true;
    for (size_t i = first; ok && i < COUNT_OF(formats); i++) {
        AUTO_FREE char *path = path_join(folder, formats[i].file);
        AUTO_FREE char *content = NULL;
        size_t length;
        FILE *out = open_memstream(&content, &length);
        formats[i].write(out, &clean, folder);
        fclose(out);
        ok = file_replace(path, content, length, error);
    }
    result_release(&clean);
    return ok;
}

bool reports_write(const struct result *result, const char *folder, struct error *error)
{
    return write_formats(0, result, folder, error);
}

bool reports_store(struct result *result, const char *folder, struct error *error)
{
    /* The next night may write over this one's recipes, and be killed before it stores a result. */
    bool nightly = false;
    EACH (cell, result->cells)
        EACH (finding, cell->findings)
            nightly |= finding->novelty != NOVELTY_UNKNOWN;
    bool kept = !nightly || history_keep_recipes(result, folder, folder, error);
    if (!reports_write(result, folder, error) || !kept)
        return false;
    attachments_prune(result, folder);
    return true;
}

bool reports_redraw(const struct result *result, const char *folder, struct error *error)
{
    return write_formats(1, result, folder, error);
}

void reports_print_json(FILE *out, const struct result *result)
{
    struct result clean;
    record_convert(&result_record, &clean, result, text_clean);
    write_json(out, &clean, NULL);
    result_release(&clean);
}
