/*
 * The course of a trial with services: each is started and awaited in turn, the client runs, and
 * they are stopped in reverse. All are the guardian's own children, so no process of ours is in the
 * trial to be counted, paused or blamed. Each service leads a process group.
 */
#include "harness/supervise/guardian/services.h"

#include "harness/common/clock.h"
#include "harness/common/memory.h"

#include <math.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* Looks slow down as a wait goes on, and so add a sixteenth to it at most. */
static const double SHORTEST_LOOK = 100e-6, LONGEST_LOOK = 5e-3, LOOKS_IN_A_WAIT = 16;
/* After the client, for a service that is already on its way out to be seen to end by itself. */
static const double SETTLING = 2e-3, SETTLING_AFTER_FAILURE = 0.1;
/* While no trial has shown how long one takes: to start or stop, in sleep and in all. */
static const double PATIENCE_ASLEEP = 10, PATIENCE = 60;

static struct service *models;

static struct {
    struct service_trial trial;
    struct service_report *report;
    struct service *services; /* filled in */
    int current;              /* the one that is starting or stopping */
    bool ended[MOST_SERVICES];
    bool has_knocked; /* at the current one */
    bool settling;
    int client_status;
    double since, idle_before; /* the present wait */
    double marked_at;          /* how long that had slept at the last stuck_mark; or 0 */
} run;

static const struct next_step WAIT = {.kind = STEP_WAIT}, ACTED = {.kind = STEP_ACTED};

bool services_prepare(const char *text, struct error *error)
{
    if (!*text)
        return true;
    struct json json;
    bool ok = json_parse(&json, "services", text, strlen(text), error) &&
              services_read(&json, json.root, &models);
    json_close(&json);
    return ok;
}

int services_count(void)
{
    return (int)arrlen(models);
}

static struct next_step finish_with(int status)
{
    return (struct next_step){.kind = STEP_FINISH, .status = status};
}

static double slept(void)
{
    return run.trial.reply->idle_seconds - run.idle_before;
}

static void enter(enum service_phase phase, int current)
{
    run.report->phase = phase;
    run.current = current;
    run.has_knocked = false;
    run.marked_at = 0;
    run.since = clock_seconds();
    run.idle_before = run.trial.reply->idle_seconds;
}

/* Starts the service at this index, or after the last of them the client. */
static struct next_step start(int index)
{
    struct next_step step = {.kind = STEP_UNLAUNCHED};
    const struct service *service = index < services_count() ? &run.services[index] : NULL;
    struct process_start process = {service, index, run.trial.reply->variables};
    if (service && !readiness_begin(service, &step.error))
        return step;
    pid_t pid = run.trial.request->census ? census_launch(process, run.trial.census, &step.error)
                                          : launch_process(process, &step.error);
    if (!pid)
        return step;
    if (service)
        run.report->pids[index] = pid;
    else
        run.trial.arena->state.top_pid = run.report->client_pid = pid;
    enter(service ? SERVICE_STARTING : SERVICE_SERVING, index);
    return ACTED;
}

static struct next_step stop(int index)
{
    if (run.report->phase == SERVICE_STOPPING)
        run.report->stop_sleep = fmax(run.report->stop_sleep, slept());
    if (index < 0)
        return finish_with(0);
    enter(SERVICE_STOPPING, index);
    kill(run.report->pids[index], run.services[index].stop);
    return ACTED;
}

static char *fill(const char *text, const void *values)
{
    return per_trial_fill(text, values);
}

struct next_step services_begin(struct service_trial trial)
{
    services_free(run.services);
    memset(&run, 0, sizeof run);
    run.trial = trial;
    run.report = &trial.reply->services;
    run.services = services_map(models, fill, trial.values);
    trial.arena->state.top_pid = TOP_IS_TO_COME;
    return start(0);
}

/* A shell or a JVM passes on a death by a signal as a status. */
static bool died_of(int signal, int status)
{
    return WIFSIGNALED(status) ? WTERMSIG(status) == signal : WEXITSTATUS(status) == 128 + signal;
}

static bool is_gone(int index)
{
    return run.ended[index] && kill(-run.report->pids[index], 0) != 0;
}

static struct next_step on_service_end(int index, int status)
{
    bool was_stopped = run.report->phase == SERVICE_STOPPING && index == run.current;
    int signal = run.services[index].stop;
    run.ended[index] = true;
    if (was_stopped && !status)
        return stop(index - 1);
    if (was_stopped && died_of(signal, status)) {
        /* It may have been a wrapper, and the server its child. */
        kill(-run.report->pids[index], signal);
        return is_gone(index) ? stop(index - 1) : ACTED;
    }
    if (index != run.current)
        run.report->phase = SERVICE_SERVING;
    run.report->blamed = index + 1;
    return finish_with(status);
}

