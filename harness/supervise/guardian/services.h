/* The parts of the guardian that deal with servers and their ports. */
#pragma once

#include "harness/supervise/guardian/guardian.h"

#include <netinet/tcp.h>

/* services.c */
bool services_prepare(const char *json, struct error *error);
int services_count(void);

/* What the guardian is to do after each of the calls below. */
struct next_step {
    enum { STEP_WAIT, STEP_ACTED, STEP_FINISH, STEP_GIVE_UP, STEP_UNLAUNCHED } kind;
    int status;         /* with STEP_FINISH: a wait status */
    struct error error; /* with STEP_UNLAUNCHED */
};

/* What is pointed to must last for the trial. The reply's `services` are kept up to date. */
struct service_trial {
    const struct request *request;
    struct reply *reply;
    struct arena *arena;
    struct census *census;
    const struct per_trial *values;
};
struct next_step services_begin(struct service_trial trial);
struct next_step services_reaped(pid_t pid, int status);
struct next_step services_look(void);

/* Seconds until the next look, if a service is being waited for; else infinity. */
double services_next_look(void);

/* The process group that a hang is in, or 0 if it may be anywhere. */
pid_t services_awaited(void);

/* Once a trial has ended in this way, and before its processes are killed. */
void services_end(enum ending ending, const struct reply *reply);

/* readiness.c. The first comes before the service is started, with its placeholders filled in. */
bool readiness_begin(const struct service *service, struct error *error);
bool readiness_is_shown(const struct service *service, int index);

/* knock.c. Wakes a service that sleeps on after its stop signal. True if it connected. */
bool knock_if_dozing(pid_t group);

/* stuck.c. Whether the group has got nowhere since the mark, though each of its timers has fired.
 */
void stuck_mark(pid_t group);
bool stuck_since_mark(pid_t group, const struct arena *arena);

/* listening.c. Whether a process of the trial has a socket that listens. */
bool trial_is_listening(pid_t server);

/* ports.c. Chooses new ports for the bits set in `used`; false if none is free. */
bool ports_renew(unsigned used, int *ports);
bool ports_include(int port);
bool ports_were_lost(void); /* to a stranger; ask once the trial's processes are gone */

/* The sockets at either end of the ports, as an stb_ds array; none while data is on its way. */
ino_t *ports_list_quiet_sockets(void);

/* sockets.c. Lists are stb_ds arrays. */
struct tcp_socket {
    ino_t inode; /* 0 if no process has it open */
    int port, peer_port, state;
    bool is_sending;
};
enum { TCP_LISTENING = 1 << TCP_LISTEN, TCP_LIVE = 0xfff & ~(1 << TCP_TIME_WAIT) };
struct tcp_socket *sockets_list_tcp(unsigned states);
ino_t *sockets_list_listeners(void); /* TCP and Unix ones */
bool sockets_listen_on(int port);
bool sockets_has_yet_to_listen(const char *path);      /* a Unix socket that is only bound */
ino_t sockets_inode(struct task task, int descriptor); /* 0 if it is no socket */
