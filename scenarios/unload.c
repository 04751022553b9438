/*
 * Thread-local destructors after dlclose, after TensorFlow. This uses a plugin once and unloads
 * it. If the plugin left a destructor with the thread, the thread's end jumps into nothing.
 *
 *   unload PLUGIN exit         the bug on the main thread
 *   unload PLUGIN quick-exit   its fix: skip the destructors
 *   unload PLUGIN join-last    the bug on a worker, which has finished its job but may not have
 * ended unload PLUGIN join-first   its fix
 *
 * A plugin linked with `-z nodelete` fixes both.
 */
#include "model.h"

#include <semaphore.h>

enum mode { EXIT, QUICK_EXIT, JOIN_LAST, JOIN_FIRST };
static const char *const modes[] = {"exit", "quick-exit", "join-last", "join-first", NULL};

static void (*work)(void);
static sem_t job_done;

static void *run_job(void *unused)
{
    work();
    sem_post(&job_done);
    return unused;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        errx(EXIT_UNUSABLE, "usage: unload PLUGIN MODE");
    enum mode mode = choose(argv[2], modes);
    void *plugin = loaded(dlopen(argv[1], RTLD_NOW));
    work = (void (*)(void))loaded(dlsym(plugin, "plugin_work"));

    if (mode == EXIT || mode == QUICK_EXIT) {
        work();
        dlclose(plugin);
        if (mode == QUICK_EXIT)
            quick_exit(0);
        return 0;
    }

    sem_init(&job_done, 0, 0);
    pthread_t worker = start_thread(run_job, NULL);
    sem_wait(&job_done);
    if (mode == JOIN_FIRST)
        pthread_join(worker, NULL);
    dlclose(plugin);
    if (mode == JOIN_LAST)
        pthread_join(worker, NULL);
    return 0;
}
