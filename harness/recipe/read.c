#include "harness/common/files.h"
#include "harness/common/json.h"
#include "harness/common/memory.h"
#include "harness/common/values.h"
#include "harness/recipe/format.h"
#include "harness/recipe/portable.h"
#include "harness/scenario/services.h"

#include <math.h>
#include <string.h>

enum { RECIPE_MAX_BYTES = 8 << 20 };

static void unpack(char **text, const char *root)
{
    AUTO_FREE char *packed = *text;
    *text = packed ? portable_unpack(packed, root) : NULL;
}

/* The item's text, which the JSON owns; "" after an error. */
static const char *text_of(struct json *json, const cJSON *item)
{
    AUTO_FREE char *checked = NULL;
    return json_string(json, item, &checked) && item ? item->valuestring : "";
}

static void read_ordinal(struct json *json, const cJSON *item, struct ordinal *ordinal)
{
    char *rest;
    long nth = strtol(text_of(json, item), &rest, 10);
    long count = strncmp(rest, " of ", 4) ? 0 : strtol(rest + 4, &rest, 10);
    if (*rest || nth < 1 || nth > count || count > INT32_MAX)
        json_fail(json, item, "expected a position such as \"2 of 3\"");
    *ordinal = (struct ordinal){(int)nth, (int)count};
}

static void read_keys(struct json *json, const cJSON *object, const struct key *keys, void *record);

static void read_value(struct json *json, const cJSON *item, const struct key *key, void *record)
{
    void *value = (char *)record + key->offset;
    struct error why;
    switch (key->type) {
    case KEY_TEXT:
    case KEY_PATTERN:
        if (!json_string(json, item, value))
            break;
        unpack(value, NULL);
        if (key->type == KEY_PATTERN && !check_pattern(*(char **)value, &why))
            json_fail(json, item, "%s", why.text);
        break;
    case KEY_FLAG:
        json_bool(json, item, value);
        break;
    case KEY_INT:
        json_int(json, item, key->low, key->high, value);
        break;
    case KEY_HEX:
        json_hex(json, item, value);
        break;
    case KEY_CHOICE:
        json_choice(json, item, key->names, value);
        break;
    case KEY_ORDINAL:
        read_ordinal(json, item, value);
        break;
    case KEY_GROUP:
        read_keys(json, item, key->group, record);
        break;
    case KEY_OTHER:
        break;
    }
}

static void read_keys(struct json *json, const cJSON *object, const struct key *keys, void *record)
{
    const char **names = NULL;
    for (const struct key *key = keys; key->name; key++)
        arrput(names, key->name);
    arrput(names, NULL);
    json_object(json, object, names);
    arrfree(names);
    for (const struct key *key = keys; key->name && !json->failed; key++)
        if (json_get(object, key->name))
            read_value(json, json_get(object, key->name), key, record);
}

static void read_thread(struct json *json, const cJSON *item, struct pause *pause)
{
    const char *name = text_of(json, item);
    bool all = !strcmp(name, EVERY_THREAD_NAME), first = !strcmp(name, FIRST_THREAD_NAME);
    bool all_but = !strncmp(name, ALL_BUT_PREFIX, strlen(ALL_BUT_PREFIX));
    pause->who = all || all_but ? WHO_ALL_BUT : first ? WHO_FIRST : WHO_THREAD;
    name += all || first ? strlen(name) : all_but ? strlen(ALL_BUT_PREFIX) : 0;
    if (strlen(name) >= THREAD_NAME_BYTES || strchr(name, ' '))
        json_fail(json, item,
                  "expected a thread such as \"2.1\", \"first\", \"all\" or \"all but 2\"");
    else
        memcpy(pause->thread.text, name, strlen(name));
}

static int32_t read_until(struct json *json, const cJSON *item, int pauses)
{
    const char *text = item ? text_of(json, item) : UNTIL_QUIET_NAME;
    long number = 0;
    struct error why;
    if (!strcmp(text, UNTIL_QUIET_NAME))
        return UNTIL_QUIET;
    if (strncmp(text, UNTIL_PREFIX, strlen(UNTIL_PREFIX)) != 0 ||
        !parse_count(text + strlen(UNTIL_PREFIX), 1, pauses, &number, &why))
        json_fail(json, item, "expected \"quiet\", or \"pause N\" with N from 1 to %d", pauses);
    return (int32_t)number - 1;
}

static struct pause read_pause(struct json *json, const cJSON *object, int pauses)
{
    struct pause pause = {.site = NO_SITE};
    if (!json_object(json, object, pause_keys))
        return pause;
    read_thread(json, json_require(json, object, "thread"), &pause);
    int when = WHEN_BEFORE;
    json_choice(json, json_get(object, "when"), when_names, &when);
    pause.after = when == WHEN_AFTER;
    pause.halfway = when == WHEN_HALFWAY;
    json_bool(json, json_get(object, "patient"), &pause.patient);
    json_bool(json, json_get(object, "same_object"), &pause.same_object);
    pause.until = read_until(json, json_get(object, "until"), pauses);

