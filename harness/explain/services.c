/* Which service a failure is in, and what it was to be doing. */
#include "harness/explain/scene.h"

static const char *say_sign(struct scene *scene, const struct service *service)
{
    static const char *const lacks[] = {[READY_PORT] = "nothing listened on TCP port",
                                        [READY_OUTPUT] = "its output never matched",
                                        [READY_FILE] = "it did not write"};
    return say(scene, "%s %s", lacks[service->ready], service->sign);
}

static const char *say_fault(struct scene *scene, const struct service *service)
{
    enum failure_kind kind = scene->outcome->kind;
    bool hung = outcome_hung(scene->outcome);
    const char *ended = kind == FAILURE_CRASH ? "crashed" : "ended";
    const char *stop = signal_name(scene, service->stop);
    switch (scene->outcome->reply.services.phase) {
    case SERVICE_STARTING:
        return hung ? say(scene, "did not become ready (%s)", say_sign(scene, service))
                    : say(scene, "%s before it was ready", ended);
    case SERVICE_STOPPING:
        return hung ? say(scene, "did not stop on %s", stop)
                    : say(scene, "%s on %s", kind == FAILURE_CRASH ? ended : "ended badly", stop);
    default:
        return say(scene, "%s before it was stopped", ended);
    }
}

/* The service whose first process the telling thread is in, or was forked from; or -1. */
static int service_of_victim(const struct scene *scene)
{
    if (!scene->victim)
        return -1;
    int first = scene->log->threads[thread_of(scene, scene->victim)->image].pid;
    for (int i = 0; i < arrlen(scene->outcome->services); i++)
        if (scene->outcome->reply.services.pids[i] == first)
            return i;
    return -1;
}

const char *say_with_service(struct scene *scene, const char *symptom)
{
    const struct outcome *outcome = scene->outcome;
    int blamed = outcome->reply.services.blamed - 1;
    int index = blamed >= 0 ? blamed : service_of_victim(scene);
    if (index < 0)
        return symptom;
    const char *title = scene_keep(scene, service_title(outcome->services, index));
    return blamed < 0 ? say(scene, "in %s: %s", title, symptom)
                      : say(scene, "%s %s: %s", title, say_fault(scene, &outcome->services[index]),
                            symptom);
}

uint64_t signature_with_service(const struct outcome *outcome, uint64_t signature)
{
    const struct service_report *report = &outcome->reply.services;
    /* Whether a crash or an exit comes just before the stop signal or just after is chance. */
    bool hung = outcome_hung(outcome);
    if (!report->blamed || outcome->kind == FAILURE_SANITIZER ||
        (outcome->kind == FAILURE_CRASH && (outcome->log.facts & FACT_CRASHED)))
        return signature;
    return hash_mix(signature, hash_mix((uint64_t)report->blamed, hung ? report->phase : 0));
}
