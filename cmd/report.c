/* jostle report: merges stored results, and writes the reports again. */
#include "cmd/flow.h"
#include "harness/common/memory.h"

#include <sys/stat.h>
#include <unistd.h>

/* A lone folder gets its reports back, and keeps its result.json as the run left it. */
static bool redraws_in_place(const struct options *options)
{
    struct stat status;
    return !options->out && arrlen(options->operands) == 1 &&
           stat(options->operands[0], &status) == 0 && S_ISDIR(status.st_mode) &&
           access(options->operands[0], W_OK) == 0;
}

int result_publish(const struct options *options, struct result *result,
                   const struct result *baseline, const char *out, __typeof__(reports_write) *store,
                   struct error *error)
{
    if (baseline)
        reports_apply_baseline(result, baseline);
    bool stored = store(result, out, error);
    if (options->json)
        reports_print_json(stdout, result);
    else
        reports_print(stdout, result, out);
    return stored ? result_exit_status(result) : EXIT_UNTESTED;
}

static int report(const struct options *options, const struct result *baseline, struct error *error)
{
    bool in_place = redraws_in_place(options);
    AUTO_FREE char *out = in_place ? string_copy(options->operands[0])
                                   : output_folder_create(options->out, "report", error);
    if (!out)
        return EXIT_UNTESTED;
    struct result result;
    if (!reports_merge(options->operands, (int)arrlen(options->operands), out, &result, error)) {
        if (!in_place && !options->out)
            rmdir(out);
        return EXIT_UNTESTED;
    }
    int status = result_publish(options, &result, baseline, out,
                                in_place ? reports_redraw : reports_write, error);
    result_release(&result);
    return status;
}

int report_main(const struct options *options, struct error *error)
{
    struct result baseline = {0};
    if (options->baseline && !reports_read(options->baseline, &baseline, error))
        return EXIT_UNTESTED;
    int status = report(options, options->baseline ? &baseline : NULL, error);
    result_release(&baseline);
    return status;
}
