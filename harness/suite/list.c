/* Any other runner: a command of the user's prints one name a line, and {test} stands for it. */
#include "harness/suite/listing.h"

#include "harness/common/memory.h"
#include "harness/suite/placeholder.h"

#include <regex.h>
#include <string.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* TAP, as GLib and libuv print it: a plan of no tests, or a skipped first test that is the last. */
#define TAP_SKIP "^1\\.\\.0( |$)|^ok 1 .*# *[Ss][Kk][Ii][Pp].*\n(#.*\n|1\\.\\.1\n)*\\'"

static bool recognises(const struct workload *workload)
{
    return placeholder_is_in(workload->command) || placeholder_is_in(workload->env);
}

/* GLib lists its tests inside a TAP stream, among a plan and comments. */
static bool is_tap(const char *text)
{
    regex_t plan;
    regcomp(&plan, "^1\\.\\.[0-9]+\r?$", REG_EXTENDED | REG_NEWLINE | REG_NOSUB);
    bool found = regexec(&plan, text, 0, NULL, 0) == 0;
    regfree(&plan);
    return found;
}

static bool is_tap_syntax(const char *line)
{
    return *line == '#' || !strncmp(line, "1..", strlen("1..")) ||
           !strncmp(line, "TAP version ", strlen("TAP version "));
}

static bool add_test(struct listing *listing, const char *name)
{
    const struct workload *suite = &listing->suite->workload;
    struct cell *test =
        listing_add(listing, name, NULL, placeholder_fill_command(suite->command, name));
    if (!test)
        return false;
    EACH (variable, test->workload.env) {
        AUTO_FREE char *unfilled = *variable;
        *variable = placeholder_fill(unfilled, name);
    }
    test->skip_output = string_copy(TAP_SKIP);
    return true;
}

static bool list(struct listing *listing)
{
    const struct cell *suite = listing->suite;
    AUTO_FREE char *text =
        listing_run(listing, &suite->workload, strings_copy(suite->tests.list), LISTING_QUICK);
    if (!text)
        return false;
    struct {
        char *key;
        bool value;
    } *seen = NULL;
    size_t mark = strlen(BYTE_ORDER_MARK);
    char *rest = text + (strncmp(text, BYTE_ORDER_MARK, mark) ? 0 : mark);
    bool ok = true, in_tap = is_tap(rest);
    for (char *name; ok && (name = strsep(&rest, "\r\n"));) {
        if (!name[strspn(name, " \t")] || (in_tap && is_tap_syntax(name)) ||
            shgeti(seen, name) >= 0)
            continue;
        shput(seen, name, true);
        ok = add_test(listing, name);
    }
    shfree(seen);
    return ok;
}

const struct test_runner list_runner = {recognises, list};
