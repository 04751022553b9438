/*
 * A race whose window is one instruction wide, with no call in it. The argument says how it fails
 * once it is lost. Also built as a library, with -DFIXED and with -DCANCELLABLE.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

int race(const char *manner);

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static volatile int debit, credit;
static int bad_luck; /* a crash that no plan brings back */
static int *volatile nowhere;

#ifdef FIXED
#define GUARD(call) call(&lock)
#else
#define GUARD(call)
#endif

__attribute__((noinline)) static void *transfer(void *unused)
{
    if (bad_luck)
        *nowhere = 1;
#ifdef CANCELLABLE
    pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
#endif
    GUARD(pthread_mutex_lock);
    debit = 1;
    credit = 1;
    GUARD(pthread_mutex_unlock);
    return unused;
}

__attribute__((noinline)) static void give_up(const char *manner)
{
    fputs("error: the books do not balance\n", stderr);
    if (!strcmp(manner, "exit"))
        exit(3);
    while (!strcmp(manner, "deadlock"))
        pthread_mutex_lock(&lock);
    *nowhere = 1;
}

__attribute__((noinline)) static void *audit(void *manner)
{
    GUARD(pthread_mutex_lock);
    if (debit && !credit)
        give_up(manner);
    GUARD(pthread_mutex_unlock);
    return NULL;
}

int race(const char *manner)
{
    pthread_t threads[2];
    bad_luck = !strcmp(manner, "once") && mkdir("crashed", 0777) == 0;
    pthread_create(&threads[0], NULL, transfer, NULL);
    pthread_create(&threads[1], NULL, audit, (void *)manner);
    pthread_join(threads[0], NULL);
    pthread_join(threads[1], NULL);
    return 0;
}

int main(int argc, char **argv)
{
    return race(argc > 1 ? argv[1] : "crash");
}
