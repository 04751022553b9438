/*
 * Meson. Its introspection gives each test's directory, time limit and protocol, but not the
 * selection, a test setup's variables or `should_fail`. Those come from the log of a rehearsal:
 * the user's own command, with `true` wrapped round every test so that none runs.
 */
#include "harness/suite/listing.h"

#include "harness/common/memory.h"
#include "harness/suite/arguments.h"
#include "harness/suite/environment.h"

#include <math.h>
#include <string.h>

#define LOG_STEM "rehearsal"
#define LOG_FILE LOG_STEM "-true.json" /* Meson adds the wrapper's name */
#define SKIPPED "^Skipped: +1 *$"

struct declared {
    const cJSON *item;
    bool is_added;
};

struct project {
    struct listing *listing;
    char *folder;       /* the build directory */
    bool expands_globs; /* in the name of a test to run */
    struct namesakes {
        const char *key;
        struct declared *value;
    } * by_name; /* an stb_ds map */
};

static bool recognises(const struct workload *workload)
{
    char *const *words = workload->command;
    const char *program = basename(words[0]);
    return (!strcmp(program, "meson") || !strcmp(program, "meson.py")) && arrlen(words) > 1 &&
           !strcmp(words[1], "test");
}

static char *ask_meson(const struct project *project, const char *first, const char *second,
                       const char *third)
{
    const struct workload *meson = &project->listing->suite->workload;
    char **command = NULL;
    arguments_add(&command, meson->command[0], first, second, third, NULL);
    return listing_run(project->listing, meson, command, LISTING_MAY_BUILD);
}

/* Gives the log, with a line for each selected test. */
static char *rehearse(struct listing *listing)
{
    const struct workload *meson = &listing->suite->workload;
    if (arguments_find(meson->command, OPTIONS("--wrapper=", "--gdb", "--benchmark", "--list"))) {
        fail(listing->error, "a suite cannot take Meson's --wrapper, --gdb, --benchmark or --list");
        return NULL;
    }
    char **command =
        arguments_drop(meson->command, OPTIONS("--logbase=", "--maxfail=", "--repeat="));
    arrins(command, 2, string_format("--logbase=%s/" LOG_STEM, listing->scratch));
    arrins(command, 2, string_copy("--wrapper=true"));
    AUTO_FREE char *printed = listing_run(listing, meson, command, LISTING_MAY_BUILD);
    struct error failure = *listing->error;
    size_t length;
    char *log = listing->ending == ENDED_EXITED ? listing_read(listing, LOG_FILE, &length) : NULL;
    /* A test that should fail makes the rehearsal fail, so the status counts only without a log. */
    if (log && *log)
        return log;
    free(log);
    *listing->error = failure;
    return printed ? string_copy("") : NULL;
}

static char **words_of(const cJSON *list)
{
    char **words = NULL;
    JSON_EACH (word, list)
        arrput(words, string_copy(cJSON_GetStringValue(word) ?: ""));
    return words;
}

static bool runs_command_of(const cJSON *logged, const cJSON *declared)
{
    const cJSON *word = json_first(json_get(declared, "cmd"));
    JSON_EACH (candidate, json_get(logged, "command"))
        if (word && cJSON_Compare(candidate, word, true))
            word = word->next;
    return !word;
}

static const char *first_suite(const cJSON *declared)
{
    return cJSON_GetStringValue(json_first(json_get(declared, "suite"))) ?: "";
}

/* The log puts the project and the suites before a name, in a form that varies with the version. */
static struct declared *find_declared(struct project *project, const cJSON *logged)
{
    const char *label = listed_text(logged, "name");
    for (const char *name = label; *name; name++) {
        if (name > label && !strchr(" :", name[-1]))
            continue;
        struct declared *namesakes = shget(project->by_name, name), *found = NULL;
        EACH (test, namesakes) {
            const char *suite = strchrnul(first_suite(test->item), ':');
            if (!test->is_added && runs_command_of(logged, test->item) &&
                (!found || (*suite && memmem(label, name - label, suite + 1, strlen(suite + 1)))))
                found = test;
        }
        if (found)
            return found;
    }
    return NULL;
}

/* Whether --suite, given the first suite of one test, selects another. */
static bool shares_suite(const cJSON *declared, const cJSON *other)
{
    const char *wanted = first_suite(declared);
    JSON_EACH (suite, json_get(other, "suite")) {
        const char *name = cJSON_GetStringValue(suite) ?: "";
        size_t length = strchr(wanted, ':') ? strlen(name) : strcspn(name, ":");
        if (length == strlen(wanted) && !strncmp(name, wanted, length))
            return true;
    }
    return false;
}

