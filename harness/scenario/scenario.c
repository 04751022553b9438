/* Walks a file's scenarios and variants, and makes the cells of each from its settings. */
#include "harness/scenario/scenario.h"

#include "harness/common/files.h"
#include "harness/common/memory.h"
#include "harness/common/names.h"
#include "harness/host/host.h"
#include "harness/scenario/per_trial.h"
#include "harness/scenario/services.h"
#include "harness/scenario/settings.h"

#include <errno.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>

struct name_set {
    char *key;
    bool value;
};

struct reader {
    struct json *json;
    const char *folder;
    char *bundled, *host;
    const char **setting_keys, **scenario_keys;
    const cJSON *defaults;
    struct name_set *names;
    double cell_count, expanded_bytes;
    struct cell *cells;
};

/* Where a variant's settings come from; `variant` is NULL in a scenario without any. */
struct layers {
    const cJSON *scenario, *variant;
};

/* What the placeholders of one cell stand for. */
struct scope {
    struct reader *reader;
    const struct settings *settings;
    const char *variant, *threads; /* NULL if the cell has none */
};

static char *fill(const struct scope *scope, enum setting setting, const char *text)
{
    const struct {
        const char *name, *value, *needs;
    } placeholders[] = {
        {"{threads}", scope->threads, "threads"},
        {"{variant}", scope->variant, "variants"},
        {"{bundled}", scope->reader->bundled, NULL},
    };
    if (!text || !strchr(text, '{'))
        return string_copy(text);
    char *filled = NULL;
    size_t length;
    FILE *out = open_memstream(&filled, &length);
    while (*text) {
        size_t i = 0;
        while (i < COUNT_OF(placeholders) &&
               strncmp(text, placeholders[i].name, strlen(placeholders[i].name)) != 0)
            i++;
        if (i == COUNT_OF(placeholders)) {
            fputc(*text++, out);
            continue;
        }
        if (placeholders[i].value)
            fputs(placeholders[i].value, out);
        else
            json_fail(scope->reader->json, scope->settings->source[setting],
                      "%s is used in a scenario that has no \"%s\"", placeholders[i].name,
                      placeholders[i].needs);
        text += strlen(placeholders[i].name);
    }
    fclose(out);
    return filled;
}

static char *absolute(const struct reader *reader, const char *path)
{
    return path ? path_join(reader->folder, path + (strncmp(path, "./", 2) ? 0 : 2)) : NULL;
}

static char *fill_path(const struct scope *scope, enum setting setting, const char *path)
{
    AUTO_FREE char *filled = fill(scope, setting, path);
    return absolute(scope->reader, filled);
}

/* A program's path starts at the file's folder even when it runs in another directory. */
static char **fill_command(const struct scope *scope, enum setting setting, char *const *words)
{
    char **filled = NULL;
    bool moved = scope->settings->cell.workload.directory;
    EACH (word, words) {
        bool is_path = moved && word == words && strchr(*word, '/');
        arrput(filled, (is_path ? fill_path : fill)(scope, setting, *word));
    }
    return filled;
}

static char **fill_env(const struct scope *scope)
{
    char *const *lists[] = {scope->settings->cell.workload.env, scope->settings->command_env};
    struct name_set *names = NULL; /* its indices are those of `env` */
    char **env = NULL;
    sh_new_strdup(names);
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        EACH (variable, lists[i]) {
            int length = (int)strcspn(*variable, "=");
            AUTO_FREE char *name = string_format("%.*s", length, *variable);
            shput(names, name, true);
            ptrdiff_t index = shgeti(names, name);
            char *filled = fill(scope, i ? SETTING_COMMAND : SETTING_ENV, *variable);
            if (env && index < arrlen(env)) {
                free(env[index]);
                env[index] = filled;
            } else {
                arrput(env, filled);
            }
        }
    }
    shfree(names);
    return env;
}

static char *fill_in_service(const char *text, const void *scope)
{
    return fill(scope, SETTING_SERVICES, text);
}

