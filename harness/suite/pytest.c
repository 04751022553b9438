/* pytest: a plugin writes down what was collected, and each test then runs under pytest. */
#include "harness/suite/listing.h"

#include "harness/common/files.h"
#include "harness/common/memory.h"
#include "harness/common/names.h"
#include "harness/suite/arguments.h"
#include "harness/suite/environment.h"

#include <string.h>

#define PLUGIN_NAME "jostle_listing"
#define SKIPPED "^[0-9]+ skipped(, [0-9]+ (deselected|warnings?))* in [0-9]"

__asm__(".pushsection .rodata\n"
        "pytest_plugin: .incbin \"harness/suite/pytest_plugin.py\"\n"
        ".byte 0\n"
        ".popsection");
extern const char pytest_plugin[] __attribute__((visibility("hidden")));

/* How many words start pytest, as in "pytest", "python3 -m pytest" or "uv run pytest"; or 0. */
static long count_launcher(char *const *words)
{
    static const char *const names[] = {"pytest", "pytest-3", "py.test", "py.test-3", NULL};
    for (long i = 0; i < arrlen(words); i++)
        if (names_find(names, basename(words[i])) >= 0 &&
            (!i || !strcmp(words[i - 1], "-m") || !strcmp(words[i - 1], "run")))
            return i + 1;
    return 0;
}

static bool recognises(const struct workload *workload)
{
    return count_launcher(workload->command);
}

static bool collect(struct listing *listing)
{
    AUTO_FREE char *plugin = path_join(listing->scratch, PLUGIN_NAME ".py");
    if (!file_replace(plugin, pytest_plugin, strlen(pytest_plugin), listing->error))
        return false;
    struct workload pytest = workload_copy(&listing->suite->workload);
    const char *folders = environment_get(pytest.env, "PYTHONPATH") ?: "";
    const char *plugins = environment_get(pytest.env, "PYTEST_PLUGINS") ?: "";
    AUTO_FREE char *more_folders =
        string_format("%s%s%s", listing->scratch, *folders ? ":" : "", folders);
    AUTO_FREE char *more_plugins = string_format(PLUGIN_NAME "%s%s", *plugins ? "," : "", plugins);
    environment_set(&pytest.env, "PYTHONPATH", more_folders);
    environment_set(&pytest.env, "PYTEST_PLUGINS", more_plugins);
    AUTO_FREE char *printed =
        listing_run(listing, &pytest, strings_copy(pytest.command), LISTING_MAY_BUILD);
    workload_release(&pytest);
    return printed;
}

static bool add_test(struct listing *listing, const cJSON *item, char *const *shared)
{
    char **command = strings_copy(shared);
    arguments_add(&command, listed_text(item, "selector"), NULL);
    struct cell *test = listing_add(listing, listed_text(item, "name"), NULL, command);
    if (!test)
        return false;
    test->skip_output = string_copy(SKIPPED);
    test->skip_reason = string_copy(cJSON_GetStringValue(json_get(item, "skip")));
    return true;
}

static bool list(struct listing *listing)
{
    size_t length;
    AUTO_FREE char *text =
        collect(listing) ? listing_read(listing, PLUGIN_NAME ".json", &length) : NULL;
    if (!text)
        return false;
    char *const *words = listing->suite->workload.command;
    char **shared = NULL;
    for (long i = 0, launcher = count_launcher(words); i < launcher; i++)
        arrput(shared, string_copy(words[i]));
    struct json json;
    bool ok = json_parse(&json, "pytest's list", text, length, listing->error) &&
              json_strings(&json, json_get(json.root, "options"), &shared);
    JSON_EACH (item, json_get(json.root, "tests"))
        ok = ok && add_test(listing, item, shared);
    json_close(&json);
    strings_free(shared);
    return ok;
}

const struct test_runner pytest_runner = {recognises, list};
