/* Tells each visitor its number, on a thread of its own. The counter lacks a lock. */
#include <arpa/inet.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static int hits;

static void *greet(void *argument)
{
    int visitor = (int)(intptr_t)argument;
    int number = hits + 1;
    hits = number;
    dprintf(visitor, "%d\n", number);
    close(visitor);
    return NULL;
}

int main(int argc, char **argv)
{
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons(argc > 1 ? atoi(argv[1]) : 8080),
                                  .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, (struct sockaddr *)&address, sizeof address) || listen(listener, 16)) {
        perror("cannot listen");
        return 1;
    }
    for (intptr_t visitor; (visitor = accept(listener, NULL, NULL)) >= 0;) {
        pthread_t thread;
        pthread_create(&thread, NULL, greet, (void *)visitor);
        pthread_detach(thread);
    }
    return 1;
}