/* A path that starts with {scratch} is absolute once that is filled in. */
static void make_absolute(const struct reader *reader, char **path)
{
    if (!strncmp(*path, "{scratch}", strlen("{scratch}")))
        return;
    AUTO_FREE char *relative = *path;
    *path = absolute(reader, relative);
}

static struct service *fill_services(const struct scope *scope, const char *directory)
{
    const struct workload *model = &scope->settings->cell.workload;
    struct service *services = services_map(model->services, fill_in_service, scope);
    EACH (service, services) {
        if ((service->directory || model->directory) && strchr(service->command[0], '/'))
            make_absolute(scope->reader, &service->command[0]);
        service->directory = service->directory ?: string_copy(directory);
        make_absolute(scope->reader, &service->directory);
    }
    return services;
}

/* Takes over `value`; NULL leaves the option out. */
static void add_option(char ***command, const char *option, char *value)
{
    if (!value)
        return;
    arrput(*command, string_copy(option));
    arrput(*command, value);
}

static char **host_command(const struct scope *scope)
{
    const struct settings *settings = scope->settings;
    char **command = NULL;
    add_option(&command, scope->reader->host, fill_path(scope, SETTING_LIBRARY, settings->library));
    add_option(&command, HOST_SETUP_OPTION, string_copy(settings->setup));
    EACH (actor, settings->actors) {
        bool of_cell = actor->threads == ACTOR_THREADS_OF_CELL ||
                       (actor->threads == ACTOR_THREADS_OR_ONE && scope->threads);
        AUTO_FREE char *threads = of_cell ? fill(scope, SETTING_ACTORS, "{threads}")
                                          : string_format("%d", actor->threads ?: 1);
        add_option(&command, HOST_ACTOR_OPTION, string_format("%s:%s", actor->function, threads));
    }
    add_option(&command, HOST_CHECK_OPTION, string_copy(settings->check));
    if (settings->iterations)
        add_option(&command, HOST_ITERATIONS_OPTION, string_format("%ld", settings->iterations));
    if (settings->max_growth)
        add_option(&command, HOST_MAX_GROWTH_OPTION, string_format("%ld", settings->max_growth));
    return command;
}

static bool mentions_threads(char *const *texts)
{
    EACH (text, texts)
        if (strstr(*text, "{threads}"))
            return true;
    return false;
}

static struct cell make_cell(const struct scope *scope)
{
    const struct reader *reader = scope->reader;
    const struct cell *model = &scope->settings->cell;
    const struct workload *workload = &model->workload;
    struct cell unfilled = *model; /* less what is made anew below */
    unfilled.workload = (struct workload){0};
    unfilled.requirements = NULL;
    unfilled.build = unfilled.reset = unfilled.tests.list = NULL;
    unfilled.scenario = unfilled.variant = unfilled.recipes = NULL;
    struct cell cell = cell_copy(&unfilled);
    cell.variant = string_copy(scope->variant);
    cell.workload = (struct workload){
        .command = workload->command ? fill_command(scope, SETTING_COMMAND, workload->command)
                                     : host_command(scope),
        .env = fill_env(scope),
        .directory = absolute(reader, workload->directory) ?: string_copy(reader->folder),
        .input = absolute(reader, workload->input),
        .hosted = !workload->command,
    };
    cell.workload.services = fill_services(scope, cell.workload.directory);
    cell.workload.has_placeholders = per_trial_in_workload(&cell.workload);
    /* A lone count may only be a label for the matrix. */
    cell.threads_unused =
        arrlen(scope->settings->threads) > 1 && workload->command &&
        !mentions_threads(workload->command) && !mentions_threads(workload->env) &&
        !mentions_threads(scope->settings->command_env) && !mentions_threads(model->build);
    EACH (service, workload->services)
        cell.threads_unused &=
            !mentions_threads(service->command) && !mentions_threads(service->env);
    EACH (need, model->requirements) {
        struct requirement filled = {
            .file = fill_path(scope, SETTING_REQUIRES, need->file),
            .program = fill(scope, SETTING_REQUIRES, need->program),
            .probe = fill_command(scope, SETTING_REQUIRES, need->probe),
            .reason = fill(scope, SETTING_REQUIRES, need->reason),
        };
        arrput(cell.requirements, filled);
    }
    cell.build = fill_command(scope, SETTING_BUILD, model->build);
    cell.reset = fill_command(scope, SETTING_RESET, model->reset);
    cell.tests.list = fill_command(scope, SETTING_TESTS, model->tests.list);
    cell.recipes = absolute(reader, model->recipes);
    return cell;
}

