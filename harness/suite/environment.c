#include "harness/suite/environment.h"

#include "harness/common/memory.h"
#include "harness/common/names.h"

#include <string.h>

/* `name` may go on with "=value". */
static long index_of(char *const *env, const char *name)
{
    size_t length = strcspn(name, "=");
    long index = arrlen(env) - 1;
    while (index >= 0 && (strncmp(env[index], name, length) != 0 || env[index][length] != '='))
        index--;
    return index;
}

const char *environment_get(char *const *env, const char *name)
{
    long index = index_of(env, name);
    return env && index >= 0 ? strchr(env[index], '=') + 1 : getenv(name);
}

void environment_put(char ***env, const char *assignment)
{
    long index = index_of(*env, assignment);
    if (*env && index >= 0) {
        free((*env)[index]);
        arrdel(*env, index);
    }
    arrput(*env, string_copy(assignment));
}

void environment_set(char ***env, const char *name, const char *value)
{
    AUTO_FREE char *assignment = string_format("%s=%s", name, value);
    environment_put(env, assignment);
}

void environment_adopt(char ***env, const char *assignment)
{
    /* These come from the guardian and the shell that ran the listing. */
    static const char *const incidental[] = {"TMPDIR", "PWD", "OLDPWD", "SHLVL", "_", NULL};
    AUTO_FREE char *name = string_copy(assignment);
    char *value = name;
    strsep(&value, "=");
    if (value && names_find(incidental, name) < 0 &&
        !string_equal(environment_get(*env, name), value))
        environment_put(env, assignment);
}
