/* Whether the service that was started last shows its sign of being ready. */
#include "harness/supervise/guardian/services.h"

#include "harness/common/files.h"
#include "harness/common/memory.h"

#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static struct stat old_file; /* zeroed if there was none */

static int port_of(const struct service *service)
{
    return (int)strtol(service->sign, NULL, 10);
}

static char *file_of(const struct service *service)
{
    return path_join(service->directory ?: ".", service->sign);
}

/* File times move in ticks of the coarse clock, so a change within the same tick would not show. */
static void wait_out_tick(void)
{
    struct timespec tick;
    clock_getres(CLOCK_REALTIME_COARSE, &tick);
    nanosleep(&tick, NULL);
}

bool readiness_begin(const struct service *service, struct error *error)
{
    if (service->ready == READY_PORT && !ports_include(port_of(service)) &&
        sockets_listen_on(port_of(service)))
        return fail(error, "port %d is in use before %s has started; give it {port} instead",
                    port_of(service), service->command[0]);
    if (service->ready != READY_FILE)
        return true;
    AUTO_FREE char *path = file_of(service);
    if (stat(path, &old_file) == 0)
        wait_out_tick();
    else
        old_file = (struct stat){0};
    return true;
}

/* One that an earlier trial left does not count, nor does a socket before it takes connections. */
static bool has_new_file(const struct service *service)
{
    AUTO_FREE char *path = file_of(service);
    struct stat file;
    return stat(path, &file) == 0 &&
           (file.st_ino != old_file.st_ino ||
            memcmp(&file.st_ctim, &old_file.st_ctim, sizeof file.st_ctim) != 0) &&
           !(S_ISSOCK(file.st_mode) && sockets_has_yet_to_listen(path));
}

bool readiness_is_shown(const struct service *service, int index)
{
    switch (service->ready) {
    case READY_PORT:
        return sockets_listen_on(port_of(service));
    case READY_OUTPUT:
        return output_of_service_matches(index, service->sign);
    default:
        return has_new_file(service);
    }
}
