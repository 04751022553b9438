/*
 * bug: two pauses: a reader that passed the "reloading" check meets the moment with no settings
 * functions: current_port reload_settings
 * flags: -O2
 */
#include "../testing.h"

#include <stdatomic.h>
#include <stdbool.h>

enum { DEFAULT_PORT = 80 };

struct settings {
    int port;
};

static const struct settings initial = {8080}, edited = {8081};
static const struct settings *_Atomic active = &initial;
static atomic_bool reloading;

static int current_port(void)
{
    if (reloading)
        return DEFAULT_PORT;
    const struct settings *settings = active;
#ifdef FIXED
    if (!settings)
        return DEFAULT_PORT;
#endif
    return settings->port;
}

static void reload_settings(const struct settings *next)
{
    reloading = true;
    active = NULL;
    if (next->port > 0)
        active = next;
    reloading = false;
}

static void *watch_file(void *unused)
{
    other_work(100);
    reload_settings(&edited);
    return unused;
}

static void *serve(void *unused)
{
    int port = current_port();
    CHECK(port == DEFAULT_PORT || port == 8080 || port == 8081);
    return unused;
}

int main(void)
{
    pthread_t server = start_thread(serve, NULL);
    pthread_t watcher = start_thread(watch_file, NULL);
    join_thread(server);
    join_thread(watcher);
    CHECK(current_port() == 8081);
}