    const cJSON *item = json_get(object, "visit");
    long visit = 1;
    if (string_equal(cJSON_GetStringValue(item), EVERY_VISIT_NAME))
        visit = EVERY_VISIT;
    else if (cJSON_IsString(item))
        json_fail(json, item, "expected a number or \"" EVERY_VISIT_NAME "\"");
    else
        json_long(json, item, 1, UINT32_MAX, &visit);
    pause.visit = visit;

    double limit = 0;
    item = json_get(object, "limit");
    if (json_duration(json, item, &limit) && limit * 1e6 > UINT32_MAX)
        json_fail(json, item, "a pause cannot last more than 71 minutes");
    pause.limit_us = (uint32_t)lround(limit * 1e6);
    return pause;
}

static void read_pauses(struct json *json, const cJSON *list, struct recipe *recipe)
{
    int count = json_array(json, list) ? cJSON_GetArraySize(list) : 0;
    if (count > PLAN_MAX_PAUSES)
        json_fail(json, list, "there are more than the limit of %d pauses", PLAN_MAX_PAUSES);
    for (const cJSON *item = count ? list->child : NULL; item && !json->failed; item = item->next) {
        struct anchor anchor = {0};
        arrput(recipe->plan.pauses, read_pause(json, item, count));
        const cJSON *place = json_require(json, item, "at");
        read_keys(json, place, anchor_keys, &anchor);
        if (anchor.offset > UINT32_MAX)
            json_fail(json, place, "the offset is past the limit of 4 GB");
        arrput(recipe->anchors, anchor);
    }
}

static char ***read_commands(struct json *json, const char *key, const char *root)
{
    char ***commands = NULL;
    JSON_EACH (item, json_get(json->root, key)) {
        char **command = NULL;
        if (json_array(json, item) && json_strings(json, item, &command) && !command)
            json_fail(json, item, "the command is empty");
        EACH (word, command)
            unpack(word, root);
        arrput(commands, command);
    }
    return commands;
}

static char *unpack_in_service(const char *text, const void *root)
{
    return portable_unpack(text, root);
}

static struct service *read_services(struct json *json, const char *root)
{
    struct service *packed = NULL, *services = NULL;
    if (services_read(json, json_get(json->root, "services"), &packed))
        services = services_map(packed, unpack_in_service, root);
    services_free(packed);
    return services;
}

static void read_workload(struct json *json, struct cell *cell)
{
    struct workload *workload = &cell->workload;
    const cJSON *command = json_require(json, json->root, "command");
    const cJSON *env = json_get(json->root, "env");
    AUTO_FREE char *recorded = NULL;
    if (json_array(json, command) && json_strings(json, command, &workload->command) &&
        !workload->command)
        json_fail(json, command, "the command is empty");
    if (json_strings(json, env, &workload->env))
        JSON_EACH (variable, env)
            if (*variable->valuestring == '=' || !strchr(variable->valuestring, '='))
                json_fail(json, variable, "expected NAME=value");
    json_strings(json, json_get(json->root, "reset"), &cell->reset);
    json_string(json, json_get(json->root, "directory"), &workload->directory);
    json_string(json, json_get(json->root, "stdin"), &workload->input);
    if (!json_string(json, json_get(json->root, "root"), &recorded))
        return;
    unpack(&recorded, NULL);
    AUTO_FREE char *root = portable_find_root(workload, json->name, recorded);
    EACH (word, workload->command)
        unpack(word, root);
    EACH (word, cell->reset)
        unpack(word, root);
    EACH (variable, workload->env)
        unpack(variable, root);
    workload->services = read_services(json, root);
    cell->setups = read_commands(json, "setups", root);
    cell->cleanups = read_commands(json, "cleanups", root);
    char **paths[] = {&workload->directory, &workload->input};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        unpack(paths[i], root);
        AUTO_FREE char *path = *paths[i];
        *paths[i] = path ? path_join(root, path) : NULL;
    }
}

bool recipe_from_json(struct json *json, struct recipe *recipe)
{
    *recipe = (struct recipe){0};
    if (json->failed || !json_check_format(json))
        return false;
    if (!json_get(json->root, "pauses"))
        return json_fail(json, json->root, "this is not a recipe: it has no \"pauses\"");
    long seed = 0;
    read_keys(json, json->root, recipe_keys, recipe);
    json_long(json, json_get(json->root, "seed"), 0, UINT32_MAX, &seed);
    recipe->plan.seed = seed;
    json_duration(json, json_get(json->root, "timeout"), &recipe->cell.timeout);
    read_pauses(json, json_get(json->root, "pauses"), recipe);
    read_workload(json, &recipe->cell);
    if (json->failed)
        recipe_release(recipe);
    return !json->failed;
}

bool recipe_read(const char *path, struct recipe *recipe, struct error *error)
{
    struct json json;
    json_open(&json, path, RECIPE_MAX_BYTES, error);
    bool ok = recipe_from_json(&json, recipe);
    json_close(&json);
    return ok;
}
