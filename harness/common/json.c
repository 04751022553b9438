#include "harness/common/json.h"

#include "harness/common/files.h"
#include "harness/common/memory.h"
#include "harness/common/names.h"
#include "harness/common/values.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define BLANKS " \t\r\n"
#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdefABCDEF"

static const char *first_character(const struct json *json)
{
    return json->text + (strncmp(json->text, "\xef\xbb\xbf", 3) ? 0 : 3);
}

static bool fail_at(struct json *json, const char *place, const char *message)
{
    if (json->failed)
        return false;
    json->failed = true;
    long line = 1, column = 1;
    for (const char *at = first_character(json); at < place; at++) {
        line += *at == '\n';
        column = *at == '\n' ? 1 : column + ((*at & 0xc0) != 0x80);
    }
    return fail(json->error, "%s:%ld:%ld: %s", json->name, line, column, message);
}

/* cJSON keeps no positions and lets some mistakes through, so we also go over the tokens. */
static const char *token_end(const char *token)
{
    if (*token != '"') {
        size_t length = strcspn(token, BLANKS "{}[],:\"");
        return token + (length ? length : 1);
    }
    const char *at = token + 1;
    while (*at && *at != '"')
        at += at[0] == '\\' && at[1] ? 2 : 1;
    return *at ? at + 1 : at;
}

static const char *skip_blanks(const char *at)
{
    return at + strspn(at, BLANKS);
}

static bool check_string(struct json *json, const char *token, const char *end)
{
    for (const char *at = token; at < end; at++) {
        if (*at == '\n' || *at == '\r')
            return fail_at(json, token, "this string is not closed on its line");
        if (*at != '\\' || !*++at)
            continue;
        if (!strncmp(at, "u0000", 5))
            return fail_at(json, at - 1, "a string cannot hold \\u0000");
        if (*at == 'u' ? strspn(at + 1, HEX_DIGITS) < 4 : !strchr("\"\\/bfnrt", *at))
            return fail_at(json, at - 1, "unknown escape; write a backslash as \\\\");
    }
    return true;
}

static bool check_token(struct json *json, const char *token, const char *end)
{
    const char *digits = token + (*token == '-'), *next = skip_blanks(end);
    if (*token == '"')
        return check_string(json, token, end);
    if (*token == ',' && (*next == '}' || *next == ']'))
        return fail_at(json, token, "JSON allows no comma before a closing bracket");
    if (*token == '/' || *token == '#')
        return fail_at(json, token, "JSON has no comments");
    if (*token == '\'' || !strncmp(token, "\xe2\x80", 2))
        return fail_at(json, token, "JSON strings need plain double quotes");
    if (strspn(digits, DIGITS) &&
        (end[-1] == '.' || (*digits == '0' && strspn(digits, DIGITS) > 1)))
        return fail_at(json, token, "malformed number");
    static const char *const literals[] = {"true", "false", "null", NULL};
    if (strchr("{}[],:" DIGITS, *digits))
        return true;
    AUTO_FREE char *word = string_format("%.*s", (int)(end - token), token);
    if (names_find(literals, word) < 0)
        return fail_at(json, token, "syntax error: text in JSON needs double quotes");
    return true;
}

/* Where the value with this index, in document order, starts; for a member, where its key does. */
static const char *place_of_value(const struct json *json, long index)
{
    const char *token = skip_blanks(first_character(json)), *key = NULL;
    for (const char *next; *token; token = next) {
        next = skip_blanks(token_end(token));
        if (*next == ':') {
            key = token;
        } else if (!strchr("}],:", *token)) {
            if (index-- == 0)
                break;
            key = NULL;
        }
    }
    return key ? key : token;
}

/* Counts the values before `wanted`, and builds its path on the way back up. */
static bool find_item(const cJSON *item, const cJSON *wanted, long *index, char **path)
{
    if (item == wanted)
        return true;
    ++*index;
    long position = 0;
    for (const cJSON *child = item->child; child; child = child->next, position++) {
        if (!find_item(child, wanted, index, path))
            continue;
        AUTO_FREE char *rest = *path;
        *path = child->string ? string_format(".%.80s%s", child->string, rest ? rest : "")
                              : string_format("[%ld]%s", position, rest ? rest : "");
        return true;
    }
    return false;
}

