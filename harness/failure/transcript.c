#include "harness/failure/transcript.h"

#include "harness/common/memory.h"
#include "harness/common/text.h"

#include <fnmatch.h>
#include <string.h>

/* What a line says of the test that it names. */
enum says {
    BEGINS = 1,
    FAILS = 2,
    ENDS = 4,
    HEADS = 8, /* the lines that follow are about it */
    PASSES = 16,
};

/* The name follows `prefix` up to the first of `stops`, in a line that has the whole `shape`. */
static const struct mark {
    const char *prefix, *shape, *stops[3];
    unsigned says;
} marks[] = {
    /* GoogleTest and cmocka, whose tallies start with a number */
    {"[ RUN      ] ", "*", {0}, BEGINS | HEADS},
    {"[       OK ] ", "*", {" ("}, PASSES | ENDS},
    {"[  SKIPPED ] ", "[!0-9]*", {" ("}, ENDS},
    {"[  FAILED  ] ", "[!0-9]*", {", where ", " ("}, FAILS | ENDS},
    /* Go */
    {"=== RUN   ", "*", {0}, BEGINS | HEADS},
    {"--- PASS: ", "*", {" ("}, PASSES | ENDS},
    {"--- FAIL: ", "* (*s)", {" ("}, FAILS | ENDS | HEADS},
    /* Rust */
    {"test ", "* ... FAILED", {" ... "}, FAILS | ENDS},
    {"test ", "* ... ok", {" ... "}, PASSES | ENDS},
    {"---- ", "* stdout ----", {" stdout ----"}, HEADS},
    /* pytest and unittest */
    {"FAILED ", "*.py::*", {" - "}, FAILS | ENDS},
    {"ERROR ", "*.py::*", {" - "}, FAILS | ENDS},
    {"__", "* [!_]* _*", {" _"}, HEADS},
    {"_ ", "[!_]* _", {" _"}, HEADS}, /* where a name is too long for more */
    {"FAIL: ", "test* (*)", {0}, FAILS | HEADS},
    {"ERROR: ", "test* (*)", {0}, FAILS | HEADS},
    /* TAP, where a failure that is marked as to do is expected */
    {"not ok ", "*# [Tt][Oo][Dd][Oo]*", {" #"}, ENDS},
    {"not ok ", "*", {" - ", " #"}, FAILS | ENDS},
    {"ok ", "[0-9]*", {" #"}, PASSES | ENDS},
};

/* Catch2 puts a test's name between two rules, and then each failed check. */
#define CATCH_RULE "-------------------------------------------------------------------------------"
#define CATCH_FAILURE "*: FAILED:"
#define CLOSING_RULE "[[=]=====*"

#define TAP_PLAN "1.."

struct reader {
    char *heading; /* the test that the lines are about just now, or NULL */
    enum { OUTSIDE_RULES, AFTER_RULE, BETWEEN_RULES } rules;
};

struct reading {
    char *name; /* NULL for a line that names no test */
    unsigned says;
};

static char *name_after(const struct mark *mark, const char *rest)
{
    if (*mark->prefix == '_')
        rest += strspn(rest, "_ ");
    if (strstr(mark->prefix, "ok "))
        rest += strspn(rest, "0123456789 -");
    size_t length = strlen(rest);
    for (const char *const *stop = mark->stops; *stop; stop++) {
        const char *found = memmem(rest, length, *stop, strlen(*stop));
        length = found ? (size_t)(found - rest) : length;
    }
    return length ? string_format("%.*s", (int)length, rest) : NULL;
}

static struct reading read_mark(const char *line)
{
    line += strspn(line, " ");
    for (const struct mark *mark = marks; mark < marks + COUNT_OF(marks); mark++) {
        size_t length = strlen(mark->prefix);
        if (strncmp(line, mark->prefix, length) == 0 && fnmatch(mark->shape, line + length, 0) == 0)
            return (struct reading){name_after(mark, line + length), mark->says};
    }
    return (struct reading){0};
}