static struct next_step on_client_end(int status)
{
    if (run.trial.request->census)
        return finish_with(status);
    run.client_status = status;
    run.settling = true;
    enter(SERVICE_SERVING, run.current);
    return services_look();
}

struct next_step services_reaped(pid_t pid, int status)
{
    if (pid == run.report->client_pid)
        return on_client_end(status);
    for (int i = 0; i < services_count(); i++)
        if (pid == run.report->pids[i] && !run.ended[i])
            return on_service_end(i, status);
    return WAIT;
}

static bool has_child_to_reap(void)
{
    siginfo_t child = {0};
    return waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) == 0 && child.si_pid;
}

static bool is_out_of_patience(double waited)
{
    return run.trial.request->limits_services && (waited > PATIENCE || slept() > PATIENCE_ASLEEP);
}

/* Only sleep counts, of which a loaded machine gives less, not more. */
static bool is_stuck(void)
{
    const struct request *request = run.trial.request;
    double allowed = request->stop_patience + (run.marked_at ?: request->pause_budget);
    if (run.report->phase != SERVICE_STOPPING || !request->stop_patience || slept() < allowed)
        return false;
    if (run.marked_at && stuck_since_mark(services_awaited(), run.trial.arena))
        return true;
    stuck_mark(services_awaited());
    run.marked_at = slept();
    return false;
}

static struct next_step go_on_once_settled(double waited)
{
    double longest = run.client_status ? SETTLING_AFTER_FAILURE : SETTLING;
    if ((waited < longest && !watch_is_asleep(0)) || has_child_to_reap())
        return ACTED;
    run.settling = false;
    return run.client_status ? finish_with(run.client_status) : stop(services_count() - 1);
}

struct next_step services_look(void)
{
    double waited = clock_seconds() - run.since;
    if (run.settling)
        return go_on_once_settled(waited);
    if (has_child_to_reap())
        return ACTED;
    if (run.report->phase == SERVICE_SERVING)
        return WAIT;
    if (run.report->phase == SERVICE_STARTING &&
        readiness_is_shown(&run.services[run.current], run.current))
        return start(run.current + 1);
    if (is_gone(run.current))
        return stop(run.current - 1);
    if (run.report->phase == SERVICE_STOPPING && run.trial.request->may_knock && !run.has_knocked &&
        knock_if_dozing(run.report->pids[run.current])) {
        run.report->knocked = run.has_knocked = true;
        return ACTED;
    }
    return is_out_of_patience(waited) || is_stuck() ? (struct next_step){.kind = STEP_GIVE_UP}
                                                    : WAIT;
}

pid_t services_awaited(void)
{
    return models && run.report && run.report->phase != SERVICE_SERVING
               ? run.report->pids[run.current]
               : 0;
}

double services_next_look(void)
{
    if (!services_awaited())
        return INFINITY;
    double waited = clock_seconds() - run.since;
    /* An end wakes us by itself, and a look for a loop to knock at reads every thread's state. */
    if (run.report->phase == SERVICE_STOPPING)
        return run.has_knocked ? INFINITY : fmax(SHORTEST_LOOK, waited / 2);
    return fmin(fmax(SHORTEST_LOOK, waited / LOOKS_IN_A_WAIT), LONGEST_LOOK);
}

static void note_if_unreached(pid_t pid)
{
    if (pid && !watch_has_runtime(run.trial.arena, pid))
        run.trial.arena->state.facts |= FACT_OUT_OF_REACH;
}

void services_end(enum ending ending, const struct reply *reply)
{
    struct service_report *report = run.report;
    if (!*reply->services.pids || ending == ENDED_UNLAUNCHED)
        return;
    bool unfinished =
        ending == ENDED_DEADLOCKED || ending == ENDED_TIMED_OUT || ending == ENDED_CANCELLED;
    if (unfinished && services_awaited())
        report->blamed = run.current + 1;
    /* The trial's ending is then the service's, and is read as that of a command would be. */
    if (report->blamed)
        run.trial.arena->state.top_pid = report->pids[report->blamed - 1];
    if (unfinished || report->blamed)
        return;
    note_if_unreached(report->client_pid);
    for (int i = 0; i < services_count(); i++)
        note_if_unreached(report->pids[i]);
}