bool json_fail(struct json *json, const cJSON *item, const char *format, ...)
{
    if (json->failed)
        return false;
    struct error message;
    va_list values;
    va_start(values, format);
    vsnprintf(message.text, sizeof message.text, format, values);
    va_end(values);
    long index = 0;
    AUTO_FREE char *path = NULL;
    if (!find_item(json->root, item, &index, &path))
        index = 0;
    if (path)
        fail(&message, "%.300s: %s", path + (*path == '.'), message.text);
    return fail_at(json, place_of_value(json, index), message.text);
}

static bool check_repeats(struct json *json, const cJSON *item)
{
    struct {
        char *key;
        bool value;
    } *seen = NULL;
    for (const cJSON *child = item->child; child && !json->failed; child = child->next) {
        if (child->string && shgeti(seen, child->string) >= 0)
            json_fail(json, child, "this key is repeated");
        else if (child->string)
            shput(seen, child->string, true);
        check_repeats(json, child);
    }
    shfree(seen);
    return !json->failed;
}

static bool parse_text(struct json *json, size_t length)
{
    const char *token = skip_blanks(first_character(json)), *end;
    if (strlen(json->text) < length)
        return fail_at(json, strchr(json->text, 0), "found a NUL byte; save the file as UTF-8");
    if (!*token)
        return fail_at(json, token, "the file is empty");
    for (const char *at = token; *at; at = skip_blanks(end))
        if (!check_token(json, at, end = token_end(at)))
            return false;
    json->root = cJSON_ParseWithOpts(token, &end, true);
    if (json->root)
        return check_repeats(json, json->root);
    return fail_at(json, end,
                   *end ? "syntax error near here; is a comma, quote or bracket missing?"
                        : "syntax error: the file ends before its brackets are closed");
}

bool json_open(struct json *json, const char *path, size_t limit, struct error *error)
{
    size_t length;
    *json = (struct json){.name = string_copy(path), .error = error};
    json->text = file_read(path, limit, &length, error);
    json->failed = !json->text;
    return json->text && parse_text(json, length);
}

bool json_parse(struct json *json, const char *name, const char *text, size_t length,
                struct error *error)
{
    *json = (struct json){.name = string_copy(name), .text = allocate(length + 1), .error = error};
    memcpy(json->text, text, length);
    return parse_text(json, length);
}

void json_close(struct json *json)
{
    cJSON_Delete(json->root);
    free(json->name);
    free(json->text);
    *json = (struct json){.failed = json->failed};
}

bool json_check_format(struct json *json)
{
    long format = 0;
    if (!json_object(json, json->root, NULL))
        return false;
    const cJSON *item = json_get(json->root, "format");
    if (!item)
        return json_fail(json, json->root, "the file lacks \"format\": %d", JSON_FORMAT);
    if (json_long(json, item, 1, 1000000, &format) && format > JSON_FORMAT)
        json_fail(json, item, "format %ld is newer than this jostle reads (%d); upgrade jostle",
                  format, JSON_FORMAT);
    return !json->failed;
}

const cJSON *json_get(const cJSON *object, const char *key)
{
    const cJSON *item = cJSON_GetObjectItemCaseSensitive(object, key);
    return cJSON_IsNull(item) ? NULL : item;
}

const cJSON *json_require(struct json *json, const cJSON *object, const char *key)
{
    const cJSON *item = json_get(object, key);
    if (!item)
        json_fail(json, object, "\"%s\" is missing", key);
    return item;
}

static const char *type_name(int type)
{
    return type & cJSON_Object   ? "an object"
           : type & cJSON_Array  ? "a list"
           : type & cJSON_String ? "a string"
           : type & cJSON_Number ? "a number"
           : type & cJSON_NULL   ? "null"
                                 : "true or false";
}

