#include "harness/scenario/services.h"

#include "harness/common/memory.h"
#include "harness/common/values.h"
#include "harness/scenario/per_trial.h"
#include "harness/scenario/settings.h"

#include <signal.h>
#include <string.h>

const char *const service_keys[] = {"name", "command", "env", "directory", "ready", "stop", NULL};
const char *const readiness_keys[] = {"port", "output", "file", NULL};

/* The runtime takes a death by one of these for a crash, or it would not end the service at all. */
static const int unfit_to_stop[] = {SIGSEGV, SIGBUS, SIGILL,  SIGFPE, SIGABRT,
                                    SIGTRAP, SIGSYS, SIGSTOP, SIGCONT};

static void read_port(struct json *json, const cJSON *item, char **port)
{
    struct error unused;
    long number;
    *port = settings_text_or_number(json, item);
    if (*port && !per_trial_is_port(*port) && !parse_count(*port, 1, UINT16_MAX, &number, &unused))
        json_fail(json, item, "expected \"{port}\", \"{port2}\" to \"{port%d}\", or 1 to %d",
                  TRIAL_PORTS, UINT16_MAX);
}

/* As it will be in a trial, since to an expression {port} is a malformed count. */
static void check_output(struct json *json, const cJSON *item)
{
    struct error why;
    AUTO_FREE char *filled = per_trial_fill(item->valuestring, &(struct per_trial){.scratch = "/"});
    if (!check_pattern(filled, &why))
        json_fail(json, item, "%s", why.text);
}

static void read_readiness(struct json *json, const cJSON *owner, struct service *service)
{
    const cJSON *item = json_get(owner, "ready");
    unsigned ports =
        (per_trial_in_words(service->command) | per_trial_in_words(service->env)) & USES_PORTS;
    if (!item && ports == per_trial_in_text("{port}")) {
        service->sign = string_copy("{port}");
    } else if (!item || !cJSON_IsObject(item) || cJSON_GetArraySize(item) != 1) {
        json_fail(json, item ?: owner,
                  "\"ready\" must be one of {\"port\": PORT}, {\"output\": RE} and "
                  "{\"file\": PATH}");
    } else if (json_object(json, item, readiness_keys)) {
        while (strcmp(readiness_keys[service->ready], item->child->string) != 0)
            service->ready++;
        if (service->ready == READY_PORT)
            read_port(json, item->child, &service->sign);
        else if (settings_read_text(json, item->child, &service->sign) &&
                 service->ready == READY_OUTPUT)
            check_output(json, item->child);
    }
}

static void read_stop(struct json *json, const cJSON *item, int *stop)
{
    AUTO_FREE char *name = NULL;
    *stop = SIGTERM;
    if (!settings_read_signal(json, item, &name) || !name)
        return;
    for (*stop = 1; !string_equal(sigabbrev_np(*stop), name + strlen("SIG"));)
        ++*stop;
    for (size_t i = 0; i < COUNT_OF(unfit_to_stop); i++)
        if (*stop == unfit_to_stop[i])
            json_fail(json, item, "%s is no clean end; use one such as SIGTERM or SIGINT", name);
}

static struct service read_service(struct json *json, const cJSON *item)
{
    struct service service = {0};
    const cJSON *command =
        json_object(json, item, service_keys) ? json_require(json, item, "command") : NULL;
    if (!command || !settings_read_words(json, command, &service.env, &service.command))
        return service;
    if (json_get(item, "env"))
        settings_read_env(json, json_get(item, "env"), &service.env);
    settings_read_text(json, json_get(item, "name"), &service.name);
    settings_read_text(json, json_get(item, "directory"), &service.directory);
    read_readiness(json, item, &service);
    read_stop(json, json_get(item, "stop"), &service.stop);
    return service;
}

bool services_read(struct json *json, const cJSON *item, struct service **services)
{
    services_free(*services);
    *services = NULL;
    JSON_EACH (element, cJSON_IsNull(item) ? NULL : item) {
        if (arrlen(*services) == MOST_SERVICES)
            return json_fail(json, item, "more than the limit of %d services", MOST_SERVICES);
        arrput(*services, read_service(json, element));
    }
    return !json->failed;
}

