/* CTest: it prints each selected test's command and properties as JSON. */
#include "harness/suite/ctest.h"

#include "harness/common/memory.h"
#include "harness/suite/arguments.h"
#include "harness/suite/listing.h"

#include <math.h>
#include <string.h>

#define SKIPPED "Test +#[0-9]+: .*\\*\\*\\*Skipped "

struct project {
    struct listing *listing;
    struct fixture_test *fixture_tests;
    struct {
        const char *key;
        int value;
    } * uses; /* an stb_ds map: how many tests have each name */
};

static bool recognises(const struct workload *workload)
{
    return !strcmp(basename(workload->command[0]), "ctest");
}

/* Has ctest run this test alone, without its fixtures. */
static char **command_through_ctest(const struct workload *ctest, const char *name)
{
    char **command = NULL;
    arguments_add(&command, ctest->command[0], NULL);
    arguments_take(&command, arguments_pick(ctest->command,
                                            OPTIONS("--test-dir=", "--preset=", "-C=",
                                                    "--build-config=", "--resource-spec-file=")));
    arguments_add(&command, "--output-on-failure", "--no-tests=error", "-FA", ".*", "-R", "^",
                  NULL);
    for (const char *at = name; *at; at++)
        string_append(&arrlast(command), "%s%c", strchr("\\^$.[]|()?+*", *at) ? "\\" : "", *at);
    string_append(&arrlast(command), "$");
    return command;
}

/* Cells in other directories share a fixture, so its commands carry their own surroundings. */
static char ***fixture_commands(const struct workload *ctest, const char **names)
{
    char ***commands = NULL;
    EACH (name, names) {
        AUTO_FREE char *directory = workload_path(ctest, ".");
        char **command = NULL;
        arguments_add(&command, "env", "-C", directory, NULL);
        arguments_take(&command, strings_copy(ctest->env));
        arguments_take(&command, command_through_ctest(ctest, *name));
        arrput(commands, command);
    }
    return commands;
}

/* False, with the cell as it was, if only ctest can start the test or judge how it ended. */
static bool run_directly(const cJSON *item, struct cell *test)
{
    static const char *const needs_ctest[] = {"WILL_FAIL", "PASS_REGULAR_EXPRESSION",
                                              "FAIL_REGULAR_EXPRESSION", "RESOURCE_GROUPS",
                                              "TIMEOUT_AFTER_MATCH"};
    for (size_t i = 0; i < COUNT_OF(needs_ctest); i++)
        if (ctest_property(item, needs_ctest[i]))
            return false;
    /* A relative directory starts at the folder that declared the test, which is not listed. */
    const char *directory = cJSON_GetStringValue(ctest_property(item, "WORKING_DIRECTORY"));
    if (!json_get(item, "command") || !directory || *directory != '/')
        return false;
    const cJSON *status = ctest_property(item, "SKIP_RETURN_CODE");
    const cJSON *patterns = ctest_property(item, "SKIP_REGULAR_EXPRESSION");
    AUTO_FREE char *skip_output = ctest_translate_patterns(patterns);
    char **env = strings_copy(test->workload.env);
    if ((status && !status->valueint) || (patterns && !skip_output) ||
        !ctest_apply_environment(item, &env)) {
        strings_free(env);
        return false;
    }
    strings_free(test->workload.env);
    test->workload.env = env;
    JSON_EACH (word, json_get(item, "command"))
        arguments_add(&test->workload.command, cJSON_GetStringValue(word), NULL);
    workload_move(&test->workload, directory);
    test->skip_status = status ? status->valueint : 0;
    test->skip_output = string_copy(skip_output);
    return true;
}

static bool add_test(struct project *project, const cJSON *item)
{
    const struct workload *ctest = &project->listing->suite->workload;
    const char *name = listed_text(item, "name");
    struct cell *test = listing_add(project->listing, name, NULL, NULL);
    if (!test)
        return false;
    bool is_direct = run_directly(item, test);
    if (!is_direct) {
        test->workload.command = command_through_ctest(ctest, name);
        test->skip_output = string_copy(SKIPPED);
    }
    if (cJSON_IsTrue(ctest_property(item, "DISABLED")))
        test->skip_reason = string_copy("the test is disabled");
    else if (!is_direct && shget(project->uses, name) > 1)
        test->skip_reason = string_copy("CTest cannot run this test without its namesake");

    const cJSON *timeout = ctest_property(item, "TIMEOUT");
    const char *usual = arguments_find(ctest->command, OPTIONS("--timeout="));
    test->timeout = fmax(0, timeout ? timeout->valuedouble : strtod(usual ?: "0", NULL));
    test->serial = cJSON_IsTrue(ctest_property(item, "RUN_SERIAL"));
    JSON_EACH (lock, ctest_property(item, "RESOURCE_LOCK"))
        arguments_add(&test->locks, cJSON_GetStringValue(lock), NULL);

    const char **setups = NULL, **cleanups = NULL;
    ctest_fixtures_plan(project->fixture_tests, item, &setups, &cleanups);
    test->setups = fixture_commands(ctest, setups);
    test->cleanups = fixture_commands(ctest, cleanups);
    arrfree(setups);
    arrfree(cleanups);
    return true;
}

static bool list(struct listing *listing)
{
    const struct workload *ctest = &listing->suite->workload;
    /* These would add to the JSON, or silence it. */
    char **command = arguments_drop(ctest->command, OPTIONS("-V", "-VV", "--verbose", "--debug",
                                                            "--extra-verbose", "-Q", "--quiet"));
    arguments_add(&command, "--show-only=json-v1", NULL);
    AUTO_FREE char *text = listing_run(listing, ctest, command, LISTING_MAY_BUILD);
    if (!text || !*text)
        return text;
    struct json json;
    bool ok = json_parse(&json, "CTest's list", text, strlen(text), listing->error);
    const cJSON *tests = json_get(json.root, "tests");
    struct project project = {.listing = listing, .fixture_tests = ctest_fixtures_find(tests)};
    JSON_EACH (item, tests) {
        int uses = shget(project.uses, listed_text(item, "name"));
        shput(project.uses, listed_text(item, "name"), uses + 1);
    }
    JSON_EACH (item, tests)
        ok = ok && (ctest_is_fixture(item) || add_test(&project, item));
    shfree(project.uses);
    ctest_fixtures_free(project.fixture_tests);
    json_close(&json);
    return ok;
}

const struct test_runner ctest_runner = {recognises, list};
