#include "harness/scenario/settings.h"

#include "harness/common/memory.h"
#include "harness/common/values.h"
#include "harness/scenario/services.h"

#include <signal.h>
#include <string.h>

const char *const expect_keys[] = {"kind",     "signal",    "status", "output",
                                   "function", "diagnosis", "test",   NULL};
const char *const requirement_keys[] = {"file", "program", "probe", "reason", NULL};
const char *const actor_keys[] = {"function", "threads", NULL};

/* Each read_ function replaces what its field held. */

static void clear_strings(char ***strings)
{
    strings_free(*strings);
    *strings = NULL;
}

static bool read_description(struct json *json, const cJSON *item, void *field)
{
    return json_string(json, item, field);
}

bool settings_read_text(struct json *json, const cJSON *item, void *field)
{
    return json_string(json, item, field) &&
           (!item || *item->valuestring || json_fail(json, item, "this cannot be empty"));
}

/* Where text is meant, users also write 4 for "4". */
char *settings_text_or_number(struct json *json, const cJSON *item)
{
    char *text = NULL;
    if (cJSON_IsNumber(item))
        return string_format("%.15g", item->valuedouble);
    return json_string(json, item, &text) ? text : NULL;
}

static bool read_pattern(struct json *json, const cJSON *item, void *field)
{
    struct error why;
    return settings_read_text(json, item, field) &&
           (!item || check_pattern(item->valuestring, &why) ||
            json_fail(json, item, "%s", why.text));
}

static bool read_duration(struct json *json, const cJSON *item, void *field)
{
    return json_duration(json, item, field);
}

static bool read_bytes(struct json *json, const cJSON *item, void *field)
{
    struct error why;
    AUTO_FREE char *text = settings_text_or_number(json, item);
    return text && (parse_bytes(text, field, &why) || json_fail(json, item, "%s", why.text));
}

static bool read_count(struct json *json, const cJSON *item, void *field)
{
    return json_long(json, item, 1, SCENARIO_MAX_COUNT, field);
}

static bool read_jobs(struct json *json, const cJSON *item, void *field)
{
    return json_int(json, item, 1, CELL_MAX_JOBS, field);
}

static bool read_flag(struct json *json, const cJSON *item, void *field)
{
    return json_bool(json, item, field);
}

static bool read_perturb(struct json *json, const cJSON *item, void *field)
{
    return json_choice(json, item, perturb_names, field);
}

static bool read_texts(struct json *json, const cJSON *item, void *field)
{
    clear_strings(field);
    return json_strings(json, item, field);
}

bool settings_read_words(struct json *json, const cJSON *item, char ***env, char ***words)
{
    struct error why;
    clear_strings(env);
    clear_strings(words);
    if (cJSON_IsString(item)) {
        if (!parse_command(item->valuestring, env, words, &why))
            return json_fail(json, item, "%s", why.text);
    } else if (json_array(json, item)) {
        JSON_EACH (word, item)
            arrput(*words, settings_text_or_number(json, word));
    }
    return !json->failed &&
           ((*words && ***words) || json_fail(json, item, "the command names no program"));
}

/* A step, such as a build or a probe, has no environment of its own, so env(1) sets its variables.
 */
static bool read_step(struct json *json, const cJSON *item, void *field)
{
    char ***words = field, **env = NULL;
    if (item && settings_read_words(json, item, &env, words) && env) {
        arrins(env, 0, string_copy("env"));
        EACH (word, *words)
            arrput(env, string_copy(*word));
        strings_free(*words);
        *words = strings_copy(env);
    }
    strings_free(env);
    return !json->failed;
}

static bool read_command(struct json *json, const cJSON *item, void *field)
{
    struct settings *settings = field;
    return settings_read_words(json, item, &settings->command_env,
                               &settings->cell.workload.command);
}

static bool read_tests(struct json *json, const cJSON *item, void *field)
{
    static const char *const keys[] = {"list", NULL};
    struct test_source *tests = field;
    clear_strings(&tests->list);
    tests->is_suite = !cJSON_IsNull(item);
    if (!tests->is_suite || string_equal(cJSON_GetStringValue(item), "auto"))
        return true;
    if (!cJSON_IsObject(item))
        return json_fail(json, item, "expected \"auto\" or {\"list\": COMMAND}");
    const cJSON *list = json_object(json, item, keys) ? json_require(json, item, "list") : NULL;
    if (!cJSON_IsString(list))
        return read_step(json, list, &tests->list);
    AUTO_FREE char *line = NULL;
    if (settings_read_text(json, list, &line))
        tests->list = command_for_shell(line);
    return !json->failed;
}

