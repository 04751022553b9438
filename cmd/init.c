#include "cmd/invocation.h"

#include "harness/common/json.h"
#include "harness/common/json_layout.h"
#include "harness/common/memory.h"
#include "harness/suite/suite.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

static char *scenario_text(const struct cell *cell, const char *list)
{
    const struct workload *workload = &cell->workload;
    static const int thread_counts[] = {2, 8};
    AUTO_FREE char *name = workload_name(workload);
    cJSON *file = cJSON_CreateObject(), *scenario = cJSON_CreateObject();
    cJSON_AddNumberToObject(file, "format", JSON_FORMAT);
    cJSON_AddItemToArray(cJSON_AddArrayToObject(file, "scenarios"), scenario);
    cJSON_AddStringToObject(scenario, "name", name);
    cJSON *command = cJSON_AddArrayToObject(scenario, "command");
    cJSON *env = cJSON_AddObjectToObject(scenario, "env");
    bool counts_threads = false;
    EACH (word, workload->command) {
        cJSON_AddItemToArray(command, cJSON_CreateString(*word));
        counts_threads = counts_threads || strstr(*word, "{threads}");
    }
    EACH (variable, workload->env) {
        AUTO_FREE char *key = string_copy(*variable);
        char *value = key;
        strsep(&value, "=");
        cJSON_DeleteItemFromObjectCaseSensitive(env, key);
        cJSON_AddStringToObject(env, key, value);
        counts_threads = counts_threads || strstr(*variable, "{threads}");
    }
    if (!workload->env)
        cJSON_DeleteItemFromObjectCaseSensitive(scenario, "env");
    if (list)
        cJSON_AddStringToObject(cJSON_AddObjectToObject(scenario, "tests"), "list", list);
    else if (cell->tests.is_suite)
        cJSON_AddStringToObject(scenario, "tests", "auto");
    if (counts_threads)
        cJSON_AddItemToObject(scenario, "threads",
                              cJSON_CreateIntArray(thread_counts, COUNT_OF(thread_counts)));
    cJSON_AddStringToObject(scenario, "placement", "free");
    char *text = json_layout(file);
    cJSON_Delete(file);
    return text;
}

static bool write_new_file(const char *text, struct error *error)
{
    FILE *file = fopen(DEFAULT_SCENARIO_FILE, "wxe");
    if (!file)
        return fail(error, "cannot create " DEFAULT_SCENARIO_FILE ": %s", strerror(errno));
    bool written = fputs(text, file) >= 0;
    if (fclose(file) == 0 && written)
        return true;
    fail(error, "cannot write " DEFAULT_SCENARIO_FILE ": %s", strerror(errno));
    unlink(DEFAULT_SCENARIO_FILE);
    return false;
}

int init_main(const struct options *options, struct error *error)
{
    struct cell cell;
    struct error not_a_runner;
    bool ok = suite_from_options(&cell, options, error);
    cell.tests.is_suite = ok && suite_check(&cell, options->list ? error : &not_a_runner);
    ok = ok && (cell.tests.is_suite || !options->list);
    AUTO_FREE char *text = ok ? scenario_text(&cell, options->list) : NULL;
    ok = ok && write_new_file(text, error);
    cell_release(&cell);
    if (ok)
        puts("Wrote " DEFAULT_SCENARIO_FILE ". Try it with: jostle run");
    return ok ? 0 : EXIT_UNTESTED;
}
