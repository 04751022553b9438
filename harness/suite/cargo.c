/*
 * Cargo builds the test programs and then starts each through a "target runner". Ours only records
 * the directory, arguments and variables that the program would get, so nothing here depends on
 * how Cargo lays out its files. Each program then lists its own tests.
 */
#include "harness/suite/listing.h"

#include "harness/common/files.h"
#include "harness/common/memory.h"
#include "harness/suite/arguments.h"
#include "harness/suite/environment.h"

#include <string.h>

#define RECORD_FILE "starts"
#define RECORD_VARIABLE "JOSTLE_RECORD"
/* Strings that end in NUL: the directory, the number of words, the words, the variables, and "". */
#define RECORDER                                                                                   \
    "target.'cfg(all())'.runner = ['sh', '-c', '{ printf \"%s\\0\" \"$PWD\" $# \"$@\"; "           \
    "cat /proc/$$/environ; printf \"\\0\"; } >>\"$" RECORD_VARIABLE "\"', 'sh']"
#define TEST_SUFFIX ": test"
#define NONE_RAN "^test result: ok\\. 0 passed"

/* An stb_ds map, from a test program's path to its target, or from a test's name to nothing. */
struct entry {
    char *key, *value;
};

static bool recognises(const struct workload *workload)
{
    char *const *words = workload->command;
    if (strcmp(basename(words[0]), "cargo") != 0)
        return false;
    long index = 1;
    while (index < arrlen(words) && (*words[index] == '-' || *words[index] == '+'))
        index++;
    return index < arrlen(words) && (!strcmp(words[index], "test") || !strcmp(words[index], "t"));
}

/* With --list, the doctests are named and not run. */
static char **recording_command(char *const *words)
{
    char **command = arguments_drop(words, OPTIONS("--no-run", "--message-format="));
    char **for_programs = NULL;
    long end = 0;
    while (end < arrlen(command) && strcmp(command[end], "--") != 0)
        end++;
    for (long i = end; i < arrlen(command); i++)
        arrput(for_programs, command[i]);
    arrsetlen(command, end);
    arguments_add(&command, "--message-format=json-render-diagnostics", "--config", RECORDER,
                  for_programs ? NULL : "--", NULL);
    arguments_take(&command, for_programs);
    arguments_add(&command, "--list", NULL);
    return command;
}

/* Cuts a line of a list down to the test's name. False if it names none. */
static bool cut_to_name(char *line)
{
    size_t length = strlen(line), suffix = strlen(TEST_SUFFIX);
    if (length <= suffix || strcmp(line + length - suffix, TEST_SUFFIX) != 0)
        return false;
    line[length - suffix] = '\0';
    return true;
}

static bool read_messages(struct listing *listing, char *text, struct entry **targets)
{
    for (char *line; (line = strsep(&text, "\n"));) {
        if (cut_to_name(line)) {
            struct cell *test =
                listing_add(listing, line, NULL, strings_copy(listing->suite->workload.command));
            if (!test)
                return false;
            test->skip_reason = string_copy("a doctest has no program that outlasts its run");
            continue;
        }
        cJSON *message = cJSON_Parse(line);
        const cJSON *target = json_get(message, "target");
        if (cJSON_IsTrue(json_get(json_get(message, "profile"), "test"))) {
            const char *kind = cJSON_GetStringValue(json_first(json_get(target, "kind")));
            struct entry entry = {string_copy(listed_text(message, "executable")),
                                  string_format("%s/%s", kind ?: "", listed_text(target, "name"))};
            shputs(*targets, entry);
        }
        cJSON_Delete(message);
    }
    return true;
}

static const char *next_string(const char **at, const char *end)
{
    const char *string = *at < end ? *at : "";
    *at += strlen(string) + (*at < end);
    return string;
}

static struct workload read_start(const struct cell *suite, const char **at, const char *end)
{
    struct workload start = {.env = strings_copy(suite->workload.env),
                             .directory = string_copy(next_string(at, end))};
    long count = strtol(next_string(at, end), NULL, 10);
    for (long i = 1; i < count; i++)
        arrput(start.command, string_copy(next_string(at, end)));
    next_string(at, end); /* our own --list */
    for (const char *variable; *(variable = next_string(at, end));)
        if (strncmp(variable, RECORD_VARIABLE "=", strlen(RECORD_VARIABLE "=")) != 0)
            environment_adopt(&start.env, variable);
    return start;
}