/* Appends: of two values for a name, cells get the later. */
bool settings_read_env(struct json *json, const cJSON *item, void *field)
{
    char ***env = field;
    if (!json_object(json, item, NULL))
        return false;
    for (const cJSON *variable = item->child; variable; variable = variable->next) {
        if (!*variable->string || strchr(variable->string, '='))
            return json_fail(json, variable, "a variable's name cannot be empty or hold =");
        AUTO_FREE char *value = settings_text_or_number(json, variable);
        if (!value)
            return false;
        arrput(*env, string_format("%s=%s", variable->string, value));
    }
    return true;
}

/* A side of the matrix: choices among `names`, or thread counts if that is NULL. */
static bool read_axis(struct json *json, const cJSON *item, const char *const *names, int **axis)
{
    arrfree(*axis);
    JSON_EACH (element, item) {
        int value = 0;
        if (!(names ? json_choice(json, element, names, &value)
                    : json_int(json, element, 1, SCENARIO_MAX_THREADS, &value)))
            return false;
        EACH (earlier, *axis)
            if (*earlier == value)
                return json_fail(json, element, "this value is repeated");
        arrput(*axis, value);
    }
    return *axis || json_fail(json, item, "the list is empty");
}

static bool read_threads(struct json *json, const cJSON *item, void *field)
{
    return read_axis(json, item, NULL, field);
}

static bool read_placements(struct json *json, const cJSON *item, void *field)
{
    return read_axis(json, item, placement_names, field);
}

bool settings_read_signal(struct json *json, const cJSON *item, char **name)
{
    if (!json_string(json, item, name) || !item)
        return !json->failed;
    const char *bare = item->valuestring + (strncasecmp(item->valuestring, "SIG", 3) ? 0 : 3);
    for (int number = 1; number < NSIG; number++) {
        if (sigabbrev_np(number) && !strcasecmp(sigabbrev_np(number), bare)) {
            free(*name);
            *name = string_format("SIG%s", sigabbrev_np(number));
            return true;
        }
    }
    return json_fail(json, item, "\"%.80s\" is not a signal such as SIGSEGV or SIGABRT", *name);
}

static bool read_expect(struct json *json, const cJSON *item, void *field)
{
    static const char *const outcomes[] = {"pass", "fail", NULL};
    struct expectation *expect = field;
    int fails = true, kind = -1;
    expectation_release(expect);
    if (!cJSON_IsObject(item)) {
        json_choice(json, item, outcomes, &fails);
    } else if (json_object(json, item, expect_keys)) {
        json_choice(json, json_get(item, "kind"), failure_kind_names + 1, &kind);
        settings_read_signal(json, json_get(item, "signal"), &expect->signal);
        json_int(json, json_get(item, "status"), 1, 255, &expect->exit_status);
        read_pattern(json, json_get(item, "output"), &expect->output);
        read_pattern(json, json_get(item, "function"), &expect->function);
        read_pattern(json, json_get(item, "diagnosis"), &expect->diagnosis);
        read_pattern(json, json_get(item, "test"), &expect->test);
    }
    expect->fails = fails;
    expect->kind = kind + 1;
    if (expect->signal && expect->exit_status)
        json_fail(json, item, "no failure has both a signal and a status");
    return !json->failed;
}

static bool read_requirements(struct json *json, const cJSON *item, void *field)
{
    struct requirement **requirements = field;
    requirements_free(*requirements);
    *requirements = NULL;
    JSON_EACH (element, item) {
        struct requirement need = {0};
        json_object(json, element, requirement_keys);
        settings_read_text(json, json_get(element, "file"), &need.file);
        settings_read_text(json, json_get(element, "program"), &need.program);
        read_step(json, json_get(element, "probe"), &need.probe);
        settings_read_text(json, json_get(element, "reason"), &need.reason);
        if (!!need.file + !!need.program + !!need.probe != 1)
            json_fail(json, element, "give exactly one of \"file\", \"program\" and \"probe\"");
        if (!json->failed && !need.reason)
            need.reason = need.probe ? string_format("the probe %s failed", need.probe[0])
                                     : string_format("%s is missing", need.file ?: need.program);
        arrput(*requirements, need);
    }
    return !json->failed;
}

static bool read_services(struct json *json, const cJSON *item, void *field)
{
    return services_read(json, item, field);
}

static void clear_actors(struct actor **actors)
{
    EACH (actor, *actors)
        free(actor->function);
    arrfree(*actors);
}