/* Whether there is a value to read. */
static bool present_as(struct json *json, const cJSON *item, int type)
{
    if (item && !(item->type & type))
        json_fail(json, item, "expected %s, found %s", type_name(type), type_name(item->type));
    return item && !json->failed;
}

bool json_object(struct json *json, const cJSON *item, const char *const *keys)
{
    if (!present_as(json, item, cJSON_Object) || !keys)
        return !json->failed;
    for (const cJSON *member = item->child; member; member = member->next) {
        if (names_find(keys, member->string) >= 0)
            continue;
        AUTO_FREE char *advice = names_advise(keys, member->string);
        return json_fail(json, member, "unknown key; %s", advice);
    }
    return true;
}

bool json_array(struct json *json, const cJSON *item)
{
    present_as(json, item, cJSON_Array);
    return !json->failed;
}

bool json_bool(struct json *json, const cJSON *item, bool *value)
{
    if (present_as(json, item, cJSON_True | cJSON_False))
        *value = cJSON_IsTrue(item);
    return !json->failed;
}

bool json_number(struct json *json, const cJSON *item, double low, double high, double *value)
{
    if (!present_as(json, item, cJSON_Number))
        return !json->failed;
    if (!isfinite(item->valuedouble) || item->valuedouble < low || item->valuedouble > high)
        return json_fail(json, item, "%.15g is not between %.15g and %.15g", item->valuedouble, low,
                         high);
    *value = item->valuedouble;
    return true;
}

bool json_long(struct json *json, const cJSON *item, long low, long high, long *value)
{
    const double exact = 0x1p53; /* doubles hold every whole number up to here */
    double number = 0;
    if (!item ||
        !json_number(json, item, fmax((double)low, -exact), fmin((double)high, exact), &number))
        return !json->failed;
    if (number != floor(number))
        return json_fail(json, item, "%.15g is not a whole number", number);
    *value = (long)number;
    return true;
}

bool json_int(struct json *json, const cJSON *item, int low, int high, int *value)
{
    long number = 0;
    if (item && json_long(json, item, low, high, &number))
        *value = (int)number;
    return !json->failed;
}

bool json_hex(struct json *json, const cJSON *item, uint64_t *value)
{
    if (!present_as(json, item, cJSON_String))
        return !json->failed;
    const char *text = item->valuestring;
    size_t digits = strncmp(text, "0x", 2) ? 0 : strspn(text + 2, HEX_DIGITS);
    if (digits < 1 || digits > 16 || text[2 + digits])
        return json_fail(json, item, "expected a hexadecimal number such as \"0x1a2b\"");
    *value = strtoull(text, NULL, 16);
    return true;
}

bool json_duration(struct json *json, const cJSON *item, double *seconds)
{
    struct error why;
    if (cJSON_IsNumber(item))
        return json_number(json, item, SHORTEST_DURATION, LONGEST_DURATION, seconds);
    if (present_as(json, item, cJSON_String) && !parse_duration(item->valuestring, seconds, &why))
        json_fail(json, item, "%s", why.text);
    return !json->failed;
}

bool json_string(struct json *json, const cJSON *item, char **value)
{
    if (present_as(json, item, cJSON_String)) {
        free(*value);
        *value = string_copy(item->valuestring);
    }
    return !json->failed;
}

bool json_strings(struct json *json, const cJSON *item, char ***values)
{
    JSON_EACH (element, item)
        if (present_as(json, element, cJSON_String))
            arrput(*values, string_copy(element->valuestring));
    return !json->failed;
}

bool json_choice(struct json *json, const cJSON *item, const char *const *names, int *value)
{
    if (!present_as(json, item, cJSON_String))
        return !json->failed;
    int index = names_find(names, item->valuestring);
    if (index < 0) {
        AUTO_FREE char *advice = names_advise(names, item->valuestring);
        return json_fail(json, item, "unknown value \"%.80s\"; %s", item->valuestring, advice);
    }
    *value = index;
    return true;
}
