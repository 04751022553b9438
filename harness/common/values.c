#include "harness/common/values.h"

#include "harness/common/memory.h"

#include <ctype.h>
#include <errno.h>
#include <regex.h>
#include <string.h>

#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define BLANKS " \t\r\n"

struct unit {
    const char *names; /* each between spaces */
    double scale;
};

/* Reads a plain decimal and its unit. Returns what follows, or NULL. */
static const char *read_quantity(const char *text, const struct unit *units, double *value)
{
    char *end;
    text += strspn(text, BLANKS);
    *value = strtod(text, &end);
    if (end == text || end != text + strspn(text, DIGITS "."))
        return NULL;
    end += strspn(end, BLANKS);
    size_t length = strspn(end, LETTERS);
    AUTO_FREE char *name = string_format(" %.*s ", (int)length, end);
    for (; units->names; units++) {
        if (strcasestr(units->names, name)) {
            *value *= units->scale;
            return end + length + strspn(end + length, BLANKS);
        }
    }
    return NULL;
}

bool parse_duration(const char *text, double *seconds, struct error *error)
{
    static const struct unit units[] = {
        {"  ", 1}, /* no unit, which only a lone number may have */
        {" us ", 1e-6},
        {" ms ", 1e-3},
        {" s sec secs second seconds ", 1},
        {" m min mins minute minutes ", 60},
        {" h hour hours ", 3600},
        {0},
    };
    double total = 0, part;
    const char *rest = text;
    do {
        rest = read_quantity(rest, units + (strpbrk(text, LETTERS) || rest != text), &part);
        total += part;
    } while (rest && *rest);
    if (!rest)
        return fail(error, "\"%.80s\" is not a duration such as 250ms, 5s, 2m or 1h", text);
    if (total < SHORTEST_DURATION || total > LONGEST_DURATION)
        return fail(error, "\"%.80s\" must be more than zero and at most a year", text);
    *seconds = total;
    return true;
}

bool parse_bytes(const char *text, long *bytes, struct error *error)
{
    static const struct unit units[] = {
        {"  b ", 1}, {" k kb kib ", 0x1p10}, {" m mb mib ", 0x1p20}, {" g gb gib ", 0x1p30}, {0},
    };
    double value;
    const char *rest = read_quantity(text, units, &value);
    if (!rest || *rest || value < 1 || value > 0x1p40)
        return fail(error, "\"%.80s\" is not a size such as 512KB or 2MB, from 1B to 1024GB", text);
    *bytes = (long)value;
    return true;
}

bool parse_count(const char *text, long low, long high, long *count, struct error *error)
{
    char *end;
    errno = 0;
    long value = strtol(text, &end, 10);
    if (errno || end == text || *end || value < low || value > high)
        return fail(error, "\"%.80s\" is not a whole number from %ld to %ld", text, low, high);
    *count = value;
    return true;
}

bool check_pattern(const char *pattern, struct error *error)
{
    regex_t compiled;
    int status = regcomp(&compiled, pattern, REG_EXTENDED | REG_NOSUB);
    if (status == 0) {
        regfree(&compiled);
        return true;
    }
    char cause[128];
    regerror(status, &compiled, cause, sizeof cause);
    return fail(error, "\"%.200s\" is not a POSIX extended expression: %s", pattern, cause);
}

/* Copies one word without its quoting. Returns what follows, or NULL. */
static const char *read_word(const char *at, char *word, struct error *error)
{
    char quote = 0;
    for (; *at && (quote || !strchr(BLANKS, *at)); at++) {
        if (*at == '\\' && at[1] && quote != '\'' && (!quote || strchr("\"\\$`\n", at[1]))) {
            if (*++at != '\n')
                *word++ = *at;
        } else if (quote ? *at == quote : *at == '\'' || *at == '"') {
            quote = quote ? 0 : *at;
        } else if (!quote && strchr("|&;<>`", *at)) {
            fail(error, "%c needs a shell: quote it, or write sh -c '...'", *at);
            return NULL;
        } else {
            *word++ = *at;
        }
    }
    *word = 0;
    if (quote)
        fail(error, "the quote %c is never closed", quote);
    return quote ? NULL : at;
}

bool parse_command(const char *text, char ***env, char ***words, struct error *error)
{
    AUTO_FREE char *word = allocate(strlen(text) + 1);
    bool named = false;
    while (*(text += strspn(text, BLANKS))) {
        if (!strncmp(text, "\\\n", 2)) {
            text += 2;
            continue;
        }
        size_t name = strspn(text, LETTERS DIGITS "_");
        named = named || !name || text[name] != '=' || isdigit((unsigned char)*text);
        if (!(text = read_word(text, word, error)))
            return false;
        char ***list = named ? words : env;
        arrput(*list, string_copy(word));
    }
    return named || fail(error, "the command names no program");
}

bool pattern_matches(const char *pattern, const char *text)
{
    regex_t compiled;
    if (!text || regcomp(&compiled, pattern, REG_EXTENDED | REG_NEWLINE | REG_NOSUB) != 0)
        return false;
    bool found = regexec(&compiled, text, 0, NULL, 0) == 0;
    regfree(&compiled);
    return found;
}
