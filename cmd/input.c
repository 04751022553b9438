/* Standard input for trials. Each must read the same bytes, so a stream is saved first. */
#include "cmd/invocation.h"

#include "harness/common/files.h"
#include "harness/common/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MAX_SAVED_BYTES = 64 << 20,
    /* CI systems and ssh leave an open pipe that never speaks, so patience must be short. */
    FIRST_WAIT_MS = 30,
    LATER_WAIT_MS = 1000,
};

static bool save_stream(int descriptor, bool patient, const char *out, char **path,
                        struct error *error)
{
    char *content = NULL, chunk[65536];
    struct pollfd watch = {descriptor, POLLIN, 0};
    ssize_t got = 1;
    while (got > 0 && arrlen(content) <= MAX_SAVED_BYTES) {
        if (poll(&watch, 1, patient ? -1 : content ? LATER_WAIT_MS : FIRST_WAIT_MS) == 0) {
            fprintf(stderr,
                    "jostle: standard input is open but silent, so trials get %td bytes of it; "
                    "--stdin - waits for more\n",
                    arrlen(content));
            break;
        }
        got = read(descriptor, chunk, sizeof chunk);
        if (got > 0)
            memcpy(arraddnptr(content, got), chunk, got);
    }
    bool ok = got >= 0 || !(patient || content) ||
              fail(error, "cannot read the input for trials: %s", strerror(errno));
    if (arrlen(content) > MAX_SAVED_BYTES)
        ok = fail(error, "piped input is over the limit of %d MB; name a file with --stdin",
                  MAX_SAVED_BYTES >> 20);
    if (ok && content) {
        AUTO_FREE char *saved = path_join(out, "stdin");
        ok = file_replace(saved, content, arrlenu(content), error);
        *path = realpath(saved, NULL);
    }
    arrfree(content);
    return ok;
}

bool input_prepare(const struct options *options, const char *out, char **path, struct error *error)
{
    /* Unasked, only a hunt takes our own input, and only as much as is on offer. */
    const char *named = options->input;
    if (!named && strcmp(options->mode, "hunt") != 0)
        return true;
    bool own = !named || !strcmp(named, "-"), ok = true;
    int descriptor = own ? STDIN_FILENO : open(named, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (descriptor < 0 || fstat(descriptor, &status) != 0)
        return fail(error, "cannot read %s: %s", own ? "standard input" : named, strerror(errno));
    AUTO_FREE char *link = string_format("/proc/self/fd/%d", descriptor);
    if (S_ISREG(status.st_mode) && status.st_nlink && lseek(descriptor, 0, SEEK_CUR) == 0)
        *path = realpath(link, NULL);
    if (!*path && (named || !S_ISCHR(status.st_mode)))
        ok = save_stream(descriptor, named, out, path, error);
    if (!own)
        close(descriptor);
    if (ok && named && !*path) /* empty, which must still replace a scenario's own input */
        *path = string_copy("/dev/null");
    return ok;
}
