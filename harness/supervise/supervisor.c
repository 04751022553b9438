#include "harness/supervise/supervisor.h"

#include "harness/common/clock.h"
#include "harness/common/files.h"
#include "harness/common/memory.h"
#include "harness/scenario/per_trial.h"
#include "harness/supervise/fiber.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>
#include <uv.h>

enum { TICK_MS = 100 };
static const int interruptions[] = {SIGINT, SIGTERM, SIGHUP};

struct supervisor {
    uv_loop_t loop;
    uv_signal_t signals[COUNT_OF(interruptions)];
    uv_timer_t ticker, deadline;
    void (*tick)(void *context);
    void *context;
    int interruption;
    bool attended;
    bool adopts;                   /* the orphans of a guardian that is killed */
    struct fiber **fibers, *fiber; /* an stb_ds array of those that wait; the one that runs */
    double fibers_deadline;        /* the earliest of theirs */
};

/* Outlives its worker until the guardian has exited. */
struct guardian_link {
    uv_process_t process;
    uv_poll_t poll;
    int socket;
    int open_handles;
    char *scratch;
    struct worker *worker;
};

static char *list_children(void)
{
    struct error unused;
    size_t length;
    return file_read("/proc/thread-self/children", 1 << 24, &length, &unused);
}

static void on_signal(uv_signal_t *handle, int number)
{
    struct supervisor *supervisor = handle->loop->data;
    if (!supervisor->interruption && !(supervisor->attended && number == SIGINT))
        supervisor->interruption = number;
}

static void on_timer(uv_timer_t *timer)
{
    struct supervisor *supervisor = timer->loop->data;
    if (timer == &supervisor->ticker && !supervisor->attended)
        supervisor->tick(supervisor->context);
    uv_stop(timer->loop); /* or a timer that was already due would leave the loop to block */
}

struct supervisor *supervisor_open(void (*tick)(void *context), void *context, struct error *error)
{
    struct supervisor *supervisor = allocate(sizeof *supervisor);
    int problem = uv_loop_init(&supervisor->loop);
    if (problem) {
        fail(error, "cannot start the event loop: %s", uv_strerror(problem));
        free(supervisor);
        return NULL;
    }
    supervisor->loop.data = supervisor;
    supervisor->tick = tick;
    supervisor->context = context;
    supervisor->fibers_deadline = INFINITY;
    /* Children from before exec, such as a shell's `>(tee log)`, are not ours to kill. */
    AUTO_FREE char *children = list_children();
    supervisor->adopts = children && !*children && prctl(PR_SET_CHILD_SUBREAPER, 1) == 0;
    for (size_t i = 0; i < COUNT_OF(interruptions); i++) {
        struct sigaction inherited;
        sigaction(interruptions[i], NULL, &inherited);
        uv_signal_init(&supervisor->loop, &supervisor->signals[i]);
        if (interruptions[i] != SIGHUP || inherited.sa_handler != SIG_IGN) /* as under nohup */
            uv_signal_start(&supervisor->signals[i], on_signal, interruptions[i]);
    }
    uv_timer_init(&supervisor->loop, &supervisor->deadline);
    uv_timer_init(&supervisor->loop, &supervisor->ticker);
    uv_timer_start(&supervisor->ticker, on_timer, TICK_MS, TICK_MS);
    return supervisor;
}

void supervisor_close(struct supervisor *supervisor)
{
    uv_close((uv_handle_t *)&supervisor->ticker, NULL);
    uv_close((uv_handle_t *)&supervisor->deadline, NULL);
    /* A second Ctrl-C must not cut the clearing-up short, so the signals go last. */
    for (size_t i = 0; i < COUNT_OF(interruptions); i++)
        uv_unref((uv_handle_t *)&supervisor->signals[i]);
    uv_run(&supervisor->loop, UV_RUN_DEFAULT);
    for (size_t i = 0; i < COUNT_OF(interruptions); i++)
        uv_close((uv_handle_t *)&supervisor->signals[i], NULL);
    uv_run(&supervisor->loop, UV_RUN_DEFAULT);
    uv_loop_close(&supervisor->loop);
    arrfree(supervisor->fibers);
    free(supervisor);
}

