/* The event loop: signals, ticks and fibers. */
#include "harness/supervise/loop.h"

#include "harness/common/clock.h"
#include "harness/common/files.h"
#include "harness/common/memory.h"
#include "harness/supervise/fiber.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { TICK_MS = 100 };
static const int interruptions[INTERRUPTIONS] = {SIGINT, SIGTERM, SIGHUP};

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
    workers_end_spares(supervisor);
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

static void cross_off_if_spawned(uv_handle_t *handle, void *child)
{
    pid_t *pid = child;
    if (handle->type == UV_PROCESS && ((uv_process_t *)handle)->pid == *pid)
        *pid = 0;
}

/* Each that dies leaves us its own children. */
void supervisor_kill_orphans(struct supervisor *supervisor)
{
    for (bool again = supervisor->adopts; again;) {
        AUTO_FREE char *children = list_children();
        again = false;
        pid_t pid;
        for (char *rest = children; rest && (pid = (pid_t)strtol(rest, &rest, 10)) > 0;) {
            uv_walk(&supervisor->loop, cross_off_if_spawned, &pid);
            again |= pid && kill(pid, SIGKILL) == 0 && waitpid(pid, NULL, 0) == pid;
        }
    }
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
