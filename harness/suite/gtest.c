/* GoogleTest: the program writes its tests as JSON, and a filter runs one of them. */
#include "harness/suite/listing.h"

#include "harness/common/files.h"
#include "harness/common/memory.h"
#include "harness/suite/arguments.h"
#include "harness/suite/environment.h"

#include <string.h>

#define LIST_FILE "tests.json"
#define FILTER_SYNTAX "*?:-" /* a filter has no way to quote these */
#define SKIPPED "\\[  SKIPPED \\]|:[0-9]+: Skipped$|Running 0 tests from"

static bool recognises(const struct workload *workload)
{
    EACH (word, workload->command)
        if (!strncmp(*word, "--gtest_", strlen("--gtest_")))
            return true;
    struct error unused;
    const char *program = workload->command[0];
    AUTO_FREE char *path =
        strchr(program, '/')
            ? workload_path(workload, program)
            : program_locate(program, environment_get(workload->env, "PATH"), &unused);
    /* The library is either linked in, with its help text, or called to register each test. */
    return path && (program_holds(path, ".rodata", "contains tests written using Google Test") ||
                    program_holds(path, ".dynstr", "MakeAndRegisterTestInfo"));
}

/* GoogleTest escapes each byte past ASCII as if it were a character, which a parser would encode.
 */
static void restore_bytes(char *text)
{
    char *to = text;
    while (*text) {
        if (!strncmp(text, "\\u00", 4) && text[4] >= '8' && text[5]) {
            *to++ = (char)strtol((char[]){text[4], text[5], 0}, NULL, 16);
            text += strlen("\\u00XX");
            continue;
        }
        if (*text == '\\' && text[1])
            *to++ = *text++;
        *to++ = *text++;
    }
    *to = '\0';
}

/* Appends the names that the user's filter selects, or else all of them. */
static bool read_names(struct listing *listing, bool all, char ***names)
{
    const struct workload *workload = &listing->suite->workload;
    char **command = strings_copy(workload->command);
    arguments_add(&command, "--gtest_list_tests", all ? "--gtest_filter=*" : NULL, NULL);
    arrput(command, string_format("--gtest_output=json:%s/" LIST_FILE, listing->scratch));
    size_t length;
    AUTO_FREE char *printed = listing_run(listing, workload, command, LISTING_QUICK);
    AUTO_FREE char *text = printed ? listing_read(listing, LIST_FILE, &length) : NULL;
    if (!text)
        return printed && fail(listing->error,
                               "%s wrote no list of tests, as GoogleTest would; "
                               "name its tests with --list",
                               workload->command[0]);
    restore_bytes(text);
    struct json json;
    json_parse(&json, "GoogleTest's list", text, strlen(text), listing->error);
    JSON_EACH (group, json_require(&json, json.root, "testsuites"))
        JSON_EACH (test, json_get(group, "testsuite"))
            arrput(*names,
                   string_format("%s.%s", listed_text(group, "name"), listed_text(test, "name")));
    json_close(&json);
    return !json.failed;
}

/* A pattern for a name, with ? for each of `unquotable`. */
static char *pattern_for(const char *name, const char *unquotable)
{
    char *pattern = string_copy(name);
    for (char *at = pattern; (at = strpbrk(at, unquotable)); at++)
        *at = '?';
    return pattern;
}

static bool filter_matches(const char *pattern, const char *name)
{
    while (*name && (*pattern == *name || *pattern == '?'))
        pattern++, name++;
    return !*pattern && !*name;
}

/* Excludes the other tests that its pattern lets in. False if that excludes this one too. */
static bool write_filter(char **filter, const char *name, char *const *all_names)
{
    AUTO_FREE char *pattern = pattern_for(name, FILTER_SYNTAX);
    const char *separator = "-";
    *filter = string_format("--gtest_filter=%s", pattern);
    for (long i = 0; strchr(pattern, '?') && i < arrlen(all_names); i++) {
        if (!filter_matches(pattern, all_names[i]) || !strcmp(name, all_names[i]))
            continue;
        AUTO_FREE char *excluded = pattern_for(all_names[i], "*?:");
        if (filter_matches(excluded, name))
            return false;
        string_append(filter, "%s%s", separator, excluded);
        separator = ":";
    }
    return true;
}

static bool is_disabled(const struct workload *workload, const char *name)
{
    const char *asked = environment_get(workload->env, "GTEST_ALSO_RUN_DISABLED_TESTS") ?: "0";
    EACH (word, workload->command) {
        static const char option[] = "--gtest_also_run_disabled_tests";
        if (!strncmp(*word, option, strlen(option)))
            asked = strchr(*word, '=') ? strchr(*word, '=') + 1 : "1";
    }
    const char *mark = strstr(name, "DISABLED_");
    while (mark && mark > name && !strchr("./", mark[-1]))
        mark = strstr(mark + 1, "DISABLED_");
    return mark && *asked && strchr("0fF", *asked);
}

static bool add_test(struct listing *listing, const char *name, char *const *all_names)
{
    const struct workload *workload = &listing->suite->workload;
    /* Copies that run side by side would all write to the one report. */
    char **command = arguments_drop(
        workload->command, OPTIONS("--gtest_filter=", "--gtest_output=", "--gtest_list_tests"));
    bool is_alone = write_filter(arraddnptr(command, 1), name, all_names);
    struct cell *test = listing_add(listing, name, NULL, command);
    if (!test)
        return false;
    test->skip_output = string_copy(SKIPPED);
    if (is_disabled(workload, name))
        test->skip_reason = string_copy("the test is disabled");
    else if (!is_alone)
        test->skip_reason = string_copy("no GoogleTest filter selects this test alone");
    return true;
}

static bool list(struct listing *listing)
{
    char **names = NULL, **all_names = NULL;
    bool ok = read_names(listing, false, &names);
    EACH (name, names) {
        if (ok && !all_names && strpbrk(*name, FILTER_SYNTAX))
            ok = read_names(listing, true, &all_names);
        ok = ok && add_test(listing, *name, all_names);
    }
    strings_free(names);
    strings_free(all_names);
    return ok;
}

const struct test_runner gtest_runner = {recognises, list};
