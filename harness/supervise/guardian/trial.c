/* Starting a trial, afresh or from the fork server, and reporting its end. */
#include "harness/supervise/guardian/trial.h"

#include "harness/common/clock.h"
#include "harness/common/memory.h"

#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

_Static_assert((int)ARENA_PORTS == (int)TRIAL_PORTS, "the runtime must know each port");

/* A closed connection keeps its port for 60 s, if the server did not set SO_REUSEADDR. */
enum { PORT_PATIENCE_MS = 70000, PORT_LOOK_MS = 500 };

struct fork_server server;
struct running_trial trial;

static double seconds_of(struct timeval time)
{
    return (double)time.tv_sec + (double)time.tv_usec * 1e-6;
}

void trial_finish(enum ending ending, int code)
{
    struct reply *reply = &trial.reply;
    reply->ending = ending;
    reply->code = code;
    reply->ended_at = clock_seconds();
    reply->seconds = reply->ended_at - trial.began;
    trial.running = false;
    bool hung = ending == ENDED_DEADLOCKED || ending == ENDED_TIMED_OUT;
    services_end(ending, reply);
    bool failed = ending != ENDED_EXITED || code || (guardian.arena->state.facts & FACT_CRASHED) ||
                  reply->services.blamed;
    if (trial.request.park && (hung || ending == ENDED_PARKED)) {
        struct task *tasks = tree_list(server.pid);
        EACH (task, tasks)
            if (hung ? task_state(*task) != 'Z' &&
                           (!services_awaited() || getpgid(task->pid) == services_awaited())
                     : task->pid == guardian.arena->state.parked_pid)
                reply->stuck_pid = task->pid;
        arrfree(tasks);
    } else {
        if (hung || (ending == ENDED_CANCELLED && trial.request.stacks))
            watch_collect_stacks(guardian.arena, server.pid, services_awaited());
        clear_up();
        reply->port_was_lost = failed && ending != ENDED_CANCELLED &&
                               (guardian.placeholders & USES_PORTS) && ports_were_lost();
    }
    if (ending != ENDED_UNLAUNCHED)
        output_finish(failed, reply);
    send(CHANNEL_SOCKET, reply, sizeof *reply, MSG_NOSIGNAL);
}

static void finish_with_status(int status)
{
    if (WIFSIGNALED(status))
        trial_finish(ENDED_SIGNALLED, WTERMSIG(status));
    else
        trial_finish(ENDED_EXITED, WEXITSTATUS(status));
}

static void finish_unlaunched(const char *why)
{
    snprintf(guardian.capture->output, sizeof guardian.capture->output, "%s", why);
    *guardian.capture->sanitizer_report = '\0';
    trial_finish(ENDED_UNLAUNCHED, 0);
}

bool trial_follow(struct next_step step)
{
    if (step.kind == STEP_FINISH) {
        finish_with_status(step.status);
    } else if (step.kind == STEP_GIVE_UP) {
        trial_finish(ENDED_TIMED_OUT, 0);
    } else if (step.kind == STEP_UNLAUNCHED) {
        finish_unlaunched(step.error.text);
    } else if (step.kind == STEP_ACTED) {
        look_soon();
    }
    return step.kind == STEP_WAIT;
}

static void begin(enum launch launch, enum launch serve)
{
    memset(&guardian.arena->state, 0, sizeof guardian.arena->state);
    guardian.arena->orders.guardian = getpid();
    guardian.arena->orders.serve = serve;
    output_begin(guardian.capture, launch != LAUNCH_FRESH);
    trial.reply.launch = launch;
    trial.child = 0;
    trial.began = clock_seconds();
    look_afresh();
}

static void fork_trial(void)
{
    begin(server.launch, LAUNCH_FRESH);
    trial.reply.variables = server.variables;
    server.busy = true;
    kill(server.pid, SERVER_SIGNAL);
}

/* False if the trial has ended instead. A request that comes meanwhile can only be to cancel. */
static bool fill_placeholders(struct per_trial *values)
{
    for (int waited = 0; !ports_renew(guardian.placeholders & USES_PORTS, values->ports);
         waited += PORT_LOOK_MS) {
        if (waited > PORT_PATIENCE_MS)
            finish_unlaunched("no loopback port is free for {port}");
        else if (poll(&(struct pollfd){CHANNEL_SOCKET, POLLIN, 0}, 1, PORT_LOOK_MS) > 0)
            trial_finish(ENDED_CANCELLED, 0);
        if (!trial.running)
            return false;
        trial.began = clock_seconds();
        look_afresh();
    }
    for (int i = 0; i < TRIAL_PORTS; i++)
        guardian.arena->ports[i] = (uint16_t)values->ports[i];
    launch_fill(values);
    return true;
}