/* A command may inherit library settings that are meant for others, but not have its own. */
static bool check_workload(struct json *json, const cJSON *owner, const struct settings *settings)
{
    if (settings->cell.workload.command) {
        for (enum setting i = SETTING_SETUP; i <= SETTING_MAX_GROWTH; i++)
            if (settings->source[i] && json_get(owner, settings->source[i]->string))
                json_fail(json, settings->source[i], "this is for a \"library\", not a command");
    } else if (!settings->library) {
        json_fail(json, owner, "there is nothing to run: give a \"command\" or a \"library\"");
    } else if (settings->cell.tests.is_suite) {
        json_fail(json, settings->source[SETTING_TESTS],
                  "this is for a \"command\", not a library");
    } else if (!settings->actors && !settings->setup && !settings->check) {
        json_fail(json, owner, "a library needs \"actors\" to run");
    } else if (settings->max_growth && (settings->iterations < 2 || !settings->actors)) {
        json_fail(json, settings->source[SETTING_MAX_GROWTH],
                  "this needs actors and at least 2 \"iterations\", as the first are a warm-up");
    }
    return !json->failed;
}

static void expand_variant(struct reader *reader, struct layers layers)
{
    struct json *json = reader->json;
    struct settings settings = {0};
    if (settings_read(json, reader->defaults, &settings) &&
        settings_read(json, layers.scenario, &settings) &&
        settings_read(json, layers.variant, &settings) &&
        check_workload(json, layers.variant ?: layers.scenario, &settings)) {
        if (!settings.threads)
            arrput(settings.threads, 0);
        if (!settings.placements)
            arrput(settings.placements, PLACEMENT_FREE);
        EACH (threads, settings.threads) {
            AUTO_FREE char *digits = *threads ? string_format("%d", *threads) : NULL;
            struct scope scope = {reader, &settings, layers.variant ? layers.variant->string : NULL,
                                  digits};
            EACH (placement, settings.placements) {
                struct cell cell = make_cell(&scope);
                cell.scenario = string_copy(json_get(layers.scenario, "name")->valuestring);
                cell.threads = *threads;
                cell.placement = *placement;
                arrput(reader->cells, cell);
            }
        }
    }
    settings_release(&settings);
}

/* Roughly what a copy of these settings takes in memory. */
static double weigh(const cJSON *item)
{
    static const char *const not_copied[] = {"variants", "threads", "placement", NULL};
    if (!item || (item->child && item->string && names_find(not_copied, item->string) >= 0))
        return 0;
    double bytes = 32 + (double)(strlen(item->string ?: "") + strlen(item->valuestring ?: ""));
    for (const cJSON *child = item->child; child; child = child->next)
        bytes += weigh(child);
    return bytes;
}

static int axis_length(const struct reader *reader, struct layers layers, const char *key)
{
    const cJSON *axis = json_get(layers.variant, key) ?: json_get(layers.scenario, key);
    return cJSON_GetArraySize(axis ?: json_get(reader->defaults, key)) ?: 1;
}

/* Sizes are added up before any cell is made, so that too large a file is refused at once. */
static void measure_variant(struct reader *reader, struct layers layers)
{
    double cells =
        (double)axis_length(reader, layers, "threads") * axis_length(reader, layers, "placement");
    reader->cell_count += cells;
    reader->expanded_bytes +=
        cells * (weigh(reader->defaults) + weigh(layers.scenario) + weigh(layers.variant));
    if (reader->cell_count > SCENARIO_MAX_CELLS)
        json_fail(reader->json, layers.scenario, "the file has more than the limit of %d cells",
                  SCENARIO_MAX_CELLS);
    if (reader->expanded_bytes > SCENARIO_MAX_EXPANDED_BYTES)
        json_fail(reader->json, layers.scenario,
                  "the settings of all cells add up to more than the limit of %d MB",
                  SCENARIO_MAX_EXPANDED_BYTES >> 20);
}

