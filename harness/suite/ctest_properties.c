/* Reading the properties of a CTest test. */
#include "harness/suite/ctest.h"

#include "harness/common/memory.h"
#include "harness/common/values.h"
#include "harness/suite/environment.h"
#include "harness/suite/listing.h"

#include <string.h>

const cJSON *ctest_property(const cJSON *test, const char *name)
{
    JSON_EACH (property, json_get(test, "properties"))
        if (!strcmp(listed_text(property, "name"), name))
            return json_get(property, "value");
    return NULL;
}

/* Takes NAME=OPERATION:VALUE. A workload cannot `unset` or `reset` a variable. */
static bool modify(char ***env, const char *modification)
{
    static const struct {
        const char *name, *separator; /* no separator replaces the old value */
        bool in_front;
    } operations[] = {
        {"set", NULL, false},
        {"string_append", "", false},
        {"string_prepend", "", true},
        {"path_list_append", ":", false},
        {"path_list_prepend", ":", true},
        {"cmake_list_append", ";", false},
        {"cmake_list_prepend", ";", true},
    };
    AUTO_FREE char *copy = string_copy(modification);
    char *value = copy;
    const char *name = strsep(&value, "="), *operation = strsep(&value, ":");
    for (size_t i = 0; value && i < COUNT_OF(operations); i++) {
        if (strcmp(operation, operations[i].name) != 0)
            continue;
        const char *old = operations[i].separator ? environment_get(*env, name) ?: "" : "";
        bool in_front = operations[i].in_front;
        AUTO_FREE char *joined =
            string_format("%s%s%s", in_front ? value : old, *old ? operations[i].separator : "",
                          in_front ? old : value);
        environment_set(env, name, joined);
        return true;
    }
    return false;
}

bool ctest_apply_environment(const cJSON *test, char ***env)
{
    JSON_EACH (variable, ctest_property(test, "ENVIRONMENT")) {
        const char *assignment = cJSON_GetStringValue(variable) ?: "";
        if (*assignment == '=' || !strchr(assignment, '='))
            return false;
        environment_put(env, assignment);
    }
    JSON_EACH (modification, ctest_property(test, "ENVIRONMENT_MODIFICATION"))
        if (!modify(env, cJSON_GetStringValue(modification) ?: ""))
            return false;
    return true;
}

/*
 * In CMake a backslash makes any character plain, braces are plain, and a dot matches a newline.
 * Its anchors are for the whole output, where ours are for a line, so they have no translation.
 */
static bool translate(const char *pattern, char **posix)
{
    for (const char *at = pattern; *at; at++) {
        const char *members = *at == '[' ? at + 1 + (at[1] == '^') : "";
        const char *bracket = *members ? strchr(members + 1, ']') : NULL;
        bool is_plain = *at == '{' || *at == '}' || (*at == '\\' && at[1] && at++);
        if (is_plain)
            string_append(posix, "%s%c", strchr("\\.[()*+?{|^$", *at) ? "\\" : "", *at);
        else if (*at == '^' || *at == '$')
            return false;
        else if (*at == '.')
            string_append(posix, "(.|\n)");
        else
            string_append(posix, "%.*s", bracket ? (int)(bracket - at + 1) : 1, at);
        at = bracket ?: at;
    }
    return *pattern;
}

char *ctest_translate_patterns(const cJSON *patterns)
{
    char *posix = NULL;
    bool ok = true;
    struct error unused;
    JSON_EACH (pattern, patterns) {
        if (posix)
            string_append(&posix, "|");
        ok = ok && translate(cJSON_GetStringValue(pattern) ?: "", &posix);
    }
    if (ok && posix && check_pattern(posix, &unused))
        return posix;
    free(posix);
    return NULL;
}
