/* main reads its settings while another thread makes the first call into an OpenMP runtime. */
#include "scenarios/model.h"

#include <stdatomic.h>
#include <stdbool.h>

static int (*get_max_threads)(void);
static atomic_bool started;

static void *start_runtime(void *unused)
{
    get_max_threads();
    started = true;
    return unused;
}

int main(int argc, char **argv)
{
    if (argc != 2)
        errx(EXIT_UNUSABLE, "usage: openmp-start LIBOMP");
    void *runtime = loaded(dlopen(argv[1], RTLD_NOW));
    get_max_threads = (int (*)(void))loaded(dlsym(runtime, "omp_get_max_threads"));
    setenv("ENGINE_TYPE", "threaded", 1);

    pthread_t thread = start_thread(start_runtime, NULL);
    while (!started && !getenv("ENGINE_STOP"))
        continue;
    pthread_join(thread, NULL);
    return 0;
}
