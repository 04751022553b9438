/*
 * The guardian's event loop. It blocks every signal, so a trial that signals its process group
 * does no harm, and it leaves only when the driver's socket closes, with nothing alive below it.
 */
#include "harness/supervise/guardian/services.h"

#include "harness/common/clock.h"
#include "harness/common/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <unistd.h>
#include <uv.h>

static const double QUIET_LOOK = 150e-6, FIRST_STALEMATE_LOOK = 2e-3, LONGEST_LOOK = 50e-3;
/* A parent hears of a child's death a moment after /proc shows it. */
static const double STALEMATE_LASTS = 2e-3, STALEMATE_WITH_ZOMBIES_LASTS = 50e-3;
/* Breakpoints may not use up a trial's time, however slow they are on this machine. */
static const double TRAP_ALLOWANCE = 30e-6;
/* So long between two looks means that the job was suspended, or the machine was. */
static const double SUSPENSION = 1;

/* Listing every connection walks a large table, so it waits until a trial has slept for so long. */
static const double IDLE_BEFORE_SOCKETS = 0.05;
/* A test that listens is seldom idle for so long, and a false guess only prints some advice. */
static const double IDLE_OF_A_SERVER = 2;

_Static_assert((int)ARENA_PORTS == (int)TRIAL_PORTS, "the runtime must know each port");

/* A closed connection keeps its port for 60 s, if the server did not set SO_REUSEADDR. */
enum { PORT_PATIENCE_MS = 70000, PORT_LOOK_MS = 500 };
enum { SERVER_PATIENCE_MS = 1000, REAPING_ROUNDS = 200 };

static struct arena *arena;
static struct capture *capture;
static const char *scratch;
static struct error unusable; /* why no trial can start, if so */
static int signals, timer;
static unsigned placeholders;

static struct {
    pid_t pid;
    enum launch launch;
    int variables;
    bool busy; /* owes us a status */
} server;

static struct {
    bool running;
    struct request request;
    struct reply reply;
    pid_t child; /* 0 if the server forked it */
    double began, last_look, last_stalemate_look, next_stalemate_look, stalemate_since;
    double idle_at_listening_look;
    uint64_t stalemate;
} trial;

static double seconds_of(struct timeval time)
{
    return (double)time.tv_sec + (double)time.tv_usec * 1e-6;
}

static void look_in(double seconds)
{
    struct itimerspec when = {.it_value = {0, (long)(seconds * 1e9)}};
    timerfd_settime(timer, 0, &when, NULL);
}

static void reap_quietly(void)
{
    for (pid_t pid; (pid = waitpid(-1, NULL, WNOHANG)) > 0;)
        if (pid == server.pid)
            server.pid = 0;
}

static void stop_server(void)
{
    if (server.pid) {
        kill(server.pid, SIGKILL);
        waitpid(server.pid, NULL, 0);
    }
    server.pid = 0;
    server.busy = false;
}

static void kill_trial_tree(void)
{
    if (!server.busy && !tree_has_children_besides(server.pid))
        return;
    for (long round = 0;; round++) {
        struct task *tasks = tree_list(server.pid);
        if (!tasks)
            break;
        bool refused = false, dying = false;
        EACH (task, tasks) {
            if (task != tasks && task[-1].pid == task->pid)
                continue;
            if (kill(task->pid, SIGKILL) == 0)
                dying = dying || task_state(*task) != 'Z';
            else
                refused |= errno == EPERM;
        }
        arrfree(tasks);
        if (refused && !dying && round) /* one that became another user, as through sudo */
            break;
        if (round)
            usleep(100);
        if (round == REAPING_ROUNDS) /* a server reaps only its trials, but may be given others */
            stop_server();
        reap_quietly();
    }
}

static void clear_up(void)
{
    /* A server in the middle of a trial may have yet to fork, so kill until it has answered. */
    sigset_t answer;
    sigemptyset(&answer);
    sigaddset(&answer, SERVER_SIGNAL);
    for (int tries = 0; server.busy && server.pid && tries < SERVER_PATIENCE_MS; tries++) {
        kill_trial_tree();
        siginfo_t sender;
        if (sigtimedwait(&answer, &sender, &(struct timespec){.tv_nsec = 1000000}) > 0)
            server.busy = sender.si_pid != server.pid;
    }
    if (server.busy)
        stop_server();
    kill_trial_tree();
    launch_reset_scratch();
}