static struct cell *add_test(struct listing *listing, const struct workload *start,
                             const char *name, const char *origin, char **command)
{
    struct cell *test = listing_add(listing, name, origin, command);
    if (!test)
        return NULL;
    workload_move(&test->workload, start->directory);
    EACH (variable, start->env)
        environment_put(&test->workload.env, *variable);
    const char *threads = arguments_find(start->command, OPTIONS("--test-threads="));
    test->serial = string_equal(threads ?: environment_get(start->env, "RUST_TEST_THREADS"), "1");
    return test;
}

static char *run_list(struct listing *listing, const struct workload *start, const char *option)
{
    char **command = strings_copy(start->command);
    arguments_add(&command, "--list", option, NULL);
    return listing_run(listing, start, command, LISTING_QUICK);
}

static bool list_program(struct listing *listing, const struct workload *start, const char *origin)
{
    bool runs_ignored = arguments_find(start->command, OPTIONS("--ignored", "--include-ignored"));
    AUTO_FREE char *all = run_list(listing, start, NULL);
    AUTO_FREE char *marked =
        all && !runs_ignored ? run_list(listing, start, "--ignored") : string_copy("");
    struct entry *ignored = NULL;
    for (char *rest = marked, *line; (line = strsep(&rest, "\n"));)
        if (cut_to_name(line))
            shput(ignored, line, NULL);
    bool ok = all && marked;
    for (char *rest = all, *name; ok && (name = strsep(&rest, "\n"));) {
        if (!cut_to_name(name))
            continue;
        char **command = NULL;
        arguments_add(&command, start->command[0], "--exact", name, NULL);
        arguments_take(
            &command,
            arguments_pick(start->command, OPTIONS("--ignored", "--include-ignored", "--nocapture",
                                                   "--no-capture", "--show-output")));
        struct cell *test = add_test(listing, start, name, origin, command);
        if ((ok = test)) {
            test->skip_output = string_copy(NONE_RAN);
            test->skip_reason =
                shgeti(ignored, name) < 0 ? NULL : string_copy("the test is ignored");
        }
    }
    shfree(ignored);
    return ok;
}

/* A target with `harness = false` may not know --list, so it is one test. */
static bool add_program(struct listing *listing, const struct workload *start, const char *target)
{
    const char *path = start->command[0];
    AUTO_FREE char *origin =
        string_format("%s/%s", environment_get(start->env, "CARGO_PKG_NAME") ?: "", target);
    if (program_holds(path, ".rodata", "RUST_TEST_THREADS") ||
        program_holds(path, ".dynstr", "test_main_static"))
        return list_program(listing, start, origin);
    return add_test(listing, start, origin, NULL, strings_copy(start->command));
}

static bool add_programs(struct listing *listing, struct entry *targets)
{
    size_t length;
    AUTO_FREE char *record = listing_read(listing, RECORD_FILE, &length);
    bool ok = record || fail(listing->error, "Cargo is set to start its tests through a target "
                                             "runner; unset that, or name them with --list");
    for (const char *at = record; ok && at < record + length;) {
        struct workload start = read_start(listing->suite, &at, record + length);
        const char *target = start.command ? shget(targets, start.command[0]) : NULL;
        ok = !target || add_program(listing, &start, target);
        workload_release(&start);
    }
    return ok;
}

static bool list(struct listing *listing)
{
    struct workload cargo = workload_copy(&listing->suite->workload);
    cargo.has_placeholders = false; /* what cargo passes on is kept for the trials */
    AUTO_FREE char *record = path_join(listing->scratch, RECORD_FILE);
    environment_set(&cargo.env, RECORD_VARIABLE, record);
    AUTO_FREE char *messages =
        listing_run(listing, &cargo, recording_command(cargo.command), LISTING_MAY_BUILD);
    workload_release(&cargo);
    struct entry *targets = NULL;
    bool ok = messages && read_messages(listing, messages, &targets) &&
              (!targets || add_programs(listing, targets));
    for (long i = 0; i < shlen(targets); i++) {
        free(targets[i].key);
        free(targets[i].value);
    }
    shfree(targets);
    return ok;
}

const struct test_runner cargo_runner = {recognises, list};
