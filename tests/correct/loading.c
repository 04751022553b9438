/* Libraries that come and go. The plugin lies in a folder that only RUNPATH names. */
#include "correct.h"

#include <dlfcn.h>

static const char plugin[] = "libplugin.so";

static int call(void *library)
{
    CHECK(library != NULL);
    int (*function)(void) = dlsym(library, "plugin_call");
    CHECK(function != NULL);
    return function();
}

static void load_and_call(void)
{
    void *library = dlopen(plugin, RTLD_LAZY);
    CHECK(call(library) > 0);
    work();
    CHECK(dlclose(library) == 0);
}

static void by_runpath(void)
{
    as_team(load_and_call);
}

/* The first thread starts inside dlopen, with the loader's lock held. */
static void thread_in_constructor(void)
{
    void *library = dlopen("$ORIGIN/libraries/libplugin.so", RTLD_NOW);
    CHECK(call(library) == 1);
    as_team(load_and_call);
    CHECK(call(library) == TEAM + 2 && dlclose(library) == 0);
}

/* Between loads, data takes the place of the code, and nobody may patch that. */
static void load_repeatedly(void)
{
    for (int i = 0; i < ROUNDS; i++) {
        Dl_info where;
        void *library = dlopen(plugin, RTLD_NOW);
        CHECK(call(library) == 1);
        char *code = dlsym(library, "plugin_call");
        CHECK(dladdr(code, &where) && dlclose(library) == 0);
        CHECK(dlopen(plugin, RTLD_NOW | RTLD_NOLOAD) == NULL);
        size_t size = code - (char *)where.dli_fbase + 256;
        char *data =
            mmap(where.dli_fbase, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        CHECK(data != MAP_FAILED);
        work();
        CHECK(data[0] == 0 && memcmp(data, data + 1, size - 1) == 0 && munmap(data, size) == 0);
    }
}

static void reloaded(void)
{
    beside_worker(load_repeatedly);
}

/* Any call of dlsym in between would clear the message. */
static void read_error_late(void)
{
    CHECK(dlerror() == NULL && dlopen("libmissing.so", RTLD_NOW) == NULL);
    join(start(work));
    work();
    CHECK(!is_blocked(SIGTRAP));
    const char *message = dlerror();
    CHECK(message != NULL && strstr(message, "libmissing.so") && dlerror() == NULL);
}

static void error_is_kept(void)
{
    as_team(read_error_late);
}

MAIN(CASE(by_runpath), CASE(thread_in_constructor), CASE(reloaded), CASE(error_is_kept))