int supervisor_interruption(const struct supervisor *supervisor)
{
    return supervisor->interruption;
}

static void resume(struct supervisor *supervisor, struct fiber *fiber)
{
    supervisor->fiber = fiber;
    if (fiber_resume(fiber))
        arrput(supervisor->fibers, fiber);
    supervisor->fiber = NULL;
}

void supervisor_start_fiber(struct supervisor *supervisor, void (*work)(void *context),
                            void *context)
{
    resume(supervisor, fiber_create(work, context));
}

/* Each looks for itself whether the event was its own. */
static void resume_all(struct supervisor *supervisor)
{
    struct fiber **waiting = supervisor->fibers;
    supervisor->fibers = NULL;
    supervisor->fibers_deadline = INFINITY;
    EACH (fiber, waiting)
        resume(supervisor, *fiber);
    arrfree(waiting);
}

void supervisor_wait(struct supervisor *supervisor, double deadline)
{
    deadline = fmin(deadline, supervisor->fibers_deadline);
    if (supervisor->fiber) {
        supervisor->fibers_deadline = deadline;
        fiber_yield(supervisor->fiber);
        return;
    }
    double left_ms = (deadline - clock_seconds()) * 1000;
    if (left_ms < TICK_MS) {
        uv_update_time(&supervisor->loop);
        uv_timer_start(&supervisor->deadline, on_timer, (uint64_t)ceil(fmax(left_ms, 0)), 0);
    }
    uv_run(&supervisor->loop, UV_RUN_ONCE);
    uv_timer_stop(&supervisor->deadline);
    resume_all(supervisor);
}

static void on_attended_closed(uv_handle_t *handle)
{
    ((struct supervisor *)handle->loop->data)->attended = false;
}

static void on_attended_exit(uv_process_t *process, int64_t status, int signal)
{
    (void)status, (void)signal;
    uv_close((uv_handle_t *)process, on_attended_closed);
}

static void inherit(uv_stdio_container_t *slot, int descriptor)
{
    *slot = (uv_stdio_container_t){.flags = UV_INHERIT_FD, .data.fd = descriptor};
}

bool supervisor_run_attended(struct supervisor *supervisor, char **argv, struct error *error)
{
    uv_stdio_container_t streams[3];
    for (int i = 0; i < 3; i++)
        inherit(&streams[i], i);
    uv_process_t process;
    uv_process_options_t options = {.exit_cb = on_attended_exit,
                                    .file = argv[0],
                                    .args = argv,
                                    .stdio = streams,
                                    .stdio_count = 3};
    supervisor->attended = true;
    int problem = uv_spawn(&supervisor->loop, &process, &options);
    if (problem)
        on_attended_exit(&process, 0, 0);
    while (supervisor->attended) {
        if (supervisor->interruption && uv_is_active((uv_handle_t *)&process))
            uv_process_kill(&process, SIGKILL);
        uv_run(&supervisor->loop, UV_RUN_ONCE);
    }
    return !problem || fail(error, "cannot run %s: %s", argv[0], uv_strerror(problem));
}

static void on_link_handle_closed(uv_handle_t *handle)
{
    struct guardian_link *link = handle->data;
    if (--link->open_handles)
        return;
    free(link->scratch);
    free(link);
}

static void cross_off_if_spawned(uv_handle_t *handle, void *child)
{
    pid_t *pid = child;
    if (handle->type == UV_PROCESS && ((uv_process_t *)handle)->pid == *pid)
        *pid = 0;
}

