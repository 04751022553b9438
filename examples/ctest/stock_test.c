/* Each buyer sees that an item is left, and then takes it. Two can both see the last one. */
#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_BUYERS = 8 };
static atomic_int stock;

static void *buy(void *unused)
{
    if (stock > 0)
        stock--;
    return unused;
}

int main(int argc, char **argv)
{
    int count = argc > 1 ? atoi(argv[1]) : 0, delivered = 0;
    const char *path = getenv("STOCK_FILE");
    FILE *file = path ? fopen(path, "r") : NULL;
    if (!file || fscanf(file, "%d", &delivered) != 1 || count > MOST_BUYERS)
        return 2;
    fclose(file);
    stock = delivered;

    pthread_t buyers[MOST_BUYERS];
    for (int i = 0; i < count; i++)
        pthread_create(&buyers[i], NULL, buy, NULL);
    for (int i = 0; i < count; i++)
        pthread_join(buyers[i], NULL);
    assert(stock >= 0);
    return 0;
}
