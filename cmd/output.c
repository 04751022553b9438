/* A command's result: its folder, its heading, and storing and printing it. */
#include "cmd/invocation.h"

#include "harness/common/files.h"
#include "harness/common/memory.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define RESULTS_FOLDER "jostle-out"

static char *utc_now(bool iso_8601)
{
    char text[32];
    struct tm parts;
    time_t now = time(NULL);
    gmtime_r(&now, &parts);
    strftime(text, sizeof text, iso_8601 ? "%FT%TZ" : "%Y%m%d-%H%M%S", &parts);
    return string_copy(text);
}

char *folder_create_numbered(const char *stem, struct error *error)
{
    for (int attempt = 1;; attempt++) {
        char *path = attempt > 1 ? string_format("%s-%d", stem, attempt) : string_copy(stem);
        if (mkdir(path, 0777) == 0)
            return path;
        bool taken = errno == EEXIST || fail(error, "cannot create %s: %s", path, strerror(errno));
        free(path);
        if (!taken)
            return NULL;
    }
}

static char *create_unique_folder(const char *mode, struct error *error)
{
    AUTO_FREE char *stamp = utc_now(false);
    AUTO_FREE char *stem = string_format(RESULTS_FOLDER "/%s-%s", stamp, mode);
    return folder_create(RESULTS_FOLDER, error) ? folder_create_numbered(stem, error) : NULL;
}

char *output_folder_create(const struct options *options, struct error *error)
{
    const char *named = options->out;
    if (named && !folder_create(named, error))
        return NULL;
    char *folder = named ? string_copy(named) : create_unique_folder(options->mode, error);
    if (!folder)
        return NULL;
    /* A real write, since permissions do not show a full disk. */
    AUTO_FREE char *probe = string_format("%s/.writable-%d", folder, (int)getpid());
    if (file_replace(probe, "\n", 1, error) && unlink(probe) == 0)
        return folder;
    fail(error, "cannot store results in %s: %s", folder, strerror(errno));
    free(folder);
    return NULL;
}

void output_folder_abandon(const struct options *options, const char *out)
{
    if (out && !options->out)
        rmdir(out);
}

struct result result_begin(const char *mode, const char *directory, uint64_t seed)
{
    return (struct result){
        .version = string_copy(JOSTLE_VERSION),
        .mode = string_copy(mode),
        .started = utc_now(true),
        .commit = commit_under_test(directory),
        .seed = string_format("%" PRIu64, seed),
    };
}

int result_store(const struct options *options, struct result *result,
                 const struct result *baseline, const char *out, int interruption,
                 struct error *error)
{
    if (interruption) {
        free(result->interrupted);
        result->interrupted = string_format("SIG%s", sigabbrev_np(interruption));
    }
    reports_conclude(result, options->baseline ? baseline : NULL);
    int status = reports_store(result, out, error) ? result_exit_status(result) : EXIT_UNTESTED;
    return interruption ? EXIT_BY_SIGNAL + interruption : status;
}

void result_print(const struct options *options, const struct result *result, const char *out)
{
    if (options->json)
        reports_print_json(stdout, result);
    else
        reports_print(stdout, result, out);
}
