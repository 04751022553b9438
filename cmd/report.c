/* jostle report: merges stored results, and writes the reports again. */
#include "cmd/invocation.h"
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

static int report(const struct options *options, struct result *baseline, struct error *error)
{
    bool in_place = redraws_in_place(options);
    AUTO_FREE char *out =
        in_place ? string_copy(options->operands[0]) : output_folder_create(options, error);
    if (!out)
        return EXIT_UNTESTED;
    struct result result;
    if (!reports_adopt_baseline(baseline, options->baseline, in_place ? NULL : out, error) ||
        !reports_merge(options->operands, (int)arrlen(options->operands), out, &result, error)) {
        if (!in_place)
            output_folder_abandon(options, out);
        return EXIT_UNTESTED;
    }
    reports_conclude(&result, options->baseline ? baseline : NULL);
    bool stored =
        in_place ? reports_redraw(&result, out, error) : reports_store(&result, out, error);
    int status = stored ? result_exit_status(&result) : EXIT_UNTESTED;
    result_print(options, &result, out);
    result_release(&result);
    return status;
}

int report_main(const struct options *options, struct error *error)
{
    struct result baseline = {0};
    if (options->baseline && !reports_read(options->baseline, &baseline, error))
        return EXIT_UNTESTED;
    int status = report(options, &baseline, error);
    result_release(&baseline);
    return status;
}
