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
    uint64_t dropped;
    size_t length;
    bool matches_failure, matches_ignore;
    char head[CAPTURE_HEAD]; /* once the window has moved on */
    char report[CAPTURE_REPORT];
    char window[WINDOW_BYTES + 1];
};

static struct pattern failure, ignore, sanitizer = {.text = SANITIZER_REPORT};
static struct stream streams[1 + MOST_SERVICES], server_start;
static struct {
    int ends[2];
    ino_t inode;
} pipes[1 + MOST_SERVICES];
static int stream_count;
static struct capture *capture;

static void set_pattern(struct pattern *pattern, const char *text)
{
    if (pattern->is_compiled)
        regfree(&pattern->compiled);
    *pattern = (struct pattern){.text = text};
}

void output_set_patterns(const char *failure_text, const char *ignore_text)
{
    set_pattern(&failure, failure_text);
    set_pattern(&ignore, ignore_text);
}

bool output_prepare(int services)
{
    for (; stream_count <= services; stream_count++) {
        int *ends = pipes[stream_count].ends;
        struct stat status;
        if (pipe2(ends, O_CLOEXEC) != 0 || fstat(ends[0], &status) != 0)
            return false;
        fcntl(ends[0], F_SETFL, O_NONBLOCK);
        pipes[stream_count].inode = status.st_ino;
    }
    return true;
}

int output_read_end(int stream)
{
    return pipes[stream].ends[0];
}

int output_write_end(int stream)
{
    return pipes[stream].ends[1];
}

bool output_is_pipe(ino_t inode)
{
    for (int i = 0; i < stream_count; i++)
        if (inode == pipes[i].inode)
            return true;
    return false;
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

static void search(struct stream *stream, bool failed)
{
    stream->window[stream->length] = '\0';
    const char *found = NULL;
    if (!*stream->report &&
        (strstr(stream->window, "Sanitizer: ") || strstr(stream->window, ": runtime error: ")))
        found = find(&sanitizer, stream->window);
    if (found) {
        while (found > stream->window && found[-1] != '\n')
            found--;
        snprintf(stream->report, sizeof stream->report, "%.*s", CAPTURE_REPORT - 1, found);
    }
    if (failed || *stream->report) {
        stream->matches_failure = stream->matches_failure || find(&failure, stream->window);
        stream->matches_ignore = stream->matches_ignore || find(&ignore, stream->window);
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
    for (int i = 0; i < stream_count; i++) {
        copy_stream(&streams[i], after_server_start ? &server_start : &empty);
        fcntl(output_write_end(i), F_SETFL, 0); /* the last trial may have made it non-blocking */
    }
}

void output_keep_as_server_start(void)
{
    output_drain();
    copy_stream(&server_start, streams);
}

static void move_window(struct stream *stream)
{
    search(stream, true);
    if (!stream->dropped)
        memcpy(stream->head, stream->window, CAPTURE_HEAD);
    stream->dropped += stream->length - CAPTURE_TAIL;
    memmove(stream->window, stream->window + stream->length - CAPTURE_TAIL, CAPTURE_TAIL);
    stream->length = CAPTURE_TAIL;
}

/* Bounded, so that a trial that prints without end cannot keep its timeout from being seen. */
static void drain(struct stream *stream)
{
    for (int reads = 0; reads < READS_AT_ONCE; reads++) {
        if (stream->length == WINDOW_BYTES)
            move_window(stream);
        char *start = stream->window + stream->length;
        ssize_t got =
            read(output_read_end((int)(stream - streams)), start, WINDOW_BYTES - stream->length);
        if (got <= 0)
            return;
        stream->length += (size_t)got;
        for (char *zero = start; (zero = memchr(zero, 0, (size_t)(start + got - zero)));)
            *zero = '?';
    }
}

void output_drain(void)
{
    for (int i = 0; i < stream_count; i++)
        drain(&streams[i]);
}

bool output_of_service_matches(int index, const char *text)
{
    static struct pattern patterns[MOST_SERVICES];
    struct pattern *pattern = &patterns[index];
    if (!string_equal(pattern->text, text)) { /* as when it has a {port} */
        if (pattern->is_compiled)
            regfree(&pattern->compiled);
        free((char *)pattern->text);
        *pattern = (struct pattern){.text = string_copy(text)};
    }
    struct stream *stream = &streams[index + 1];
    drain(stream);
    stream->window[stream->length] = '\0';
    return find(pattern, stream->window);
}

static void keep_head_and_tail(const struct stream *stream, char *kept)
{
    uint64_t printed = stream->dropped + stream->length;
    if (printed <= CAPTURE_HEAD + CAPTURE_TAIL)
        memcpy(kept, stream->window, stream->length + 1);
    else
        snprintf(kept, sizeof capture->output, "%.*s\n[%llu bytes left out]\n%.*s", CAPTURE_HEAD,
                 stream->dropped ? stream->head : stream->window,
                 (unsigned long long)(printed - CAPTURE_HEAD - CAPTURE_TAIL), CAPTURE_TAIL,
                 stream->window + stream->length - CAPTURE_TAIL);
}

void output_finish(bool failed, struct reply *reply)
{
    output_drain();
    *capture->sanitizer_report = '\0';
    for (int i = 0; i < stream_count; i++) {
        struct stream *stream = &streams[i];
        search(stream, failed);
        reply->matches_failure |= stream->matches_failure;
        reply->matches_ignore |= stream->matches_ignore;
        if (*stream->report)
            memcpy(capture->sanitizer_report, stream->report, strlen(stream->report) + 1);
        keep_head_and_tail(stream, i ? capture->service_output[i - 1] : capture->output);
    }
    reply->printed_bytes = streams->dropped + streams->length;
}
