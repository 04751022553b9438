/* Lists of services, as stb_ds arrays. Scenario files, recipes and guardians share one JSON form.
 */
#pragma once

#include "harness/common/json.h"
#include "harness/scenario/cell.h"

enum { MOST_SERVICES = 8 };

/* Ended by NULL. The second is indexed by enum readiness. */
extern const char *const service_keys[], *const readiness_keys[];

/* Replaces what `*services` held. The item may be NULL. */
bool services_read(struct json *json, const cJSON *item, struct service **services);

/* NULL if there are none. */
cJSON *services_write(const struct service *services);

/* A copy in which each text that may hold a path or a placeholder has gone through `change`. */
struct service *services_map(const struct service *services,
                             char *(*change)(const char *text, const void *context),
                             const void *context);
struct service *services_copy(const struct service *services);
void services_free(struct service *services);

/* Such as "service redis-server", with a number if that fits several. The caller frees it. */
char *service_title(const struct service *services, int index);

/* The index of the service that a command is another build of, or -1 if it is more like the client.
 */
int services_find_like(const struct workload *workload, char *const *command);

/* Runs that service with the command and variables of `typed`, from the current directory. */
void services_replace(struct workload *workload, int index, const struct workload *typed);