static void finish(enum ending ending, int code)
{
    struct reply *reply = &trial.reply;
    reply->ending = ending;
    reply->code = code;
    reply->ended_at = clock_seconds();
    reply->seconds = reply->ended_at - trial.began;
    trial.running = false;
    bool hung = ending == ENDED_DEADLOCKED || ending == ENDED_TIMED_OUT;
    services_end(ending, reply);
    bool failed = ending != ENDED_EXITED || code || (arena->state.facts & FACT_CRASHED) ||
                  reply->services.blamed;
    if (trial.request.park && (hung || ending == ENDED_PARKED)) {
        struct task *tasks = tree_list(server.pid);
        EACH (task, tasks)
            if (hung ? task_state(*task) != 'Z' &&
                           (!services_awaited() || getpgid(task->pid) == services_awaited())
                     : task->pid == arena->state.parked_pid)
                reply->stuck_pid = task->pid;
        arrfree(tasks);
    } else {
        if (hung || (ending == ENDED_CANCELLED && trial.request.stacks))
            watch_collect_stacks(arena, server.pid, services_awaited());
        clear_up();
        reply->port_was_lost =
            failed && ending != ENDED_CANCELLED && (placeholders & USES_PORTS) && ports_were_lost();
    }
    if (ending != ENDED_UNLAUNCHED)
        output_finish(failed, reply);
    send(CHANNEL_SOCKET, reply, sizeof *reply, MSG_NOSIGNAL);
}

static void finish_with_status(int status)
{
    if (WIFSIGNALED(status))
        finish(ENDED_SIGNALLED, WTERMSIG(status));
    else
        finish(ENDED_EXITED, WEXITSTATUS(status));
}

static void finish_unlaunched(const char *why)
{
    snprintf(capture->output, sizeof capture->output, "%s", why);
    *capture->sanitizer_report = '\0';
    finish(ENDED_UNLAUNCHED, 0);
}

/* True if the services need nothing but to be watched. */
static bool follow(struct next_step step)
{
    if (step.kind == STEP_FINISH) {
        finish_with_status(step.status);
    } else if (step.kind == STEP_GIVE_UP) {
        finish(ENDED_TIMED_OUT, 0);
    } else if (step.kind == STEP_UNLAUNCHED) {
        finish_unlaunched(step.error.text);
    } else if (step.kind == STEP_ACTED) {
        trial.stalemate = 0;
        look_in(QUIET_LOOK);
    }
    return step.kind == STEP_WAIT;
}

static void begin(enum launch launch, enum launch serve)
{
    memset(&arena->state, 0, sizeof arena->state);
    arena->orders.guardian = getpid();
    arena->orders.serve = serve;
    output_begin(capture, launch != LAUNCH_FRESH);
    trial.reply.launch = launch;
    trial.began = trial.last_look = trial.last_stalemate_look = clock_seconds();
    trial.next_stalemate_look = trial.began + FIRST_STALEMATE_LOOK;
    trial.stalemate = 0;
    trial.child = 0;
    trial.idle_at_listening_look = 0;
    capture->looks_like_server = false;
    look_in(trial.request.has_pauses ? 2 * QUIET_LOOK : FIRST_STALEMATE_LOOK);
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
    for (int waited = 0; !ports_renew(placeholders & USES_PORTS, values->ports);
         waited += PORT_LOOK_MS) {
        if (waited > PORT_PATIENCE_MS)
            finish_unlaunched("no loopback port is free for {port}");
        else if (poll(&(struct pollfd){CHANNEL_SOCKET, POLLIN, 0}, 1, PORT_LOOK_MS) > 0)
            finish(ENDED_CANCELLED, 0);
        if (!trial.running)
            return false;
        trial.began = trial.last_look = trial.last_stalemate_look = clock_seconds();
    }
    for (int i = 0; i < TRIAL_PORTS; i++)
        arena->ports[i] = (uint16_t)values->ports[i];
    launch_fill(values);
    return true;
}

static void spawn_trial(void)
{
    struct error error = unusable;
    struct per_trial values = {.scratch = scratch};
    begin(LAUNCH_FRESH, trial.request.launch);
    trial.reply.variables = launch_variables(&trial.request);
    snprintf(arena->scratch, sizeof arena->scratch, "%s", scratch);
    bool usable = !*error.text;
    if (usable && placeholders && !fill_placeholders(&values))
        return;
    if (usable && services_count()) {
        follow(services_begin((struct service_trial){&trial.request, &trial.reply, arena,
                                                     &capture->census, &values}));
        return;
    }
    struct process_start process = {.variables = trial.reply.variables};
    if (usable)
        trial.child = trial.request.census ? census_launch(process, &capture->census, &error)
                                           : launch_process(process, &error);
    if (!trial.child)
        finish_unlaunched(error.text);
}

