/* A trial's output: all of it is searched as it passes, and its head and tail are kept. */
#include "harness/supervise/guardian/guardian.h"

#include "harness/common/memory.h"

#include <fcntl.h>
#include <regex.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { WINDOW_BYTES = 1 << 20, READS_AT_ONCE = 64 };

#define SANITIZER_REPORT                                                                           \
    "(ERROR|WARNING): [A-Za-z]+Sanitizer: |:[0-9]+:[0-9]+: runtime error: |\\): runtime error: "

struct pattern {
    const char *text;
    regex_t compiled;
    bool is_compiled;
};

struct stream {
    char head[CAPTURE_HEAD]; /* once the window has moved on */
    char report[CAPTURE_REPORT];
    uint64_t dropped;
    bool matches_failure, matches_ignore;
    size_t length;
    char window[WINDOW_BYTES + 1];
};

static struct pattern failure, ignore, sanitizer = {.text = SANITIZER_REPORT};
static struct stream stream, server_start;
static struct capture *capture;
static int ends[2];
static ino_t pipe_inode;

int output_prepare(const char *failure_text, const char *ignore_text, int *write_end)
{
    failure.text = failure_text;
    ignore.text = ignore_text;
    struct stat status;
    if (pipe2(ends, O_CLOEXEC) != 0 || fstat(ends[0], &status) != 0)
        return -1;
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    pipe_inode = status.st_ino;
    *write_end = ends[1];
    return ends[0];
}

bool output_is_pipe(ino_t inode)
{
    return inode == pipe_inode;
}

static const char *find(struct pattern *pattern, const char *text)
{
    if (!pattern->is_compiled && *pattern->text)
        pattern->is_compiled =
            regcomp(&pattern->compiled, pattern->text, REG_EXTENDED | REG_NEWLINE) == 0;
    regmatch_t match;
    if (!pattern->is_compiled || regexec(&pattern->compiled, text, 1, &match, 0) != 0)
        return NULL;
    return text + match.rm_so;
}

static void search(bool failed)
{
    stream.window[stream.length] = '\0';
    const char *found = NULL;
    if (!*stream.report &&
        (strstr(stream.window, "Sanitizer: ") || strstr(stream.window, ": runtime error: ")))
        found = find(&sanitizer, stream.window);
    if (found) {
        while (found > stream.window && found[-1] != '\n')
            found--;
        snprintf(stream.report, sizeof stream.report, "%.*s", CAPTURE_REPORT - 1, found);
    }
    if (failed || *stream.report) {
        stream.matches_failure = stream.matches_failure || find(&failure, stream.window);
        stream.matches_ignore = stream.matches_ignore || find(&ignore, stream.window);
    }
}

static void copy_stream(struct stream *to, const struct stream *from)
{
    if (from->dropped)
        memcpy(to->head, from->head, sizeof to->head);
    memcpy(to->report, from->report, strlen(from->report) + 1);
    memcpy(to->window, from->window, from->length);
    to->dropped = from->dropped;
    to->matches_failure = from->matches_failure;
    to->matches_ignore = from->matches_ignore;
    to->length = from->length;
}

void output_begin(struct capture *into, bool after_server_start)
{
    static struct stream empty;
    capture = into;
    copy_stream(&stream, after_server_start ? &server_start : &empty);
    fcntl(ends[1], F_SETFL, 0); /* the last trial may have made it non-blocking */
}

void output_keep_as_server_start(void)
{
    output_drain();
    copy_stream(&server_start, &stream);
}

static void move_window(void)
{
    search(true);
    if (!stream.dropped)
        memcpy(stream.head, stream.window, CAPTURE_HEAD);
    stream.dropped += stream.length - CAPTURE_TAIL;
    memmove(stream.window, stream.window + stream.length - CAPTURE_TAIL, CAPTURE_TAIL);
    stream.length = CAPTURE_TAIL;
}

/* Bounded, so that a trial that prints without end cannot keep its timeout from being seen. */
void output_drain(void)
{
    for (int reads = 0; reads < READS_AT_ONCE; reads++) {
        if (stream.length == WINDOW_BYTES)
            move_window();
        char *start = stream.window + stream.length;
        ssize_t got = read(ends[0], start, WINDOW_BYTES - stream.length);
        if (got <= 0)
            return;
        stream.length += (size_t)got;
        for (char *zero = start; (zero = memchr(zero, 0, (size_t)(start + got - zero)));)
            *zero = '?';
    }
}

void output_finish(bool failed, struct reply *reply)
{
    output_drain();
    search(failed);
    reply->matches_failure = stream.matches_failure;
    reply->matches_ignore = stream.matches_ignore;
    reply->printed_bytes = stream.dropped + stream.length;
    memcpy(capture->sanitizer_report, stream.report, strlen(stream.report) + 1);
    if (reply->printed_bytes <= CAPTURE_HEAD + CAPTURE_TAIL)
        memcpy(capture->output, stream.window, stream.length + 1);
    else
        snprintf(capture->output, sizeof capture->output, "%.*s\n[%llu bytes left out]\n%.*s",
                 CAPTURE_HEAD, stream.dropped ? stream.head : stream.window,
                 (unsigned long long)(reply->printed_bytes - CAPTURE_HEAD - CAPTURE_TAIL),
                 CAPTURE_TAIL, stream.window + stream.length - CAPTURE_TAIL);
}
