/* Reading the reports of ASan, TSan, MSan, LSan and UBSan, as gcc and clang print them. */
#include "harness/common/text.h"
#include "harness/explain/scene.h"
#include "harness/program/policy.h"

#include <ctype.h>
#include <string.h>

enum { MOST_STACKS = 6 };

static const char runtime_error[] = ": runtime error: ";

/* Leaves "file" of "folder/file:12:5". */
static void read_position(char *text, struct frame *frame)
{
    for (char *colon; (colon = strrchr(text, ':')) && isdigit((unsigned char)colon[1]);) {
        frame->line = (int)strtol(colon + 1, NULL, 10);
        *colon = '\0';
    }
    if (frame->line)
        frame->file = string_copy(basename(text));
    frame->system =
        policy_is_system_code(NULL, text) || strstr(text, "sanitizer") || strstr(text, "/sysdeps/");
}

/* Cuts the last word off, and returns it. */
static char *last_word(char *text, const char *opening)
{
    char *last = NULL;
    for (char *at = text; (at = strstr(at, opening)); at++)
        last = at;
    if (last)
        *last = '\0';
    return last ? last + strlen(opening) : NULL;
}

/* "#1 0x4011 in f(int) a.c:3", "#1 f a.c:3 (a.out+0x11)" or "#1 0x4011 (/lib/libc.so.6+0x27)" */
static struct frame read_frame(char *line)
{
    struct frame frame = {0};
    last_word(line, " (BuildId: ");
    char *text = line + strcspn(line, " "), *plus = strstr(text, "+0x");
    char *module = plus ? last_word(text, " (") : NULL;
    if (module && module < plus) {
        *plus = '\0';
        frame.module = string_copy(basename(module));
        frame.offset = strtoull(plus + 1, NULL, 16);
    }
    char *space = strrchr(text, ' ');
    if (space && (strchr(space, '/') || strchr(space, '.') || strstr(space, "<null>")))
        read_position(last_word(text, " "), &frame);
    text += strspn(text, " ");
    if (!strncmp(text, "0x", 2))
        text = strstr(text, " in ") ? strstr(text, " in ") + 4 : strchr(text, '\0');
    if (*text && strncmp(text, "<null>", 6) != 0)
        frame.function = string_format("%.*s", (int)strcspn(text + 1, "(") + 1, text);
    frame.system |= policy_is_system_code(frame.function, NULL) ||
                    (frame.module && module_is_system(frame.module));
    return frame;
}

/* Addresses and pids are left out. */
static char *read_headline(const char *line)
{
    const char *start = strstr(line, "Sanitizer: ");
    if (!start) {
        start = strstr(line, runtime_error);
        return start
                   ? string_format("UndefinedBehaviorSanitizer: %s", start + strlen(runtime_error))
                   : string_copy("a sanitizer's report");
    }
    while (start > line && isalpha((unsigned char)start[-1]))
        start--;
    char *headline = string_copy(start);
    static const char *const ends[] = {" on ", " (pid", " 0x", " in thread"};
    for (size_t i = 0; i < COUNT_OF(ends); i++)
        while (last_word(headline, ends[i]))
            ;
    return headline;
}

struct sanitizer_report sanitizer_parse(const char *text)
{
    AUTO_FREE char *clean = text_clean(text);
    char *rest = clean, *first = strsep(&rest, "\n");
    struct sanitizer_report report = {.headline = read_headline(first)};
    const char *title = "";
    for (char *line; (line = strsep(&rest, "\n")) && strncmp(line, "SUMMARY: ", 9) != 0;) {
        line += strspn(line, " ");
        if (strstr(line, runtime_error))
            break;
        if (*line != '#' || !isdigit((unsigned char)line[1])) {
            title = line;
            continue;
        }
        if (!report.stacks || line[1] == '0') {
            if (arrlen(report.stacks) == MOST_STACKS)
                break;
            char *heading = string_format("%.*s", (int)strcspn(title, ":"), title);
            arrput(report.stacks, ((struct titled_stack){.title = heading}));
        }
        arrput(arrlast(report.stacks).frames, read_frame(line));
    }
    /* Unless asked for a stack, UBSan gives only a position. */
    if (!report.stacks && last_word(first, runtime_error)) {
        struct frame frame = {0};
        read_position(first, &frame);
        arrput(report.stacks, (struct titled_stack){0});
        arrput(report.stacks[0].frames, frame);
    }
    return report;
}

void sanitizer_release(struct sanitizer_report *report)
{
    EACH (stack, report->stacks) {
        free(stack->title);
        frames_free(stack->frames);
    }
    arrfree(report->stacks);
    free(report->headline);
}

uint64_t sanitizer_signature(const struct sanitizer_report *report)
{
    /* UBSan goes on to quote values. */
    uint64_t kind = hash_bytes(report->headline, strcspn(report->headline, "-0123456789"));
    /* Either side of a data race may be the one that is caught. */
    long sides = strstr(report->headline, "data race") ? 2 : 1;
    uint64_t functions = 0;
    for (long i = 0; i < sides && i < arrlen(report->stacks); i++) {
        const struct frame *culprit = frames_culprit(report->stacks[i].frames);
        functions += hash_text(culprit->function ? culprit->function : culprit->file);
    }
    return hash_mix(kind, functions);
}

bool sanitizer_says(const struct scene *scene, const char *words)
{
    const char *report = scene->outcome->sanitizer_report;
    return report && memmem(report, strcspn(report, "\n"), words, strlen(words));
}