static void start(const struct request *request)
{
    if (trial.request.park)
        clear_up();
    trial.running = true;
    trial.request = *request;
    trial.reply = (struct reply){0};
    if (services_count() || (placeholders & USES_PORTS)) /* a fork would keep its server's port */
        trial.request.launch = LAUNCH_FRESH;
    if (request->launch != LAUNCH_FRESH &&
        (request->new_server || request->launch != server.launch ||
         (request->variables && launch_variables(request) != server.variables)))
        stop_server();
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
                finish(ENDED_SIGNALLED, SIGKILL);
        } else if (trial.running && pid == trial.child) {
            trial.reply.cpu_seconds = seconds_of(used.ru_utime) + seconds_of(used.ru_stime);
            trial.reply.peak_bytes = (uint64_t)used.ru_maxrss * 1024;
            finish_with_status(status);
        } else if (trial.running && services_count()) {
            trial.reply.cpu_seconds += seconds_of(used.ru_utime) + seconds_of(used.ru_stime);
            trial.reply.peak_bytes += (uint64_t)used.ru_maxrss * 1024;
            follow(services_reaped(pid, status));
        }
    }
}

static void take_signals(void)
{
    struct signalfd_siginfo heard[8];
    ssize_t bytes = read(signals, heard, sizeof heard);
    for (ssize_t i = 0; i < bytes / (ssize_t)sizeof *heard; i++) {
        if (heard[i].ssi_signo == SIGCHLD)
            reap();
        else
            on_server_message((pid_t)heard[i].ssi_pid, heard[i].ssi_int);
    }
}

static bool is_deadlocked(double now)
{
    if (now < trial.next_stalemate_look)
        return false;
    if (arena->orders.flags & ORDER_FORKS_COUNT)
        watch_for_unseen_threads(arena, server.pid);
    /* Nobody outside knows the ports, so a wait on one is a wait for the trial itself. */
    if (services_count() && trial.reply.idle_seconds > IDLE_BEFORE_SOCKETS)
        waits_set_inner_sockets(ports_list_quiet_sockets());
    struct stillness stillness = watch_stillness(arena, server.pid, services_awaited());
    waits_set_inner_sockets(NULL);
    uint64_t stalemate = stillness.stalemate;
    if (stillness.asleep)
        trial.reply.idle_seconds += now - trial.last_stalemate_look;
    capture->idle_seconds = trial.reply.idle_seconds;
    trial.last_stalemate_look = now;
    if (stalemate != trial.stalemate)
        trial.stalemate_since = clock_seconds();
    trial.stalemate = stalemate;
    trial.next_stalemate_look =
        now + (stalemate ? STALEMATE_LASTS : fmin(1e-3 + (now - trial.began) / 8, LONGEST_LOOK));
    return stalemate &&
           now - trial.stalemate_since >=
               (stillness.has_zombies ? STALEMATE_WITH_ZOMBIES_LASTS : STALEMATE_LASTS);
}

static bool is_overdue(double now)
{
    const struct trial_state *state = &arena->state;
    double allowance = fmin(state->traps * TRAP_ALLOWANCE, 10 * trial.request.pause_budget);
    if (state->facts & FACT_PAUSED)
        allowance += trial.request.pause_budget;
    return now - trial.began > trial.request.timeout + allowance;
}

static void look_for_server(void)
{
    if (services_count() ||
        trial.reply.idle_seconds - trial.idle_at_listening_look < IDLE_OF_A_SERVER)
        return;
    trial.idle_at_listening_look = trial.reply.idle_seconds;
    capture->looks_like_server = trial_is_listening(server.pid);
}

static void look(void)
{
    take_signals(); /* after a stall, an exit that came in time must win */
    if (!trial.running)
        return;
    double now = clock_seconds();
    if (now - trial.last_look > SUSPENSION)
        trial.request.timeout += now - trial.last_look;
    trial.last_look = now;
    look_for_server();
    bool paused = trial.request.has_pauses && arena_next_in_turn(arena);
    /* Seen first, so that a quiet which only awaits the services' next step ends no pause. */
    bool may_be_quiet = !services_count() || (paused && watch_is_asleep(0));
    if (trial.request.park && arena->state.parked_pid) {
        finish(ENDED_PARKED, 0);
    } else if (arena->state.facts & FACT_WANTS_NAME) {
        finish(ENDED_CANCELLED, 0);
    } else if (services_count() && !follow(services_look())) {
        return; /* what we have just set going is no quiet, and no deadlock */
    } else if (!paused && is_deadlocked(now)) {
        finish(ENDED_DEADLOCKED, 0);
    } else if (is_overdue(now)) {
        finish(ENDED_TIMED_OUT, 0);
    } else if (trial.request.has_pauses) {
        if (may_be_quiet)
            watch_hand_over_if_quiet(arena, server.pid);
        /* Looking may take a fifth of the time at most, and slows down as a pause goes on. */
        double waited = paused ? now - (double)arena->state.paused_since_ns * 1e-9 : 0;
        look_in(fmin(fmax(fmax(QUIET_LOOK, waited / 8), 4 * (clock_seconds() - now)), 5e-3));
    } else {
        look_in(fmin(fmax(trial.next_stalemate_look - now, QUIET_LOOK), services_next_look()));
    }
}

