/* What is special in judging a trial that has services or ports of its own. */
#include "harness/trial/judging.h"

#include "harness/common/memory.h"

#include <math.h>
#include <string.h>

/* In seconds, and in lengths of the longest stop that ended well. */
static const double LEAST_STOP_PATIENCE = 1, PATIENCE_IN_PLAIN_STOPS = 10, PATIENCE_IN_STOPS = 2;

/* A client that crashes once its server is gone tells nothing more. */
static void strike_crash_of_client(struct outcome *outcome)
{
    EACH (event, outcome->log.events)
        if (event->kind == EVENT_CRASH && event->crash.pid == outcome->reply.services.client_pid)
            event->kind = EVENT_NONE;
}

/* Each program's output is read alone, so that a server's log is no part of a client's failure. */
static void sort_output(const struct capture *capture, struct outcome *outcome)
{
    int blamed = outcome->reply.services.blamed - 1;
    for (int i = 0; i < arrlen(outcome->services); i++) {
        const char *printed = i == blamed ? capture->output : capture->service_output[i];
        AUTO_FREE char *name =
            i == blamed ? string_copy("the client") : service_title(outcome->services, i);
        if (*printed)
            string_append(&outcome->other_output, "[output of %s]\n%s%s", name, printed,
                          printed[strlen(printed) - 1] == '\n' ? "" : "\n");
    }
    if (blamed >= 0) {
        free(outcome->output);
        outcome->output = string_copy(capture->service_output[blamed]);
    }
    AUTO_FREE char *name =
        blamed < 0 ? string_copy("the client") : service_title(outcome->services, blamed);
    if (outcome->other_output && *outcome->output)
        string_append(&outcome->other_output, "[output of %s]\n", name);
}

/* A server may check what its connections were for. None answers one with a fault or a hang. */
static bool may_object_to_knock(const struct outcome *outcome)
{
    return outcome->reply.services.knocked &&
           (outcome->kind == FAILURE_EXIT ||
            (outcome->kind == FAILURE_CRASH &&
             (outcome->code == SIGABRT || outcome->code == SIGPIPE)));
}

static void learn_stop_patience(struct runner *runner, const struct outcome *outcome)
{
    bool is_plain = outcome_is_plain(outcome);
    if (!outcome->services || !outcome_passed(outcome) || (!is_plain && !runner->stop_patience))
        return;
    double stops = is_plain ? PATIENCE_IN_PLAIN_STOPS : PATIENCE_IN_STOPS;
    runner->stop_patience = fmax(fmax(runner->stop_patience, LEAST_STOP_PATIENCE),
                                 stops * outcome->reply.services.stop_sleep);
}

void services_judge(struct runner *runner, const struct capture *capture, struct outcome *outcome)
{
    const struct service_report *report = &outcome->reply.services;
    outcome->services = runner->cell->workload.services;
    if (report->blamed)
        strike_crash_of_client(outcome);
    if (outcome->services && outcome->output)
        sort_output(capture, outcome);
    learn_stop_patience(runner, outcome);
    bool objects = may_object_to_knock(outcome);
    if (objects)
        runner_note(runner, "a service failed after an empty connection had woken it to stop; that "
                            "trial was dropped, and later ones waited for it to wake by itself");
    else if (outcome->kind && outcome->reply.port_was_lost)
        runner_note(runner, "a trial was dropped, as another program had taken its port");
    else
        return;
    runner->minds_knocks |= objects;
    outcome->spoiled = true;
    outcome->only_descendant = false;
    outcome->kind = FAILURE_NONE;
}