/* Each that dies leaves us its own children. */
static void kill_orphans(uv_loop_t *loop)
{
    for (bool again = true; again;) {
        AUTO_FREE char *children = list_children();
        again = false;
        pid_t pid;
        for (char *rest = children; rest && (pid = (pid_t)strtol(rest, &rest, 10)) > 0;) {
            uv_walk(loop, cross_off_if_spawned, &pid);
            again |= pid && kill(pid, SIGKILL) == 0 && waitpid(pid, NULL, 0) == pid;
        }
    }
}

static void on_guardian_exit(uv_process_t *process, int64_t status, int signal)
{
    const struct supervisor *supervisor = process->loop->data;
    const struct guardian_link *link = process->data;
    if (signal || status) { /* it had no chance to clear up */
        kill(-process->pid, SIGKILL);
        if (supervisor->adopts)
            kill_orphans(process->loop);
        folder_remove(link->scratch);
    }
    uv_close((uv_handle_t *)process, on_link_handle_closed);
}

static void lose_guardian(struct worker *worker)
{
    uv_poll_stop(&worker->link->poll);
    worker->reply = (struct reply){.ending = ENDED_SIGNALLED, .code = SIGKILL};
    worker->busy = false;
}

static void on_reply(uv_poll_t *poll, int status, int events)
{
    (void)events;
    struct guardian_link *link = poll->data;
    struct worker *worker = link->worker;
    ssize_t got = recv(link->socket, &worker->reply, sizeof worker->reply, 0);
    if (got == sizeof worker->reply)
        worker->busy = false;
    else if (status < 0 || got >= 0 || errno != EAGAIN)
        lose_guardian(worker);
}