static cJSON *write_env(char *const *variables)
{
    cJSON *env = cJSON_CreateObject();
    EACH (variable, variables) {
        int length = (int)strcspn(*variable, "=");
        AUTO_FREE char *name = string_format("%.*s", length, *variable);
        cJSON_DeleteItemFromObjectCaseSensitive(env, name);
        cJSON_AddStringToObject(env, name, *variable + length + 1);
    }
    return env;
}

cJSON *services_write(const struct service *services)
{
    cJSON *list = services ? cJSON_CreateArray() : NULL;
    EACH (service, services) {
        cJSON *object = cJSON_CreateObject();
        cJSON_AddItemToArray(list, object);
        if (service->name)
            cJSON_AddStringToObject(object, "name", service->name);
        cJSON_AddItemToObject(object, "command",
                              cJSON_CreateStringArray((const char *const *)service->command,
                                                      (int)arrlen(service->command)));
        if (service->env)
            cJSON_AddItemToObject(object, "env", write_env(service->env));
        if (service->directory)
            cJSON_AddStringToObject(object, "directory", service->directory);
        cJSON_AddStringToObject(cJSON_AddObjectToObject(object, "ready"),
                                readiness_keys[service->ready], service->sign);
        AUTO_FREE char *stop = string_format("SIG%s", sigabbrev_np(service->stop));
        cJSON_AddStringToObject(object, "stop", stop);
    }
    return list;
}

struct service *services_map(const struct service *services,
                             char *(*change)(const char *text, const void *context),
                             const void *context)
{
    struct service *copies = NULL;
    EACH (service, services) {
        struct service copy = {
            .name = string_copy(service->name),
            .directory = service->directory ? change(service->directory, context) : NULL,
            .ready = service->ready,
            .sign = change(service->sign, context),
            .stop = service->stop,
        };
        EACH (word, service->command)
            arrput(copy.command, change(*word, context));
        EACH (variable, service->env)
            arrput(copy.env, change(*variable, context));
        arrput(copies, copy);
    }
    return copies;
}

static char *keep(const char *text, const void *unused)
{
    (void)unused;
    return string_copy(text);
}

struct service *services_copy(const struct service *services)
{
    return services_map(services, keep, NULL);
}

void services_free(struct service *services)
{
    EACH (service, services) {
        free(service->name);
        strings_free(service->command);
        strings_free(service->env);
        free(service->directory);
        free(service->sign);
    }
    arrfree(services);
}

static const char *name_of(const struct service *service)
{
    return service->name ?: basename(service->command[0]);
}

char *service_title(const struct service *services, int index)
{
    const char *name = name_of(&services[index]);
    EACH (other, services)
        if (other != &services[index] && !strcmp(name_of(other), name))
            return string_format("service %d (%s)", index + 1, name);
    return string_format("service %s", name);
}

static int count_shared_words(char *const *one, char *const *other)
{
    int shared = !strcmp(basename(*one), basename(*other));
    for (long i = 1; i < arrlen(one) && i < arrlen(other); i++)
        shared += !strcmp(one[i], other[i]);
    return shared;
}

int services_find_like(const struct workload *workload, char *const *command)
{
    int best = -1, most = count_shared_words(workload->command, command);
    for (int i = 0; i < arrlen(workload->services); i++) {
        int shared = count_shared_words(workload->services[i].command, command);
        if (shared > most) {
            best = i;
            most = shared;
        }
    }
    return best;
}

void services_replace(struct workload *workload, int index, const struct workload *typed)
{
    struct service *service = &workload->services[index];
    strings_free(service->command);
    service->command = strings_copy(typed->command);
    EACH (variable, typed->env)
        arrput(service->env, string_copy(*variable));
    free(service->directory);
    service->directory = realpath(".", NULL);
    workload->has_placeholders |= typed->has_placeholders;
}