static void run_through_meson(struct project *project, const cJSON *declared, struct cell *test)
{
    char *const *given = project->listing->suite->workload.command;
    const char *name = listed_text(declared, "name");
    char ***command = &test->workload.command;
    /* Meson's own time limit would count our pauses, and its log would be shared by all copies. */
    arguments_add(command, given[0], "test", "-C", project->folder, "--no-rebuild", "--verbose",
                  "--logbase=", "--timeout-multiplier=0", NULL);
    arguments_take(command, arguments_pick(given, OPTIONS("--setup=", "--test-args=")));
    arrput(*command, string_format("--suite=%s", first_suite(declared)));
    arrput(*command, string_copy(":"));
    for (const char *at = name; *at; at++) {
        bool is_syntax = project->expands_globs && strchr("*?[", *at);
        string_append(&arrlast(*command), is_syntax ? "[%c]" : "%c", *at);
    }
    test->skip_output = string_copy(SKIPPED);
    struct declared *namesakes = shget(project->by_name, name);
    EACH (other, namesakes)
        if (!test->skip_reason && other->item != declared && shares_suite(declared, other->item))
            test->skip_reason = string_copy("Meson cannot run this test without its namesake");
}

static void run_directly(const struct project *project, const cJSON *declared, const cJSON *logged,
                         struct cell *test)
{
    char **wrapped = words_of(json_get(logged, "command"));
    for (long i = 1; i < arrlen(wrapped); i++)
        arrput(test->workload.command, string_copy(wrapped[i]));
    strings_free(wrapped);
    workload_move(&test->workload,
                  cJSON_GetStringValue(json_get(declared, "workdir")) ?: project->folder);
    const cJSON *variable;
    cJSON_ArrayForEach (variable, json_get(logged, "env")) {
        /* Unless the test sets it, Meson draws this at random. Trials poison the heap anyway. */
        if (string_equal(variable->string, "MALLOC_PERTURB_") &&
            !json_get(json_get(declared, "env"), variable->string))
            continue;
        AUTO_FREE char *assignment =
            string_format("%s=%s", variable->string, cJSON_GetStringValue(variable) ?: "");
        environment_adopt(&test->workload.env, assignment);
    }
}

static bool add_test(struct project *project, const cJSON *logged)
{
    struct listing *listing = project->listing;
    struct declared *found = find_declared(project, logged);
    if (!found) /* a test that two arguments select is logged twice */
        return true;
    found->is_added = true;
    const cJSON *declared = found->item;
    struct cell *test =
        listing_add(listing, listed_text(declared, "name"), first_suite(declared), NULL);
    if (!test)
        return false;
    char *const *given = listing->suite->workload.command;
    const char *multiplier = arguments_find(given, OPTIONS("-t=", "--timeout-multiplier="));
    double timeout = fmax(0, cJSON_GetNumberValue(json_get(declared, "timeout")));
    test->timeout = timeout * fmax(0, strtod(multiplier ?: "1", NULL));
    test->serial = cJSON_IsFalse(json_get(declared, "is_parallel")) ||
                   string_equal(arguments_find(given, OPTIONS("-j=", "--num-processes=")), "1");
    if (!strcmp(listed_text(declared, "protocol"), "tap") ||
        !strcmp(listed_text(logged, "result"), "UNEXPECTEDPASS"))
        run_through_meson(project, declared, test);
    else
        run_directly(project, declared, logged, test);
    if (!test->workload.command) /* as in a cross build with no way to run its programs */
        test->skip_reason = string_copy("Meson cannot run this test here");
    return true;
}

static bool add_tests(struct project *project, const char *introspection, char *log)
{
    struct json json;
    bool ok = json_parse(&json, "Meson's list", introspection, strlen(introspection),
                         project->listing->error);
    JSON_EACH (item, json.root) {
        struct declared *namesakes = shget(project->by_name, listed_text(item, "name"));
        arrput(namesakes, (struct declared){.item = item});
        shput(project->by_name, listed_text(item, "name"), namesakes);
    }
    for (char *line; ok && (line = strsep(&log, "\n")) && *line;) {
        struct json logged;
        ok = json_parse(&logged, "Meson's log", line, strlen(line), project->listing->error) &&
             add_test(project, logged.root);
        json_close(&logged);
    }
    for (long i = 0; i < shlen(project->by_name); i++)
        arrfree(project->by_name[i].value);
    shfree(project->by_name);
    json_close(&json);
    return ok;
}

static bool list(struct listing *listing)
{
    const struct workload *meson = &listing->suite->workload;
    AUTO_FREE char *folder =
        workload_path(meson, arguments_find(meson->command, OPTIONS("-C=")) ?: ".");
    struct project project = {.listing = listing, .folder = folder};
    AUTO_FREE char *log = rehearse(listing);
    if (!log || !*log)
        return log;
    AUTO_FREE char *version = ask_meson(&project, "--version", NULL, NULL);
    project.expands_globs = version && strverscmp(version, "1.2") >= 0;
    AUTO_FREE char *tests = version ? ask_meson(&project, "introspect", "--tests", folder) : NULL;
    return tests && add_tests(&project, tests, log);
}

const struct test_runner meson_runner = {recognises, list};
