/* Visitors count themselves with no lock, so one can overwrite another's visit. */
#include <assert.h>
#include <pthread.h>
#include <stdlib.h>

enum { MOST_VISITORS = 8 };
static int visits;

static void *visit(void *unused)
{
    visits++;
    return unused;
}

int main(void)
{
    const char *wanted = getenv("VISITORS");
    int count = wanted ? atoi(wanted) : 0;
    if (count < 1 || count > MOST_VISITORS)
        return 2;

    pthread_t visitors[MOST_VISITORS];
    for (int i = 0; i < count; i++)
        pthread_create(&visitors[i], NULL, visit, NULL);
    for (int i = 0; i < count; i++)
        pthread_join(visitors[i], NULL);
    assert(visits == count);
    return 0;
}
