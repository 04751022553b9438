/*
 * Strict reading of JSON files, on cJSON. Every error names the file, the line and column, and the
 * path of keys, so readers need not track where they are. The first error is the one kept: a reader
 * may chain calls with &&, or make them all and look at `failed` afterwards.
 */
#pragma once

#include "harness/common/error.h"

#include <cjson/cJSON.h>
#include <stddef.h>
#include <stdint.h>

enum { JSON_FORMAT = 1 }; /* of every file that jostle stores */

struct json {
    cJSON *root;
    char *name, *text;
    struct error *error;
    bool failed;
};

/* Both refuse repeated keys anywhere. Call json_close whether or not they succeed. */
bool json_open(struct json *json, const char *path, size_t limit, struct error *error);
bool json_parse(struct json *json, const char *name, const char *text, size_t length,
                struct error *error);
void json_close(struct json *json);

/* Reports "FILE:LINE:COLUMN: cells[2].name: MESSAGE" about an item, and returns false. */
__attribute__((format(printf, 3, 4))) bool json_fail(struct json *json, const cJSON *item,
                                                     const char *format, ...);

/* The root is an object whose "format" is one that we can read. Check this before its keys. */
bool json_check_format(struct json *json);

/* A member by its exact key. NULL if it is absent or null, or if `object` is NULL. */
const cJSON *json_get(const cJSON *object, const char *key);

/* The same, but absence is an error. */
const cJSON *json_require(struct json *json, const cJSON *object, const char *key);

/*
 * The readers below accept a NULL item and then leave `*value` alone, so a default can be put there
 * first. They return false once anything has failed. Lists of names end with NULL.
 */

/* An object with no keys but `keys`, or with any if that is NULL. */
bool json_object(struct json *json, const cJSON *item, const char *const *keys);
bool json_array(struct json *json, const cJSON *item);
bool json_bool(struct json *json, const cJSON *item, bool *value);
bool json_number(struct json *json, const cJSON *item, double low, double high, double *value);
bool json_long(struct json *json, const cJSON *item, long low, long high, long *value);
bool json_int(struct json *json, const cJSON *item, int low, int high, int *value);

/* A string such as "0x1a2b", since a JSON number cannot hold 64 bits. */
bool json_hex(struct json *json, const cJSON *item, uint64_t *value);

/* A number of seconds, or a string such as "250ms". */
bool json_duration(struct json *json, const cJSON *item, double *seconds);

/* Frees the old `*value` and puts a heap copy there. */
bool json_string(struct json *json, const cJSON *item, char **value);

/* Appends copies to an stb_ds array. A lone string counts as a list of one. */
bool json_strings(struct json *json, const cJSON *item, char ***values);

/* The index of a string in `names`. */
bool json_choice(struct json *json, const cJSON *item, const char *const *names, int *value);

/* Visits an array's elements, or a lone value as if it were a list of one. */
#define JSON_EACH(element, item)                                                                   \
    for (const cJSON *(element) = json_first(item); (element);                                     \
         (element) = (element) == (item) ? NULL : (element)->next)

static inline const cJSON *json_first(const cJSON *item)
{
    return item && cJSON_IsArray(item) ? item->child : item;
}
