/* Each thread creates and frees one LightGBM booster, on a dataset of its own. */
#include "lightgbm.h"

#include <pthread.h>
#include <stdbool.h>
#include <unistd.h>

enum { MAX_THREADS = 256 };

static pthread_mutex_t creation_lock = PTHREAD_MUTEX_INITIALIZER;
static const char *parameters = REGRESSION;
static bool locked;

static void *create_booster(void *unused)
{
    void *dataset = make_dataset(), *booster;
    if (locked)
        pthread_mutex_lock(&creation_lock);
    require(LGBM_BoosterCreate(dataset, parameters, &booster));
    if (locked)
        pthread_mutex_unlock(&creation_lock);
    require(LGBM_BoosterFree(booster));
    require(LGBM_DatasetFree(dataset));
    return unused;
}

static int usage(void)
{
    fputs("usage: booster [-t THREADS] [-g MILLISECONDS] [-m] [-s] [-r]\n"
          "  -t  1 to 256 threads (default 2)\n"
          "  -g  the gap between their starts (default 3)\n"
          "  -m  hold a mutex round LGBM_BoosterCreate\n"
          "  -s  create one booster before the threads start\n"
          "  -r  rank with lambdarank instead of the quicker regression\n",
          stderr);
    return 2;
}

int main(int argc, char **argv)
{
    int count = 2, gap = 3;
    bool serial_first = false;
    for (int option; (option = getopt(argc, argv, "t:g:msr")) != -1;) {
        if (option == 't')
            count = atoi(optarg);
        else if (option == 'g')
            gap = atoi(optarg);
        else if (option == 'm')
            locked = true;
        else if (option == 's')
            serial_first = true;
        else if (option == 'r')
            parameters = LAMBDARANK;
        else
            return usage();
    }
    if (optind < argc || count < 1 || count > MAX_THREADS || gap < 0)
        return usage();

    if (serial_first)
        create_booster(NULL);
    pthread_t threads[MAX_THREADS];
    for (int i = 0; i < count; i++) {
        if (i && gap)
            usleep(gap * 1000);
        if (pthread_create(&threads[i], NULL, create_booster, NULL))
            return 2;
    }
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