static bool read_actors(struct json *json, const cJSON *item, void *field)
{
    struct actor **actors = field;
    clear_actors(actors);
    JSON_EACH (element, item) {
        struct actor actor = {0};
        if (!cJSON_IsObject(element)) {
            settings_read_text(json, element, &actor.function);
        } else if (json_object(json, element, actor_keys)) {
            const cJSON *threads = json_get(element, "threads");
            settings_read_text(json, json_require(json, element, "function"), &actor.function);
            if (string_equal(cJSON_GetStringValue(threads), "{threads}"))
                actor.threads = ACTOR_THREADS_OF_CELL;
            else
                json_int(json, threads, 1, SCENARIO_MAX_THREADS, &actor.threads);
        }
        arrput(*actors, actor);
    }
    if (arrlen(*actors) > SCENARIO_MAX_ACTORS)
        json_fail(json, item, "more than the limit of %d actors", SCENARIO_MAX_ACTORS);
    return !json->failed;
}

#define FIELD(name) offsetof(struct settings, name)

static const struct {
    const char *key;
    bool (*read)(struct json *json, const cJSON *item, void *field);
    size_t offset;
} table[] = {
    [SETTING_COMMAND] = {"command", read_command, 0},
    [SETTING_LIBRARY] = {"library", settings_read_text, FIELD(library)},
    [SETTING_SETUP] = {"setup", settings_read_text, FIELD(setup)},
    [SETTING_ACTORS] = {"actors", read_actors, FIELD(actors)},
    [SETTING_CHECK] = {"check", settings_read_text, FIELD(check)},
    [SETTING_ITERATIONS] = {"iterations", read_count, FIELD(iterations)},
    [SETTING_MAX_GROWTH] = {"max_growth", read_bytes, FIELD(max_growth)},
    [SETTING_ENV] = {"env", settings_read_env, FIELD(cell.workload.env)},
    [SETTING_BUILD] = {"build", read_step, FIELD(cell.build)},
    [SETTING_RESET] = {"reset", read_step, FIELD(cell.reset)},
    [SETTING_REQUIRES] = {"requires", read_requirements, FIELD(cell.requirements)},
    [SETTING_TESTS] = {"tests", read_tests, FIELD(cell.tests)},
    [SETTING_SERVICES] = {"services", read_services, FIELD(cell.workload.services)},
    {"description", read_description, FIELD(description)},
    {"directory", settings_read_text, FIELD(cell.workload.directory)},
    {"stdin", settings_read_text, FIELD(cell.workload.input)},
    {"threads", read_threads, FIELD(threads)},
    {"placement", read_placements, FIELD(placements)},
    {"time", read_duration, FIELD(cell.time)},
    {"trials", read_count, FIELD(cell.trials)},
    {"timeout", read_duration, FIELD(cell.timeout)},
    {"max_stall", read_duration, FIELD(cell.max_stall)},
    {"jobs", read_jobs, FIELD(cell.jobs)},
    {"strict", read_flag, FIELD(cell.strict)},
    {"perturb", read_perturb, FIELD(cell.perturb)},
    {"expect", read_expect, FIELD(cell.expect)},
    {"failure", read_pattern, FIELD(cell.failure)},
    {"ignore", read_pattern, FIELD(cell.ignore)},
    {"focus", read_texts, FIELD(cell.focus)},
    {"accept", read_texts, FIELD(cell.accept)},
    {"recipes", settings_read_text, FIELD(cell.recipes)},
};

const char **settings_keys(const char *const *others)
{
    const char **keys = NULL;
    for (size_t i = 0; i < COUNT_OF(table); i++)
        arrput(keys, table[i].key);
    for (; others && *others; others++)
        arrput(keys, *others);
    arrput(keys, NULL);
    return keys;
}

/* The workload is whichever of command and library was named last. */
static bool choose_workload(struct json *json, const cJSON *object, struct settings *settings)
{
    bool command = json_get(object, "command");
    if (!command && json_get(object, "library")) {
        clear_strings(&settings->cell.workload.command);
        clear_strings(&settings->command_env);
    }
    if (command && json_get(object, "library"))
        return json_fail(json, json_get(object, "library"),
                         "give a command or a library, not both");
    return true;
}

bool settings_read(struct json *json, const cJSON *object, struct settings *settings)
{
    for (const cJSON *item = object ? object->child : NULL; item; item = item->next) {
        for (size_t i = 0; i < COUNT_OF(table); i++) {
            if (strcmp(table[i].key, item->string) != 0)
                continue;
            if (!table[i].read(json, item, (char *)settings + table[i].offset))
                return false;
            if (i < SETTINGS_NAMED)
                settings->source[i] = item;
        }
    }
    return choose_workload(json, object, settings);
}

void settings_release(struct settings *settings)
{
    cell_release(&settings->cell);
    strings_free(settings->command_env);
    arrfree(settings->threads);
    arrfree(settings->placements);
    free(settings->description);
    free(settings->library);
    free(settings->setup);
    free(settings->check);
    clear_actors(&settings->actors);
}