/* Sealed, so that no trial can shrink the file under the driver's mapping. */
static void *map_shared(const char *name, size_t bytes, int *descriptor)
{
    *descriptor = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (*descriptor < 0 || ftruncate(*descriptor, (off_t)bytes) != 0 ||
        fcntl(*descriptor, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0)
        return NULL;
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, *descriptor, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

char *supervisor_make_scratch(struct error *error)
{
    const char *base = getenv("TMPDIR");
    AUTO_FREE char *pattern = string_format("%s/jostle-XXXXXX", base && *base ? base : "/tmp");
    char *scratch = mkdtemp(pattern) ? realpath(pattern, NULL) : NULL;
    if (!scratch)
        fail(error, "cannot create the scratch folder %s: %s", pattern, strerror(errno));
    return scratch;
}

static char **guardian_arguments(const struct workload *workload, bool preload, const char *scratch,
                                 const char *failure, const char *ignore)
{
    const char *optional[] = {scratch, workload->directory, workload->input, failure, ignore};
    char **arguments = NULL;
    arrput(arguments, path_of_part("jostle-guardian"));
    arrput(arguments, preload ? path_of_part("libjostle-runtime.so") : string_copy(""));
    for (size_t i = 0; i < COUNT_OF(optional); i++)
        arrput(arguments, string_copy(optional[i] ? optional[i] : ""));
    cJSON *services = services_write(workload->services);
    arrput(arguments, services ? cJSON_PrintUnformatted(services) : string_copy(""));
    cJSON_Delete(services);
    arrput(arguments,
           string_format("%u", workload->has_placeholders ? per_trial_in_workload(workload) : 0));
    EACH (assignment, workload->env)
        arrput(arguments, string_copy(*assignment));
    arrput(arguments, string_copy("--"));
    EACH (word, workload->command)
        arrput(arguments, string_copy(*word));
    arrput(arguments, NULL);
    return arguments;
}

static bool spawn_guardian(struct supervisor *supervisor, struct worker *worker, char **arguments,
                           const int *descriptors, int socket, struct error *error)
{
    uv_stdio_container_t streams[CHANNEL_DESCRIPTORS] = {0};
    inherit(&streams[STDERR_FILENO], STDERR_FILENO);
    for (int i = CHANNEL_SOCKET; i < CHANNEL_DESCRIPTORS; i++)
        inherit(&streams[i], descriptors[i]);
    /* In a session of its own, it hears of Ctrl-C only from us. */
    uv_process_options_t options = {.exit_cb = on_guardian_exit,
                                    .file = arguments[0],
                                    .args = arguments,
                                    .flags = UV_PROCESS_DETACHED,
                                    .stdio = streams,
                                    .stdio_count = CHANNEL_DESCRIPTORS};
    struct guardian_link *link = worker->link = allocate(sizeof *link);
    *link = (struct guardian_link){.socket = socket,
                                   .open_handles = 2,
                                   .scratch = string_copy(arguments[ARGUMENT_SCRATCH]),
                                   .worker = worker};
    uv_poll_init(&supervisor->loop, &link->poll, socket);
    int problem = uv_spawn(&supervisor->loop, &link->process, &options);
    link->poll.data = link->process.data = link;
    if (problem) {
        on_guardian_exit(&link->process, 0, 0);
        return fail(error, "cannot run %s: %s", arguments[0], uv_strerror(problem));
    }
    uv_poll_start(&link->poll, UV_READABLE, on_reply);
    return true;
}

struct worker *worker_open(struct supervisor *supervisor, const struct workload *workload,
                           bool preload, const char *failure, const char *ignore,
                           struct error *error)
{
    AUTO_FREE char *scratch = supervisor_make_scratch(error);
    if (!scratch)
        return NULL;
    struct worker *worker = allocate(sizeof *worker);
    int descriptors[CHANNEL_DESCRIPTORS], ends[2] = {-1, -1};
    worker->arena = map_shared(ARENA_FILE, sizeof(struct arena), &descriptors[CHANNEL_ARENA]);
    worker->capture =
        map_shared("jostle-capture", sizeof(struct capture), &descriptors[CHANNEL_CAPTURE]);
    bool ok = (worker->arena && worker->capture &&
               socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0) ||
              fail(error, "cannot set up a worker: %s", strerror(errno));
    descriptors[CHANNEL_SOCKET] = ends[1];
    char **arguments = guardian_arguments(workload, preload, scratch, failure, ignore);
    ok = ok && spawn_guardian(supervisor, worker, arguments, descriptors, ends[0], error);
    strings_free(arguments);
    for (int i = CHANNEL_SOCKET; i < CHANNEL_DESCRIPTORS; i++)
        if (descriptors[i] >= 0)
            close(descriptors[i]);
    if (ok)
        return worker;
    folder_remove(scratch);
    worker_close(worker);
    return NULL;
}

void worker_close(struct worker *worker)
{
    if (worker->link) {
        uv_close((uv_handle_t *)&worker->link->poll, on_link_handle_closed);
        close(worker->link->socket);
    }
    if (worker->arena)
        munmap(worker->arena, sizeof *worker->arena);
    if (worker->capture)
        munmap((void *)worker->capture, sizeof *worker->capture);
    free(worker);
}

double worker_idle_seconds(const struct worker *worker)
{
    return worker->capture->idle_seconds;
}

void worker_start(struct worker *worker, const struct request *request)
{
    worker->busy = true;
    if (send(worker->link->socket, request, sizeof *request, MSG_NOSIGNAL) != sizeof *request)
        lose_guardian(worker);
}

void worker_cancel(struct worker *worker, bool with_stacks)
{
    if (worker->busy)
        worker_start(worker, &(struct request){.cancel = true, .stacks = with_stacks});
}

bool worker_run(struct supervisor *supervisor, struct worker *worker, double timeout)
{
    if (!worker->busy)
        worker_start(worker, &(struct request){.timeout = timeout});
    while (worker->busy && !supervisor->interruption)
        supervisor_wait(supervisor, INFINITY);
    return !worker->busy && worker->reply.ending == ENDED_EXITED && worker->reply.code == 0;
}
