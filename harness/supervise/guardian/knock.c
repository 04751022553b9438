/*
 * Many servers only set a flag on their stop signal, and read it when their event loop next wakes.
 * Waiting for that tick would take nearly all of a trial, so one empty connection wakes the loop.
 * It is made only to a loop that is soon to wake anyway, so a lost signal still ends in a hang.
 */
#include "harness/supervise/guardian/services.h"

#include "harness/common/memory.h"

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

/* A shorter tick costs little. memcached's is 1 s, and the rest of its trial takes 10 ms. */
enum { SHORTEST_TICK_MS = 200, LONGEST_TICK_MS = 2000 };

static bool connect_and_leave(const void *address, socklen_t length)
{
    int family = ((const struct sockaddr *)address)->sa_family;
    int visitor = socket(family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    /* On loopback the handshake is over when the first call returns, and the second says so. */
    bool connected = false;
    for (int call = 0; call < 2 && !connected; call++)
        connected = connect(visitor, address, length) == 0;
    close(visitor);
    return connected;
}

static void knock(int port)
{
    struct sockaddr_in four = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {0}};
    struct sockaddr_in6 six = {AF_INET6, htons(port), 0, IN6ADDR_LOOPBACK_INIT, 0};
    if (!connect_and_leave(&four, sizeof four))
        connect_and_leave(&six, sizeof six);
}

/* The port of the trial's own on which one of these descriptors listens, or 0. */
static int own_port_among(struct task task, const int *descriptors)
{
    struct tcp_socket *listeners = descriptors ? sockets_list_tcp(TCP_LISTENING) : NULL;
    int port = 0;
    EACH (listener, listeners)
        EACH (descriptor, descriptors)
            if (ports_include(listener->port) &&
                listener->inode == sockets_inode(task, *descriptor))
                port = listener->port;
    arrfree(listeners);
    return port;
}

bool knock_if_dozing(pid_t group)
{
    struct task *tasks = tree_list(0);
    int port = 0;
    for (long i = 0; i < arrlen(tasks) && !port; i++) {
        if (getpgid(tasks[i].pid) != group)
            continue;
        int *polled = task_polled_for(tasks[i], SHORTEST_TICK_MS, LONGEST_TICK_MS);
        port = own_port_among(tasks[i], polled);
        arrfree(polled);
    }
    arrfree(tasks);
    if (port)
        knock(port);
    return port;
}