static void take_arguments(char **arguments)
{
    output_set_patterns(arguments[ARGUMENT_FAILURE], arguments[ARGUMENT_IGNORE]);
    launch_prepare(arguments, &unusable);
}

static void reassign(const char *words, const char *end)
{
    static char **arguments;
    char **old = arguments;
    arguments = NULL;
    for (; words < end; words += strlen(words) + 1)
        arrput(arguments, string_copy(words));
    arrput(arguments, NULL);
    unusable = (struct error){0};
    take_arguments(arguments);
    strings_free(old);
}

static void take_request(void)
{
    static struct reassignment packet;
    const struct request *request = &packet.request;
    ssize_t got = recv(CHANNEL_SOCKET, &packet, sizeof packet, 0);
    if (got < (ssize_t)sizeof *request) {
        if (got >= 0 || errno != EAGAIN)
            uv_stop(uv_default_loop());
    } else if (request->reassign) {
        reassign(packet.arguments, (char *)&packet + got);
    } else if (request->dismiss) {
        stop_server();
        clear_up();
    } else if (!request->cancel) {
        start(request);
    } else if (trial.running) {
        trial.request.stacks = request->stacks;
        finish(ENDED_CANCELLED, 0);
    }
}

static void take_tick(void)
{
    uint64_t ticks;
    if (read(timer, &ticks, sizeof ticks) > 0)
        look();
}

struct source {
    uv_poll_t poll;
    void (*take)(void);
};

static void on_readable(uv_poll_t *poll, int status, int events)
{
    (void)events;
    if (status < 0)
        uv_stop(poll->loop);
    else
        ((struct source *)poll)->take();
}

static void listen_to(int descriptor, void (*take)(void))
{
    static struct source sources[4 + MOST_SERVICES];
    static size_t count;
    struct source *source = &sources[count++];
    source->take = take;
    uv_poll_init(uv_default_loop(), &source->poll, descriptor);
    uv_poll_start(&source->poll, UV_READABLE, on_readable);
}

static void *map(int descriptor, size_t bytes)
{
    return mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
}

int main(int argc, char **argv)
{
    arena = map(CHANNEL_ARENA, sizeof *arena);
    capture = map(CHANNEL_CAPTURE, sizeof *capture);
    if (argc < ARGUMENT_REST + 2 || arena == MAP_FAILED || capture == MAP_FAILED) {
        fputs("jostle-guardian is a part of jostle, and is not meant to be run by hand\n", stderr);
        return 2;
    }
    /* Whatever leaked from the driver's parent must not reach a trial. */
    closefrom(CHANNEL_DESCRIPTORS);
    for (int descriptor = CHANNEL_SOCKET; descriptor < CHANNEL_DESCRIPTORS; descriptor++)
        fcntl(descriptor, F_SETFD, FD_CLOEXEC);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    prctl(PR_SET_NAME, "trial-guardian"); /* `pkill -9 jostle` must leave it to clear up */
    sigset_t heard;
    sigfillset(&heard);
    sigprocmask(SIG_SETMASK, &heard, NULL);
    sigemptyset(&heard);
    sigaddset(&heard, SIGCHLD);
    sigaddset(&heard, SERVER_SIGNAL);
    signals = signalfd(-1, &heard, SFD_CLOEXEC | SFD_NONBLOCK);
    timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    services_prepare(argv[ARGUMENT_SERVICES], &unusable);
    if (signals < 0 || timer < 0 || !output_prepare(services_count()))
        return 1;
    scratch = argv[ARGUMENT_SCRATCH];
    placeholders = (unsigned)strtoul(argv[ARGUMENT_PLACEHOLDERS], NULL, 10);
    launch_begin(scratch);
    take_arguments(argv);

    listen_to(CHANNEL_SOCKET, take_request);
    listen_to(signals, take_signals);
    listen_to(timer, take_tick);
    for (int i = 0; i <= services_count(); i++)
        listen_to(output_read_end(i), output_drain);
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);

    stop_server();
    kill_trial_tree();
    launch_remove_scratch();
    return 0;
}
