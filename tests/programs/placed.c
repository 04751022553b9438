/* Each of four threads appends the CPUs that it may use to ./cpus. Also built as a library. */
#include <jostle.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>

JOSTLE_FUNCTION(tell_cpus)
{
    cpu_set_t allowed;
    FILE *file = fopen("cpus", "ae");
    sched_getaffinity(0, sizeof allowed, &allowed);
    const char *before = "[";
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (CPU_ISSET(cpu, &allowed)) {
            fprintf(file, "%s%d", before, cpu);
            before = ",";
        }
    }
    fputs("]\n", file);
    return fclose(file);
}

static void *run(void *unused)
{
    tell_cpus(NULL);
    return unused;
}

int main(void)
{
    pthread_t threads[4];
    for (int i = 0; i < 4; i++)
        pthread_create(&threads[i], NULL, run, NULL);
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
