/* Workers: the driver's side of a guardian. */
#include "harness/supervise/loop.h"

#include "harness/common/files.h"
#include "harness/common/memory.h"
#include "harness/scenario/per_trial.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

/* Outlives its worker until the guardian has exited. */
struct guardian_link {
    uv_process_t process;
    uv_poll_t poll;
    int socket;
    int open_handles;
    char *scratch;
    bool is_reusable;
    struct worker *worker;
};

static void on_link_handle_closed(uv_handle_t *handle)
{
    struct guardian_link *link = handle->data;
    if (--link->open_handles)
        return;
    free(link->scratch);
    free(link);
}

static void on_guardian_exit(uv_process_t *process, int64_t status, int signal)
{
    const struct guardian_link *link = process->data;
    if (signal || status) { /* it had no chance to clear up */
        kill(-process->pid, SIGKILL);
        supervisor_kill_orphans(process->loop->data);
        folder_remove(link->scratch);
    }
    uv_close((uv_handle_t *)process, on_link_handle_closed);
}

static void lose_guardian(struct worker *worker)
{
    uv_poll_stop(&worker->link->poll);
    worker->link->is_reusable = false;
    worker->reply = (struct reply){.ending = ENDED_SIGNALLED, .code = SIGKILL};
    worker->busy = false;
}

static void tell(struct worker *worker, const void *packet, size_t bytes)
{
    if (send(worker->link->socket, packet, bytes, MSG_NOSIGNAL) != (ssize_t)bytes)
        lose_guardian(worker);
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

static void end(struct worker *worker)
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

static struct worker *create(struct supervisor *supervisor, const struct workload *workload,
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
    end(worker);
    return NULL;
}

/* False if the guardian has died, or the arguments are too long for a packet. */
static bool reassign(struct worker *worker, char *const *arguments)
{
    static struct reassignment packet = {.request.reassign = true};
    size_t length = 0;
    for (; *arguments; arguments++) {
        size_t size = strlen(*arguments) + 1;
        if (size > sizeof packet.arguments - length)
            return false;
        memcpy(packet.arguments + length, *arguments, size);
        length += size;
    }
    tell(worker, &packet, offsetof(struct reassignment, arguments) + length);
    return worker->link->is_reusable;
}

/*
 * A new guardian costs three times as much as a small test, so those of closed workers are used
 * again. One that has had services or ports is set up for those, and is not.
 */
struct worker *worker_open(struct supervisor *supervisor, const struct workload *workload,
                           bool preload, const char *failure, const char *ignore,
                           struct error *error)
{
    bool is_plain = !workload->services && !workload->has_placeholders;
    struct worker *worker =
        is_plain && arrlen(supervisor->spares) ? arrpop(supervisor->spares) : NULL;
    if (worker) {
        char **arguments =
            guardian_arguments(workload, preload, worker->link->scratch, failure, ignore);
        bool reassigned = reassign(worker, arguments);
        strings_free(arguments);
        if (reassigned)
            return worker;
        end(worker);
    }
    worker = create(supervisor, workload, preload, failure, ignore, error);
    if (worker)
        worker->link->is_reusable = is_plain;
    return worker;
}

void worker_close(struct worker *worker)
{
    if (!worker->link->is_reusable || worker->busy) {
        end(worker);
        return;
    }
    struct supervisor *supervisor = worker->link->poll.loop->data;
    tell(worker, &(struct request){.dismiss = true}, sizeof(struct request));
    arrput(supervisor->spares, worker);
}

void workers_end_spares(struct supervisor *supervisor)
{
    EACH (spare, supervisor->spares)
        end(*spare);
    arrfree(supervisor->spares);
}

double worker_idle_seconds(const struct worker *worker)
{
    return worker->capture->idle_seconds;
}

void worker_start(struct worker *worker, const struct request *request)
{
    worker->busy = true;
    tell(worker, request, sizeof *request);
}

void worker_cancel(struct worker *worker, bool with_stacks)
{
    if (worker->busy)
        worker_start(worker, &(struct request){.cancel = true, .stacks = with_stacks});
}
