/* Reads result.json by walking the tables of harness/result/schema.c. */
#include "harness/common/files.h"
#include "harness/common/json.h"
#include "harness/common/memory.h"
#include "harness/result/schema.h"
#include "reports/formats.h"
#include "reports/reports.h"

#include <limits.h>
#include <math.h>
#include <sys/stat.h>

enum { MAX_RESULT_BYTES = 1 << 30 };

/* Far above any real count, and low enough that sums over shards cannot overflow. */
static const long max_count = 1L << 48;

static bool read_record(struct json *json, const cJSON *item, const struct record *record,
                        void *object);

/* `item` is NULL where the file has no value. */
static bool read_field(struct json *json, const cJSON *item, const struct field *field,
                       void *member)
{
    switch (field->type) {
    case FIELD_TEXT:
        return json_string(json, item, member);
    case FIELD_FLAG:
        return json_bool(json, item, member);
    case FIELD_INT:
        return json_int(json, item, INT_MIN, INT_MAX, member);
    case FIELD_LONG:
        return json_long(json, item, 0, max_count, member);
    case FIELD_REAL:
        *(double *)member = field->nullable ? -1 : 0;
        return json_number(json, item, -HUGE_VAL, HUGE_VAL, member);
    case FIELD_OFFSET:
        return json_hex(json, item, member);
    case FIELD_ENUM:
        return json_choice(json, item, field->names, member);
    case FIELD_RECORD:
        return !item || read_record(json, item, field->record, member);
    case FIELD_POINTER:
        return !item || read_record(json, item, field->record,
                                    *(void **)member = allocate(field->record->size));
    case FIELD_LIST:
        break;
    }
    if (!json_array(json, item))
        return false;
    JSON_EACH (element, item)
        if (!read_record(json, element, field->record, record_append(field->record, member)))
            return false;
    return true;
}

/* Unknown keys pass, so that a later version can add some without a new format number. */
static bool read_record(struct json *json, const cJSON *item, const struct record *record,
                        void *object)
{
    if (record == &text_record)
        return json_string(json, item, object);
    bool ok = json_object(json, item, NULL);
    for (size_t i = 0; ok && i < record->count; i++) {
        const struct field *field = &record->fields[i];
        const cJSON *value = !field->name      ? item
                             : field->required ? json_require(json, item, field->name)
                                               : json_get(item, field->name);
        ok = read_field(json, value, field, (char *)object + field->offset);
    }
    return ok && !json->failed;
}

static bool check_shard(struct json *json, const struct shard *shard)
{
    return (!shard->index && !shard->count) ||
           (shard->index >= 1 && shard->index <= shard->count) ||
           json_fail(json, json_get(json->root, "shard"), "there is no shard %d of %d",
                     shard->index, shard->count);
}

bool reports_read(const char *path, struct result *result, struct error *error)
{
    struct stat status;
    bool folder = stat(path, &status) == 0 && S_ISDIR(status.st_mode);
    AUTO_FREE char *file = folder ? path_join(path, RESULT_FILE) : string_copy(path);
    struct json json;
    *result = (struct result){0};
    bool ok = json_open(&json, file, MAX_RESULT_BYTES, error) && json_check_format(&json) &&
              read_record(&json, json.root, &result_record, result) &&
              check_shard(&json, &result->shard);
    json_close(&json);
    if (!ok)
        result_release(result);
    return ok;
}