static void visit_variants(struct reader *reader, const cJSON *scenarios,
                           void (*visit)(struct reader *, struct layers))
{
    JSON_EACH (scenario, scenarios) {
        const cJSON *variants = json_get(scenario, "variants");
        struct layers layers = {scenario, variants ? variants->child : NULL};
        while (!reader->json->failed) {
            visit(reader, layers);
            if (!layers.variant || !(layers.variant = layers.variant->next))
                break;
        }
    }
}

static bool check_name(struct json *json, const cJSON *item, const char *name)
{
    return (*name && strlen(name) <= SCENARIO_MAX_NAME_BYTES) ||
           json_fail(json, item, "a name must have 1 to %d bytes", SCENARIO_MAX_NAME_BYTES);
}

static bool check_outline(struct reader *reader, const cJSON *scenario)
{
    struct json *json = reader->json;
    AUTO_FREE char *name = NULL;
    if (!json_object(json, scenario, reader->scenario_keys))
        return false;
    const cJSON *item = json_require(json, scenario, "name");
    const cJSON *variants = json_get(scenario, "variants");
    if (!json_string(json, item, &name) || !check_name(json, item, name) ||
        !json_object(json, variants, NULL))
        return false;
    if (shgeti(reader->names, name) >= 0)
        return json_fail(json, item, "an earlier scenario is also named \"%s\"", name);
    shput(reader->names, item->valuestring, true);
    for (const cJSON *variant = variants ? variants->child : NULL; variant; variant = variant->next)
        if (!check_name(json, variant, variant->string) ||
            !json_object(json, variant, reader->setting_keys))
            return false;
    return true;
}

struct cell *scenario_expand(struct json *json, const char *folder)
{
    static const char *const file_keys[] = {"format", "defaults", "scenarios", "$schema", NULL};
    static const char *const scenario_keys[] = {"name", "variants", NULL};
    if (!json_check_format(json) || !json_object(json, json->root, file_keys))
        return NULL;
    struct reader reader = {
        .json = json,
        .folder = folder,
        .bundled = path_of_part("scenarios"),
        .host = path_of_part(HOST_PART),
        .setting_keys = settings_keys(NULL),
        .scenario_keys = settings_keys(scenario_keys),
        .defaults = json_get(json->root, "defaults"),
    };
    const cJSON *scenarios = json_require(json, json->root, "scenarios");
    json_object(json, reader.defaults, reader.setting_keys);
    JSON_EACH (scenario, scenarios)
        check_outline(&reader, scenario);
    visit_variants(&reader, scenarios, measure_variant);
    visit_variants(&reader, scenarios, expand_variant);
    if (!reader.cells)
        json_fail(json, scenarios, "the list is empty");

    free(reader.bundled);
    free(reader.host);
    arrfree(reader.setting_keys);
    arrfree(reader.scenario_keys);
    shfree(reader.names);
    if (!json->failed)
        return reader.cells;
    cells_free(reader.cells);
    return NULL;
}

struct cell *scenario_load(const char *path, struct error *error)
{
    struct json json;
    struct cell *cells = NULL;
    if (json_open(&json, path, SCENARIO_MAX_BYTES, error)) {
        AUTO_FREE char *copy = string_copy(path);
        AUTO_FREE char *folder = realpath(dirname(copy), NULL);
        if (folder)
            cells = scenario_expand(&json, folder);
        else
            fail(error, "cannot find the folder of %s: %s", path, strerror(errno));
    }
    json_close(&json);
    return cells;
}

void cells_free(struct cell *cells)
{
    EACH (cell, cells)
        cell_release(cell);
    arrfree(cells);
}
