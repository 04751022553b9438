/*
 * server HABIT PORT [PATH]: answers each connection with one byte, until SIGTERM or SIGUSR1. HABIT
 * plants a fault, or an oddity that is none. It sets no SO_REUSEADDR, and hangs up first.
 */
#include <arpa/inet.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

static const char *habit;
static atomic_bool signalled, closing;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t closed = PTHREAD_COND_INITIALIZER;
static int *_Atomic greeting;

static bool is(const char *name)
{
    return !strcmp(habit, name);
}

static void on_signal(int number)
{
    (void)number;
    signalled = true;
}

static __attribute__((noinline)) void *keep_house(void *unused)
{
    static int letter = '!';
    greeting = &letter;
    pthread_mutex_lock(&lock);
    while (!closing)
        pthread_cond_wait(&closed, &lock);
    pthread_mutex_unlock(&lock);
    return unused;
}

/* If it first runs after the broadcast, it waits for ever. */
static __attribute__((noinline)) void *keep_house_carelessly(void *unused)
{
    pthread_mutex_lock(&lock);
    pthread_cond_wait(&closed, &lock);
    pthread_mutex_unlock(&lock);
    return unused;
}

static void *tick(void *times)
{
    for (long i = 0; i < (long)times; i++)
        usleep(100000);
    return NULL;
}

static void *nap(void *unused)
{
    sleep(3);
    return unused;
}

/* These habits stop at once the first time that they are run in a folder. */
static void linger(void)
{
    if (strncmp(habit, "later-", strlen("later-")) != 0 || mkdir("stopped", 0777) == 0)
        return;
    pthread_t other;
    if (is("later-drains")) {
        tick((void *)30);
        return;
    }
    pthread_create(&other, NULL, is("later-naps") ? nap : tick, (void *)LONG_MAX);
    pthread_join(other, NULL);
}

static __attribute__((noinline)) void answer(int connection)
{
    char request;
    if (read(connection, &request, 1) != 1) {
        if (is("minds-knocks"))
            exit(8);
        return;
    }
    if (is("exits-in-request"))
        exit(3);
    for (int i = 0; i < 2 && is("locks-twice"); i++)
        pthread_mutex_lock(&lock);
    char reply = is("crashes-rarely") ? (char)*greeting : '!';
    if (write(connection, &reply, 1) != 1)
        exit(4);
}

/* The pause between binding and listening is when a client would be refused. */
static int listen_at(const char *port, const char *path)
{
    struct sockaddr_in inet = {AF_INET, htons(atoi(port)), {htonl(INADDR_LOOPBACK)}, {0}};
    struct sockaddr_un local = {.sun_family = AF_UNIX};
    snprintf(local.sun_path, sizeof local.sun_path, "%s", path ?: "");
    int listener = socket(path ? AF_UNIX : AF_INET, SOCK_STREAM, 0);
    if (path ? bind(listener, (void *)&local, sizeof local)
             : bind(listener, (void *)&inet, sizeof inet)) {
        perror("bind");
        exit(2);
    }
    if (path)
        usleep(5000);
    listen(listener, 8);
    return listener;
}

/* True if a connection waits. A dozing server sleeps through signals, until its next tick. */
static bool await_connection(int listener, const sigset_t *open_mask)
{
    struct pollfd polled = {listener, POLLIN, 0};
    if (!is("dozes") && !is("minds-knocks") && !is("misses-signal"))
        return ppoll(&polled, 1, NULL, open_mask) > 0;
    sigprocmask(SIG_SETMASK, open_mask, NULL);
    int ready;
    while ((ready = poll(&polled, 1, is("misses-signal") ? -1 : 1000)) < 0)
        continue;
    return ready;
}

static int serve(int listener, const sigset_t *open_mask)
{
    int connections = 0;
    /* One that dozes goes back to sleep even if the signal came while it was awake. */
    bool looks_first = !is("dozes") && !is("minds-knocks") && !is("misses-signal");
    for (bool idle = true; !(signalled && (idle || looks_first)) || is("ignores-signal");) {
        idle = !await_connection(listener, open_mask);
        if (idle)
            continue;
        int connection = accept(listener, NULL, NULL);
        idle = connections++ > 0; /* any after the client's is a knock */
        answer(connection);
        close(connection);
    }
    return connections;
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    habit = argv[1];
    sigset_t stops, open_mask;
    sigemptyset(&stops);
    for (int i = 0; i < 2 && !is("dies-of-signal"); i++) {
        sigaddset(&stops, i ? SIGUSR1 : SIGTERM);
        sigaction(i ? SIGUSR1 : SIGTERM, &(struct sigaction){.sa_handler = on_signal}, NULL);
    }
    sigprocmask(SIG_BLOCK, &stops, &open_mask);
    pthread_t keeper;
    pthread_create(&keeper, NULL, is("hangs-rarely") ? keep_house_carelessly : keep_house, NULL);
    if (is("hangs-rarely") || is("crashes-rarely"))
        usleep(2000); /* which is nearly always enough */
    int listener = listen_at(argv[2], argv[3]);
    printf("serving on %s\n", argv[2]);
    fflush(stdout);

    int connections = serve(listener, &open_mask);
    if (is("stops-slowly"))
        usleep(700000);
    linger();
    pthread_mutex_lock(&lock);
    closing = true;
    pthread_cond_broadcast(&closed);
    pthread_mutex_unlock(&lock);
    pthread_join(keeper, NULL);
    if (is("exits-badly") || (is("counts") && connections != 1)) {
        printf("error: cannot save after %d connections\n", connections);
        return 5;
    }
    if (is("dozes") && connections == 2)
        fclose(fopen("knocked", "w"));
    return 0;
}
