/* The pauses of a plan in words, and the stays of threads at them. */
#include "harness/explain/scene.h"
#include "harness/program/demangle.h"

static const struct site *planned_site(const struct scene *scene, const struct plan *plan,
                                       int index)
{
    int site = plan->pauses[index].site;
    return site >= 0 && site < arrlen(scene->program->sites) ? &scene->program->sites[site] : NULL;
}

struct hold *holds_find(const struct scene *scene)
{
    const struct log *log = scene->log;
    const struct plan *plan = &scene->outcome->trial.plan;
    struct hold *holds = NULL;
    AUTO_FREE long *open = allocate((arrlenu(log->threads) + 1) * sizeof *open); /* from 1 */
    EACH (event, log->events) {
        if (event->kind == EVENT_RESUME && open[event->thread]) {
            holds[open[event->thread] - 1].end = event;
            holds[open[event->thread] - 1].resumed = true;
            open[event->thread] = 0;
        } else if (event->kind == EVENT_PAUSE && event->site >= 0 &&
                   event->site < arrlen(plan->pauses) && planned_site(scene, plan, event->site)) {
            arrput(holds, ((struct hold){event->site, event, &arrlast(log->events) + 1, false}));
            open[event->thread] = arrlen(holds);
        }
    }
    long kept = 0;
    EACH (hold, holds)
        if (planned_site(scene, plan, hold->index)->kind != SITE_EXIT ||
            hold->end > hold->pause + 1)
            holds[kept++] = *hold;
    arrsetlen(holds, kept);
    return holds;
}

/* A thread that has not started, or has ended, is known by its routine. */
const struct frame *hold_stack(struct scene *scene, const struct hold *hold)
{
    const struct plan *plan = &scene->outcome->trial.plan;
    enum site_kind kind = planned_site(scene, plan, hold->index)->kind;
    uint64_t routine = thread_of(scene, hold->pause)->routine;
    if ((kind == SITE_THREAD_START || kind == SITE_THREAD_END) && routine) {
        struct frame *stack = (struct frame *)stack_at(scene, hold->pause, routine);
        while (arrlen(stack) > 1) {
            frame_release(stack);
            arrdel(stack, 0);
        }
        return stack_has_user(stack) ? stack : NULL;
    }
    const struct frame *stack = stack_of(scene, hold->pause);
    return arrlen(stack) ? stack : stack_at_site(scene, plan->pauses[hold->index].site);
}

const char *say_hold(struct scene *scene, const struct hold *hold)
{
    const struct plan *plan = &scene->outcome->trial.plan;
    const struct frame *stack = hold_stack(scene, hold);
    const char *place = say_place(scene, stack);
    switch (planned_site(scene, plan, hold->index)->kind) {
    case SITE_THREAD_START:
        return stack_has_user(stack) ? say(scene, "at its start, before %s", place)
                                     : "at its start";
    case SITE_THREAD_END:
        return stack_has_user(stack) ? say(scene, "at its end, after %s", place) : "at its end";
    case SITE_EXIT:
        return plan->pauses[hold->index].after ? "after the exit handlers"
                                               : "before the exit handlers";
    default:
        return say(scene, "in %s", place);
    }
}

static const char *say_deed(struct scene *scene, const struct site *site, const struct hold *hold,
                            bool after)
{
    static const char *const calls[] = {CALLS(CALL_NAME)};
    const char *callee = site_callee(scene->program, site);
    if (callee)
        return say(scene, "calling %s", scene_keep(scene, demangle_function(callee)));
    if (site->kind == SITE_CALL)
        return say(scene, "its %s call", calls[site->call]);
    const char *variable = say_variable(scene, site_operand(site));
    /* The access itself is the thread's nearest event on one side of the stay. */
    const struct event *events = scene->log->events, *end = events + arrlen(events);
    long step = after ? -1 : 1,
         at = !hold ? -1 : ((after ? hold->pause : hold->end) - events) + step;
    while (at >= 0 && at < end - events && events[at].thread != hold->pause->thread)
        at += step;
    if (!variable && at >= 0 && at < end - events && site_of(scene, &events[at]) == site)
        variable = say_object(scene, &events[at], events[at].address, NULL);
    int flags = site->instruction.flags;
    const char *verb = !(flags & INSTRUCTION_WRITES) ? "reading"
                       : flags & INSTRUCTION_READS   ? "updating"
                                                     : "writing";
    return say(scene, "%s %s", verb, variable ? variable : "memory");
}

static const char *say_moment(struct scene *scene, const struct site *site, const struct hold *hold,
                              bool after)
{
    switch (site->kind) {
    case SITE_THREAD_START:
        return "at its start";
    case SITE_THREAD_END:
        return "before its thread-local destructors";
    case SITE_EXIT:
        return after ? "after the exit handlers" : "before the exit handlers";
    default:
        if (!after && (site->instruction.flags & INSTRUCTION_DIVISIBLE))
            return say(scene, "halfway through %s", say_deed(scene, site, hold, after));
        return say(scene, "just %s %s", after ? "after" : "before",
                   say_deed(scene, site, hold, after));
    }
}

static const char *say_who(struct scene *scene, const struct pause *pause)
{
    if (pause->who == WHO_THREAD)
        return say(scene, "thread %.*s", THREAD_NAME_BYTES, pause->thread.text);
    return *pause->thread.text
               ? say(scene, "any thread but %.*s", THREAD_NAME_BYTES, pause->thread.text)
               : "any thread";
}

static const char *say_until(struct scene *scene, const struct plan *plan, int until)
{
    const struct site *site =
        until >= 0 && until < arrlen(plan->pauses) ? planned_site(scene, plan, until) : NULL;
    if (!site)
        return "until no other thread can run";
    const struct pause *other = &plan->pauses[until];
    if (site->module == NO_MODULE)
        return say(scene, "until %s is %s", say_who(scene, other),
                   say_moment(scene, site, NULL, other->after));
    return say(scene, "until %s has %s %s", say_who(scene, other),
               other->after ? "passed" : "reached",
               say_place(scene, stack_at_site(scene, other->site)));
}

struct reported_pause pause_report(struct scene *scene, const struct plan *plan, int index,
                                   const struct hold *hold)
{
    const struct pause *pause = &plan->pauses[index];
    const struct site *site = planned_site(scene, plan, index);
    struct reported_pause report = {.found = site != NULL};
    report.thread = pause->who == WHO_THREAD
                        ? string_format("%.*s", THREAD_NAME_BYTES, pause->thread.text)
                        : string_copy(say_who(scene, pause));
    if (!site)
        return report;
    report.stack = stack_copy(hold ? hold_stack(scene, hold) : stack_at_site(scene, pause->site));
    if (report.stack)
        report.at = frame_copy(frames_culprit(report.stack));
    report.description = string_copy(say_moment(scene, site, hold, pause->after));
    if (pause->visit > 1)
        string_append(&report.description, " on visit %u", pause->visit);
    string_append(&report.description, ", %s",
                  pause->visit == EVERY_VISIT ? "on every visit, taking turns with the others"
                                              : say_until(scene, plan, pause->until));
    return report;
}

struct reported_pause explain_pause(struct program *program, const struct plan *plan, int index)
{
    struct scene scene = scene_open(program, &(struct outcome){0});
    struct reported_pause report = pause_report(&scene, plan, index, NULL);
    scene_close(&scene);
    return report;
}
