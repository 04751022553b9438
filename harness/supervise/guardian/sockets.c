/* Sockets as the kernel lists them. Unlike connecting, looking them up is nothing a server sees. */
#include "harness/supervise/guardian/services.h"

#include "harness/common/memory.h"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { UNIX_ACCEPTS = 1 << 16 }; /* in the flags of /proc/net/unix */

/* False if this kernel has no sock_diag for TCP. */
static bool ask_kernel(int family, unsigned states, struct tcp_socket **sockets)
{
    static int kernel = -1;
    static char answer[1 << 15] __attribute__((aligned(NLMSG_ALIGNTO)));
    struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 body;
    } question = {{sizeof question, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST | NLM_F_DUMP, 0, 0},
                  {.sdiag_family = family, .sdiag_protocol = IPPROTO_TCP, .idiag_states = states}};
    if (kernel < 0)
        kernel = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    if (send(kernel, &question, sizeof question, 0) < 0)
        return false;
    for (ssize_t left; (left = recv(kernel, answer, sizeof answer, MSG_DONTWAIT)) > 0;) {
        for (struct nlmsghdr *part = (void *)answer; NLMSG_OK(part, left);
             part = NLMSG_NEXT(part, left)) {
            if (part->nlmsg_type != SOCK_DIAG_BY_FAMILY)
                return part->nlmsg_type == NLMSG_DONE && *(int *)NLMSG_DATA(part) == 0;
            const struct inet_diag_msg *seen = NLMSG_DATA(part);
            struct tcp_socket one = {seen->idiag_inode, ntohs(seen->id.idiag_sport),
                                     ntohs(seen->id.idiag_dport), seen->idiag_state,
                                     seen->idiag_state != TCP_LISTEN && seen->idiag_wqueue};
            arrput(*sockets, one);
        }
    }
    return false;
}

/* The rows of a table in /proc/net, each cut into its columns. Missing ones are empty. */
enum { COLUMNS = 10 };
static void each_row(const char *path, void (*take)(char **columns, void *context), void *context)
{
    FILE *table = fopen(path, "re");
    AUTO_FREE char *line = NULL;
    size_t room = 0;
    for (long row = 0; table && getline(&line, &room, table) > 0; row++) {
        char *columns[COLUMNS], *rest = line;
        for (int i = 0; i < COLUMNS; i++)
            columns[i] = strtok_r(rest, " \n", &rest) ?: "";
        if (row)
            take(columns, context);
    }
    if (table)
        fclose(table);
}

static int port_of(const char *address)
{
    const char *colon = strchr(address, ':');
    return colon ? (int)strtol(colon + 1, NULL, 16) : 0;
}

static void take_tcp_row(char **columns, void *sockets)
{
    struct tcp_socket one = {strtoull(columns[9], NULL, 10), port_of(columns[1]),
                             port_of(columns[2]), (int)strtol(columns[3], NULL, 16),
                             strtol(columns[4], NULL, 16) != 0};
    arrput(*(struct tcp_socket **)sockets, one);
}

struct tcp_socket *sockets_list_tcp(unsigned states)
{
    struct tcp_socket *sockets = NULL;
    if (!ask_kernel(AF_INET, states, &sockets))
        each_row("/proc/net/tcp", take_tcp_row, &sockets);
    if (!ask_kernel(AF_INET6, states, &sockets))
        each_row("/proc/net/tcp6", take_tcp_row, &sockets);
    for (long i = arrlen(sockets); i--;)
        if (!(states >> sockets[i].state & 1))
            arrdelswap(sockets, i);
    return sockets;
}

bool sockets_listen_on(int port)
{
    struct tcp_socket *listeners = sockets_list_tcp(TCP_LISTENING);
    bool found = false;
    EACH (listener, listeners)
        found |= listener->port == port;
    arrfree(listeners);
    return found;
}

static bool row_accepts(char **columns)
{
    return strtol(columns[3], NULL, 16) & UNIX_ACCEPTS;
}

struct unix_question {
    const char *path;
    bool bound, serves;
};

/* The table has the path as the server gave it, which may be relative. */
static void take_named_row(char **columns, void *context)
{
    struct unix_question *question = context;
    const char *name = columns[7] + (strncmp(columns[7], "./", 2) ? 0 : 2);
    size_t length = strlen(name), whole = strlen(question->path);
    if (!length || length > whole || strcmp(question->path + whole - length, name) != 0)
        return;
    question->bound = true;
    question->serves |= row_accepts(columns) || strtol(columns[4], NULL, 16) == SOCK_DGRAM;
}

bool sockets_has_yet_to_listen(const char *path)
{
    struct unix_question question = {.path = path};
    each_row("/proc/net/unix", take_named_row, &question);
    return question.bound && !question.serves;
}

static void take_listening_row(char **columns, void *inodes)
{
    if (row_accepts(columns))
        arrput(*(ino_t **)inodes, strtoull(columns[6], NULL, 10));
}

ino_t *sockets_list_listeners(void)
{
    ino_t *inodes = NULL;
    struct tcp_socket *listeners = sockets_list_tcp(TCP_LISTENING);
    EACH (listener, listeners)
        arrput(inodes, listener->inode);
    arrfree(listeners);
    each_row("/proc/net/unix", take_listening_row, &inodes);
    return inodes;
}

ino_t sockets_inode(struct task task, int descriptor)
{
    char path[96], target[64] = "";
    snprintf(path, sizeof path, "/proc/%d/task/%d/fd/%d", task.pid, task.tid, descriptor);
    bool is_socket = readlink(path, target, sizeof target - 1) > 0 &&
                     !strncmp(target, "socket:[", strlen("socket:["));
    return is_socket ? strtoull(target + strlen("socket:["), NULL, 10) : 0;
}