static struct reading read_line(struct reader *reader, const char *line)
{
    struct reading reading = {0};
    if (!strcmp(line, CATCH_RULE)) {
        reader->rules = reader->rules == OUTSIDE_RULES ? AFTER_RULE : OUTSIDE_RULES;
        reading.says = reader->rules == AFTER_RULE ? ENDS : 0;
    } else if (reader->rules == AFTER_RULE) {
        reader->rules = BETWEEN_RULES;
        reading = (struct reading){string_copy(line), HEADS};
    } else if (fnmatch(CATCH_FAILURE, line, 0) == 0) {
        reading = (struct reading){string_copy(reader->heading), FAILS | HEADS};
    } else {
        reading = read_mark(line);
    }
    if (reading.says || fnmatch(CLOSING_RULE, line, 0) == 0) {
        free(reader->heading);
        reader->heading = reading.says & HEADS ? string_copy(reading.name) : NULL;
    }
    return reading;
}

/* Go fails a test together with its part, and names the whole first. */
static void add_failed(char ***failed, const char *name)
{
    EACH (known, *failed) {
        size_t length = strlen(*known);
        if (strncmp(name, *known, length) != 0 || (name[length] && name[length] != '/'))
            continue;
        free(*known);
        *known = string_copy(name);
        return;
    }
    arrput(*failed, string_copy(name));
}

struct transcript transcript_read(const char *output)
{
    struct transcript transcript = {0};
    struct reader reader = {0};
    AUTO_FREE char *clean = text_clean(output);
    for (char *rest = clean, *line; (line = strsep(&rest, "\n"));) {
        struct reading reading = read_line(&reader, line);
        if (reading.name && (reading.says & FAILS))
            add_failed(&transcript.failed, reading.name);
        if (reading.says & (BEGINS | ENDS)) {
            free(transcript.running);
            transcript.running = reading.says & BEGINS ? string_copy(reading.name) : NULL;
        }
        free(reading.name);
    }
    free(reader.heading);
    return transcript;
}

void transcript_release(struct transcript *transcript)
{
    strings_free(transcript->failed);
    free(transcript->running);
}

bool transcript_ends_in_pass(const char *output)
{
    AUTO_FREE char *clean = text_clean(output);
    long passed = 0, planned = 1;
    bool complains = false;
    for (char *rest = clean, *line; (line = strsep(&rest, "\n"));) {
        struct reading reading = read_mark(line);
        struct telling_line telling = telling_line_find(line);
        free(reading.name);
        free(telling.text);
        if (reading.says & FAILS)
            return false;
        if (!strncmp(line, TAP_PLAN, strlen(TAP_PLAN)))
            planned = strtol(line + strlen(TAP_PLAN), NULL, 10);
        passed += (reading.says & PASSES) != 0;
        complains = !(reading.says & PASSES) &&
                    (complains || (reading.says & BEGINS) || (telling.words && *line != '#'));
    }
    return passed && passed >= planned && !complains;
}

char *transcript_skip_reason(const char *output)
{
    AUTO_FREE char *clean = text_clean(output);
    for (char *rest = clean, *line; (line = strsep(&rest, "\n"));) {
        bool is_tap =
            !strncmp(line, "ok ", strlen("ok ")) || !strncmp(line, TAP_PLAN, strlen(TAP_PLAN));
        const char *directive = is_tap ? strchr(line, '#') : NULL;
        if (!directive)
            continue;
        directive += strspn(directive, "# ");
        if (strncasecmp(directive, "skip", strlen("skip")) != 0)
            continue;
        const char *reason = directive + strcspn(directive, " :");
        reason += strspn(reason, " :");
        return *reason ? text_clean_line(reason) : NULL;
    }
    return telling_line_find(output).text;
}

/* pytest heads the lines of "file.py::Class::test" with "Class.test". */
static bool names_test(const char *name, const char *test)
{
    const char *path_end = strstr(test, ".py::");
    if (!strcmp(name, test) || !path_end)
        return !strcmp(name, test);
    for (test = path_end + strlen(".py::"); *name; name++, test++) {
        if (*name == '.' && !strncmp(test, "::", 2))
            test++;
        else if (*name != *test)
            return false;
    }
    return !*test;
}

char *transcript_of_test(const char *output, const char *test)
{
    struct reader reader = {0};
    AUTO_FREE char *clean = text_clean(output);
    char *kept = allocate(strlen(clean) + 2), *end = kept;
    for (char *rest = clean, *line; (line = strsep(&rest, "\n"));) {
        AUTO_FREE char *named = read_line(&reader, line).name;
        const char *owner = named ?: reader.heading;
        if (!owner || names_test(owner, test))
            end = stpcpy(stpcpy(end, line), rest ? "\n" : "");
    }
    free(reader.heading);
    return kept;
}
