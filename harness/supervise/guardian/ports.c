/*
 * The ports of a trial's own. A port cannot be held for a server, since that would keep the server
 * from binding it too. So it comes from outside the range that the kernel hands out, and an
 * abstract socket named after it keeps other guardians away. The kernel frees that name however we
 * end, and scopes it to the network namespace, as it does the port.
 */
#include "harness/supervise/guardian/services.h"

#include "harness/common/clock.h"
#include "harness/common/files.h"
#include "harness/common/memory.h"
#include "harness/common/random.h"

#include <netinet/in.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* Most ports that servers are known by lie below, and 10080 is the last that HTTP clients refuse.
 */
enum { LOWEST_PORT = 10240, PORT_COUNT = UINT16_MAX + 1 - LOWEST_PORT };
/* With fewer outside the kernel's range, those inside are used too. */
enum { FEWEST_TO_CHOOSE_FROM = 1000 };
/* So many are taken in a row only when nearly all are in TIME_WAIT. */
enum { TRIES_BEFORE_REUSE = 64 };
/* The sockets of a dead process can outlive it by some tens of milliseconds, as in an io_uring. */
static const double LINGERING = 0.2;

static struct {
    int port, lock;
} held[TRIAL_PORTS];

static bool kernel_hands_out(int port)
{
    static long low, high;
    if (!low) {
        struct error unused;
        size_t length;
        AUTO_FREE char *range =
            file_read("/proc/sys/net/ipv4/ip_local_port_range", 64, &length, &unused);
        char *rest;
        low = strtol(range ?: "32768 60999", &rest, 10);
        high = strtol(rest, NULL, 10);
    }
    long inside = high + 1 - (low > LOWEST_PORT ? low : LOWEST_PORT);
    return PORT_COUNT - inside >= FEWEST_TO_CHOOSE_FROM && port >= low && port <= high;
}

/* The descriptor that holds it, or -1. */
static int lock(int port)
{
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    snprintf(name.sun_path + 1, sizeof name.sun_path - 1, "jostle-port-%d", port);
    int holder = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (holder < 0 || bind(holder, (struct sockaddr *)&name, sizeof name) == 0)
        return holder;
    close(holder);
    return -1;
}

/* On every address of both families. The socket never listens. */
static bool can_bind(int port, int type, int reuses)
{
    struct sockaddr_in6 both = {.sin6_family = AF_INET6, .sin6_port = htons(port)};
    struct sockaddr_in old = {.sin_family = AF_INET, .sin_port = htons(port)};
    int probe = socket(AF_INET6, type | SOCK_CLOEXEC, 0), no = 0;
    bool has_both = probe >= 0;
    if (has_both)
        setsockopt(probe, IPPROTO_IPV6, IPV6_V6ONLY, &no, sizeof no);
    else
        probe = socket(AF_INET, type | SOCK_CLOEXEC, 0);
    setsockopt(probe, SOL_SOCKET, SO_REUSEADDR, &reuses, sizeof reuses);
    bool bound = (has_both ? bind(probe, (struct sockaddr *)&both, sizeof both)
                           : bind(probe, (struct sockaddr *)&old, sizeof old)) == 0;
    close(probe);
    return bound;
}

/*
 * A port with no connection in TIME_WAIT, which would stop a server that lacks SO_REUSEADDR. Such a
 * connection keeps its server's option, so if the last trial's port can be reused by us, it can be
 * by this server.
 */
static bool renew(int index)
{
    uint64_t start = hash_mix((uint64_t)(clock_seconds() * 1e9), (uint64_t)getpid()) % PORT_COUNT;
    while (kernel_hands_out(LOWEST_PORT + (int)start))
        start = hash_mix(start, (uint64_t)(clock_seconds() * 1e9)) % PORT_COUNT;
    for (int i = 0, tries = 0; i < PORT_COUNT; i++) {
        int port = LOWEST_PORT + (int)((start + i) % PORT_COUNT);
        if (kernel_hands_out(port))
            continue;
        if (tries++ == TRIES_BEFORE_REUSE && held[index].port &&
            can_bind(held[index].port, SOCK_STREAM, true))
            return true;
        int holder = lock(port);
        if (holder < 0)
            continue;
        if (can_bind(port, SOCK_STREAM, false) && can_bind(port, SOCK_DGRAM, false)) {
            if (held[index].port)
                close(held[index].lock);
            held[index].port = port;
            held[index].lock = holder;
            return true;
        }
        close(holder);
    }
    return false;
}

bool ports_renew(unsigned used, int *ports)
{
    for (int i = 0; i < TRIAL_PORTS; i++) {
        if (used >> i & 1 && !renew(i))
            return false;
        ports[i] = held[i].port;
    }
    return true;
}

bool ports_include(int port)
{
    for (int i = 0; port && i < TRIAL_PORTS; i++)
        if (held[i].port == port)
            return true;
    return false;
}

static bool any_is_open(void)
{
    struct tcp_socket *sockets = sockets_list_tcp(TCP_LIVE);
    bool open = false;
    EACH (one, sockets)
        open |= one->inode && ports_include(one->port);
    arrfree(sockets);
    return open;
}

bool ports_were_lost(void)
{
    for (double deadline = clock_seconds() + LINGERING; any_is_open(); usleep(1000))
        if (clock_seconds() > deadline)
            return true;
    return false;
}

ino_t *ports_list_quiet_sockets(void)
{
    struct tcp_socket *sockets = sockets_list_tcp(TCP_LIVE);
    ino_t *inodes = NULL;
    EACH (one, sockets) {
        if (!ports_include(one->port) && !ports_include(one->peer_port))
            continue;
        if (one->is_sending || one->state == TCP_SYN_SENT || one->state == TCP_SYN_RECV) {
            arrfree(inodes);
            break;
        }
        arrput(inodes, one->inode);
    }
    arrfree(sockets);
    return inodes;
}