static void spawn_trial(void)
{
    struct error error = guardian.unusable;
    struct per_trial values = {.scratch = guardian.scratch};
    begin(LAUNCH_FRESH, trial.request.launch);
    trial.reply.variables = launch_variables(&trial.request);
    snprintf(guardian.arena->scratch, sizeof guardian.arena->scratch, "%s", guardian.scratch);
    bool usable = !*error.text;
    if (usable && guardian.placeholders && !fill_placeholders(&values))
        return;
    if (usable && services_count()) {
        trial_follow(services_begin((struct service_trial){
            &trial.request, &trial.reply, guardian.arena, &guardian.capture->census, &values}));
        return;
    }
    struct process_start process = {.variables = trial.reply.variables};
    if (usable)
        trial.child = trial.request.census
                          ? census_launch(process, &guardian.capture->census, &error)
                          : launch_process(process, &error);
    if (!trial.child)
        finish_unlaunched(error.text);
}

void trial_start(const struct request *request)
{
    if (trial.request.park)
        clear_up();
    trial.running = true;
    trial.request = *request;
    trial.reply = (struct reply){0};
    if (services_count() ||
        (guardian.placeholders & USES_PORTS)) /* a fork would keep its server's port */
        trial.request.launch = LAUNCH_FRESH;
    if (request->launch != LAUNCH_FRESH &&
        (request->new_server || request->launch != server.launch ||
         (request->variables && launch_variables(request) != server.variables)))
        clear_server();
    if (trial.request.launch != LAUNCH_FRESH && server.pid)
        fork_trial();
    else
        spawn_trial();
}

static void on_server_message(pid_t sender, int value)
{
    if (!trial.running)
        return;
    if (sender == trial.child && value == SERVER_READY && trial.request.launch != LAUNCH_FRESH) {
        server.pid = sender;
        server.launch = trial.request.launch;
        server.variables = trial.reply.variables;
        trial.reply.server_seconds = clock_seconds() - trial.began;
        output_keep_as_server_start();
        launch_stay_on(trial.request.home_cpu, sender);
        fork_trial();
    } else if (sender == server.pid && server.busy) {
        server.busy = false;
        if (value == SERVER_CANNOT_FORK)
            finish_unlaunched("cannot fork a trial: out of memory or processes");
        else
            finish_with_status(value);
    }
}

static void reap(void)
{
    int status;
    struct rusage used;
    for (pid_t pid; (pid = wait4(-1, &status, WNOHANG, &used)) > 0;) {
        if (pid == server.pid) {
            bool was_busy = server.busy;
            server.pid = 0;
            server.busy = false;
            if (trial.running && was_busy)
                trial_finish(ENDED_SIGNALLED, SIGKILL);
        } else if (trial.running && pid == trial.child) {
            trial.reply.cpu_seconds = seconds_of(used.ru_utime) + seconds_of(used.ru_stime);
            trial.reply.peak_bytes = (uint64_t)used.ru_maxrss * 1024;
            finish_with_status(status);
        } else if (trial.running && services_count()) {
            trial.reply.cpu_seconds += seconds_of(used.ru_utime) + seconds_of(used.ru_stime);
            trial.reply.peak_bytes += (uint64_t)used.ru_maxrss * 1024;
            trial_follow(services_reaped(pid, status));
        }
    }
}

sigset_t trial_signals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    sigaddset(&signals, SERVER_SIGNAL);
    return signals;
}

/* The signalfd only wakes the loop: read from it under gVisor, a signal loses its value. */
void trial_take_signals(void)
{
    enum { MOST_AT_ONCE = 8 };
    sigset_t wanted = trial_signals();
    siginfo_t heard;
    for (int i = 0; i < MOST_AT_ONCE && sigtimedwait(&wanted, &heard, &(struct timespec){0}) > 0;
         i++) {
        if (heard.si_signo == SIGCHLD)
            reap();
        else
            on_server_message(heard.si_pid, heard.si_value.sival_int);
    }
}
