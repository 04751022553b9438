#include "harness/common/files.h"
#include "harness/common/json.h"
#include "harness/common/json_layout.h"
#include "harness/common/memory.h"
#include "harness/recipe/format.h"
#include "harness/recipe/portable.h"
#include "harness/scenario/services.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* Frees the text. */
static cJSON *string_from(char *text)
{
    cJSON *item = cJSON_CreateString(text);
    free(text);
    return item;
}

/* A NULL item leaves the key out. */
static void put(cJSON *object, const char *name, cJSON *item)
{
    if (item)
        cJSON_AddItemToObject(object, name, item);
}

static cJSON *packed(const char *text, const char *root)
{
    return text ? string_from(portable_pack(text, root)) : NULL;
}

static cJSON *duration(uint64_t microseconds)
{
    int thousands = microseconds % 1000 ? 0 : microseconds % 1000000 ? 1 : 2;
    static const struct {
        const char *name;
        uint64_t size;
    } units[] = {{"us", 1}, {"ms", 1000}, {"s", 1000000}};
    return microseconds
               ? string_from(string_format("%" PRIu64 "%s", microseconds / units[thousands].size,
                                           units[thousands].name))
               : NULL;
}

static cJSON *write_keys(cJSON *object, const struct key *keys, const void *record);

static cJSON *write_value(const struct key *key, const void *record)
{
    const void *value = (const char *)record + key->offset;
    const int *number = value;
    const uint64_t *word = value;
    const struct ordinal *ordinal = value;
    switch (key->type) {
    case KEY_TEXT:
    case KEY_PATTERN:
        return packed(*(char *const *)value, NULL);
    case KEY_FLAG:
        return *(const bool *)value ? cJSON_CreateTrue() : NULL;
    case KEY_INT:
        return *number ? cJSON_CreateNumber(*number) : NULL;
    case KEY_HEX:
        return *word ? string_from(string_format("0x%" PRIx64, *word)) : NULL;
    case KEY_CHOICE:
        return *number || key->always ? cJSON_CreateString(key->names[*number]) : NULL;
    case KEY_ORDINAL:
        return ordinal->count ? string_from(string_format("%d of %d", ordinal->nth, ordinal->count))
                              : NULL;
    case KEY_GROUP: {
        cJSON *group = write_keys(cJSON_CreateObject(), key->group, record);
        if (group->child)
            return group;
        cJSON_Delete(group);
        return NULL;
    }
    default:
        return NULL;
    }
}

static cJSON *write_keys(cJSON *object, const struct key *keys, const void *record)
{
    for (const struct key *key = keys; key->name; key++)
        put(object, key->name, write_value(key, record));
    return object;
}

static cJSON *write_pause(const struct pause *pause, const struct anchor *anchor)
{
    cJSON *object = cJSON_CreateObject();
    const char *name = pause->thread.text;
    const char *prefix = pause->who == WHO_THREAD  ? ""
                         : pause->who == WHO_FIRST ? FIRST_THREAD_NAME
                         : *name                   ? ALL_BUT_PREFIX
                                                   : EVERY_THREAD_NAME;
    put(object, "thread",
        string_from(string_format("%s%.*s", prefix, THREAD_NAME_BYTES - 1, name)));
    enum when when = pause->after ? WHEN_AFTER : pause->halfway ? WHEN_HALFWAY : WHEN_BEFORE;
    put(object, "when", cJSON_CreateString(when_names[when]));
    put(object, "visit",
        pause->visit == EVERY_VISIT ? cJSON_CreateString(EVERY_VISIT_NAME)
                                    : cJSON_CreateNumber(pause->visit));
    put(object, "until",
        pause->until == UNTIL_QUIET
            ? cJSON_CreateString(UNTIL_QUIET_NAME)
            : string_from(string_format(UNTIL_PREFIX "%d", pause->until + 1)));
    put(object, "limit", duration(pause->limit_us));
    put(object, "patient", pause->patient ? cJSON_CreateTrue() : NULL);
    put(object, "same_object", pause->same_object ? cJSON_CreateTrue() : NULL);
    put(object, "at", write_keys(cJSON_CreateObject(), anchor_keys, anchor));
    return object;
}

static cJSON *packed_list(char *const *texts, const char *root)
{
    cJSON *list = texts ? cJSON_CreateArray() : NULL;
    EACH (text, texts)
        cJSON_AddItemToArray(list, packed(*text, root));
    return list;
}

static cJSON *packed_commands(char **const *commands, const char *root)
{
    cJSON *list = commands ? cJSON_CreateArray() : NULL;
    EACH (command, commands)
        cJSON_AddItemToArray(list, packed_list(*command, root));
    return list;
}

static char *pack_in_service(const char *text, const void *root)
{
    return portable_pack(text, root);
}

static cJSON *packed_services(const struct service *services, const char *root)
{
    struct service *portable = services_map(services, pack_in_service, root);
    cJSON *list = services_write(portable);
    services_free(portable);
    return list;
}

static bool mentions_root(const cJSON *item)
{
    bool mentioned = cJSON_IsString(item) && strstr(item->valuestring, "{root}");
    for (const cJSON *child = item->child; child && !mentioned; child = child->next)
        mentioned = mentions_root(child);
    return mentioned;
}

static void write_workload(cJSON *object, const struct cell *cell, const char *path)
{
    const struct workload *workload = &cell->workload;
    AUTO_FREE char *root = portable_root(workload->directory ? workload->directory : "/");
    put(object, "command", packed_list(workload->command, root));
    put(object, "services", packed_services(workload->services, root));
    put(object, "reset", packed_list(cell->reset, root));
    put(object, "env", packed_list(workload->env, root));
    put(object, "directory", packed(workload->directory, root));
    put(object, "stdin", packed(workload->input, root));
    put(object, "setups", packed_commands(cell->setups, root));
    put(object, "cleanups", packed_commands(cell->cleanups, root));
    if (mentions_root(object) && !portable_root_is_implied(root, path))
        put(object, "root", packed(root, NULL));
}

bool recipe_write(const struct recipe *recipe, const char *path, struct error *error)
{
    cJSON *object = cJSON_CreateObject();
    put(object, "format", cJSON_CreateNumber(JSON_FORMAT));
    write_keys(object, recipe_keys, recipe);
    put(object, "seed", recipe->plan.seed ? cJSON_CreateNumber(recipe->plan.seed) : NULL);
    put(object, "timeout", duration(llround(recipe->cell.timeout * 1e6)));
    write_workload(object, &recipe->cell, path);
    cJSON *pauses = cJSON_AddArrayToObject(object, "pauses");
    for (long i = 0; i < arrlen(recipe->anchors); i++)
        cJSON_AddItemToArray(pauses, write_pause(&recipe->plan.pauses[i], &recipe->anchors[i]));
    AUTO_FREE char *text = json_layout(object);
    cJSON_Delete(object);
    return file_replace(path, text, strlen(text), error);
}
