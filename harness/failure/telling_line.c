/* Picking the line of a test's output that says what went wrong. */
#include "harness/failure/transcript.h"

#include "harness/common/memory.h"
#include "harness/common/random.h"
#include "harness/common/text.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

enum { LINE_COLUMNS = 160 };

/* The most telling first. A framework's closing tally says less than the check that failed. */
static const struct sign {
    const char *shape;
    int following; /* the lines after it that finish what it says */
} signs[] = {
    {"*:[0-9]*: failure", 4},      /* GoogleTest */
    {"*:[0-9]*: failed:", 3},      /* Catch2 */
    {"*panicked at *:[0-9]*:", 1}, /* Rust */
    {"*assert*[ ']fail*", 0},      /* C and GLib */
    {"*error: *", 0},
    {"*exception: *", 0},
    {"*panicked at*", 0},
    {"panic: *", 0}, /* Go */
    {"*_test.go:[0-9]*: *", 0},
    {"E   *", 0}, /* pytest */
    {"*expected*", 0},
    {"*assert*", 0},
    {"*fatal*", 0},
    {"*fail*", 0},
    {"*error*", 0},
    {"*", 0}, /* which may be no complaint at all */
};

static bool is_letter(char byte)
{
    return isalnum((unsigned char)byte) || byte == '_' || (byte & 0x80);
}

static bool has_words(const char *line)
{
    while (*line && (!is_letter(*line) || *line == '_'))
        line++;
    return *line;
}

/* How many bytes at `at` differ from run to run or from build to build: a value, or a place. */
static size_t variable_bytes(const char *line, const char *at)
{
    bool opens = at == line || !is_letter(at[-1]);
    const char *closing = opens && strchr("'\"", *at) ? strchr(at + 1, *at) : NULL;
    if (closing)
        return (size_t)(closing + 1 - at);
    if (at != line && at[-1] != ' ')
        return 0;
    size_t length = strcspn(at, " ");
    for (size_t i = 0; i < length; i++)
        if (at[i] == '/' || (at[i] == ':' && isdigit((unsigned char)at[i + 1])))
            return length;
    return 0;
}

static uint64_t hash_words(const char *line)
{
    /* C puts the program's name first, and GLib the values last. */
    const char *start = strstr(line, "Assertion `") ?: line;
    const char *end = strstr(line, "): (") ?: strchr(line, '\0');
    uint64_t hash = 1;
    for (const char *at = start; at < end;) {
        size_t skipped = variable_bytes(start, at), length = 0;
        bool has_digit = false;
        for (; !skipped && is_letter(at[length]); length++)
            has_digit |= isdigit((unsigned char)at[length]) != 0;
        if (length && !has_digit)
            hash = hash_mix(hash, hash_bytes(at, length));
        at += skipped + length ?: 1;
    }
    return hash;
}

struct telling_line telling_line_find(const char *output)
{
    AUTO_FREE char *clean = text_clean(output);
    char **lines = NULL;
    long best = -1;
    const struct sign *last = &signs[COUNT_OF(signs) - 1], *best_sign = last;
    for (char *rest = clean, *line; (line = strsep(&rest, "\n"));) {
        arrput(lines, line + strspn(line, " \t"));
        for (const struct sign *sign = signs; sign <= best_sign && has_words(line); sign++) {
            if (fnmatch(sign->shape, arrlast(lines), FNM_CASEFOLD) == 0) {
                best = arrlen(lines) - 1;
                best_sign = sign;
            }
        }
    }
    struct telling_line telling = {0};
    if (best >= 0) {
        AUTO_FREE char *joined = string_copy(lines[best]);
        /* A blank line ends the message, and so does one of GoogleTest's marks. */
        for (long i = best + 1; i <= best + best_sign->following && i < arrlen(lines) &&
                                *lines[i] && strncmp(lines[i], "[  ", 3) != 0;
             i++)
            string_append(&joined, " %s", lines[i]);
        telling.words = best_sign == last ? 0 : hash_words(joined);
        joined[text_fit(joined, LINE_COLUMNS)] = '\0';
        telling.text = text_clean_line(joined);
    }
    arrfree(lines);
    return telling;
}
