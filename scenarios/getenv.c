/*
 * getenv against setenv, after MXNet, on the real libc. A runtime publishes its settings on one
 * thread while another reads its own. A new name can move the array from under the reader.
 *
 *   getenv unlocked      the bug
 *   getenv lock          a fix: one lock on both sides
 *   getenv read-early    a fix: read before any thread starts
 *   getenv reader-lock   no fix: the writer ignores the lock
 *   getenv libc-frees    a probe: exits 0 if this libc has the bug
 *   getenv libc-keeps    the opposite probe
 */
#include "model.h"

#include <stdbool.h>
#include <unistd.h>

enum mode { UNLOCKED, LOCK, READ_EARLY, READER_LOCK, LIBC_FREES, LIBC_KEEPS };
static const char *const modes[] = {"unlocked",   "lock",       "read-early", "reader-lock",
                                    "libc-frees", "libc-keeps", NULL};

static pthread_mutex_t environment_lock = PTHREAD_MUTEX_INITIALIZER;
static enum mode mode;
static int engine_options;

static void *start_runtime(void *unused)
{
    static const char *const names[] = {"RUNTIME_REGISTERED", "RUNTIME_THREADS", "RUNTIME_AFFINITY",
                                        "RUNTIME_SCHEDULE"};
    if (mode == LOCK)
        pthread_mutex_lock(&environment_lock);
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        setenv(names[i], "1", 1);
    if (mode == LOCK)
        pthread_mutex_unlock(&environment_lock);
    return unused;
}

static void *configure_engine(void *unused)
{
    static const char *const names[] = {"ENGINE_TYPE", "ENGINE_WORKERS", "ENGINE_PROFILE"};
    bool locks = mode == LOCK || mode == READER_LOCK;
    if (locks)
        pthread_mutex_lock(&environment_lock);
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        engine_options += getenv(names[i]) != NULL;
    if (locks)
        pthread_mutex_unlock(&environment_lock);
    return unused;
}

/*
 * Distributions backport the fix, so the version says nothing. This looks at an array that setenv
 * has left behind: a fixed libc keeps it intact, and free() writes over its start.
 */
static bool setenv_frees_old_array(void)
{
    for (int i = 0; i < 200; i++) {
        char *volatile *array = environ;
        const char *first = array[0];
        char name[32];
        snprintf(name, sizeof name, "PROBE_%d", i);
        setenv(name, "1", 1);
        if (array[0] != first)
            return true;
    }
    return false;
}

int main(int argc, char **argv)
{
    if (argc != 2)
        errx(EXIT_UNUSABLE, "usage: getenv MODE");
    mode = choose(argv[1], modes);
    setenv("ENGINE_TYPE", "threaded", 0);
    if (mode == LIBC_FREES || mode == LIBC_KEEPS)
        return setenv_frees_old_array() != (mode == LIBC_FREES);

    if (mode == READ_EARLY)
        configure_engine(NULL);
    pthread_t runtime = start_thread(start_runtime, NULL);
    if (mode != READ_EARLY)
        pthread_join(start_thread(configure_engine, NULL), NULL);
    pthread_join(runtime, NULL);
    return engine_options == 0;
}
