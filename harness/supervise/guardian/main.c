/*
 * The guardian's event loop. It blocks every signal, so a trial that signals its process group
 * does no harm, and it leaves only when the driver's socket closes, with nothing alive below it.
 */
#include "harness/supervise/guardian/trial.h"

#include "harness/common/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <unistd.h>
#include <uv.h>

struct guardian guardian;

static void take_arguments(char **arguments)
{
    output_set_patterns(arguments[ARGUMENT_FAILURE], arguments[ARGUMENT_IGNORE]);
    launch_prepare(arguments, &guardian.unusable);
}

static void reassign(const char *words, const char *end)
{
    static char **arguments;
    char **old = arguments;
    arguments = NULL;
    for (; words < end; words += strlen(words) + 1)
        arrput(arguments, string_copy(words));
    arrput(arguments, NULL);
    guardian.unusable = (struct error){0};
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
        clear_server();
        clear_up();
    } else if (!request->cancel) {
        trial_start(request);
    } else if (trial.running) {
        trial.request.stacks = request->stacks;
        trial_finish(ENDED_CANCELLED, 0);
    }
}

static void take_tick(void)
{
    uint64_t ticks;
    if (read(guardian.timer, &ticks, sizeof ticks) > 0)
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
    guardian.arena = map(CHANNEL_ARENA, sizeof *guardian.arena);
    guardian.capture = map(CHANNEL_CAPTURE, sizeof *guardian.capture);
    if (argc < ARGUMENT_REST + 2 || guardian.arena == MAP_FAILED ||
        guardian.capture == MAP_FAILED) {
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
    heard = trial_signals();
    guardian.signals = signalfd(-1, &heard, SFD_CLOEXEC | SFD_NONBLOCK);
    guardian.timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    services_prepare(argv[ARGUMENT_SERVICES], &guardian.unusable);
    if (guardian.signals < 0 || guardian.timer < 0 || !output_prepare(services_count()))
        return 1;
    guardian.scratch = argv[ARGUMENT_SCRATCH];
    guardian.placeholders = (unsigned)strtoul(argv[ARGUMENT_PLACEHOLDERS], NULL, 10);
    launch_begin(guardian.scratch);
    take_arguments(argv);

    listen_to(CHANNEL_SOCKET, take_request);
    listen_to(guardian.signals, trial_take_signals);
    listen_to(guardian.timer, take_tick);
    for (int i = 0; i <= services_count(); i++)
        listen_to(output_read_end(i), output_drain);
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);

    clear_server();
    clear_tree();
    launch_remove_scratch();
    return 0;
}
