/* The pauses of a plan in words, and the stays of threads at them. */
#include "harness/explain/scene.h"
#include "harness/program/demangle.h"

static const struct site *planned_site(const struct scene *scene, const struct plan *plan,
                                       int index)
{
    return index >= 0 && index < arrlen(plan->pauses)
               ? site_numbered(scene, plan->pauses[index].site)
               : NULL;
}

struct hold *holds_find(const struct scene *scene)
{
    const struct log *log = scene->log;
    const struct plan *plan = &scene->outcome->trial.plan;
    struct hold *holds = NULL;
    AUTO_FREE long *open = allocate((arrlenu(log->threads) + 1) * sizeof *open); /* from 1 */
    EACH (event, log->events) {
        const struct site *site =
            event->kind == EVENT_PAUSE ? planned_site(scene, plan, event->pause.index) : NULL;
        if (event->kind == EVENT_RESUME && open[event->thread]) {
            holds[open[event->thread] - 1].end = event;
            holds[open[event->thread] - 1].resumed = true;
            open[event->thread] = 0;
        } else if (site) {
            arrput(holds, ((struct hold){event->pause.index, site, event, &arrlast(log->events) + 1,
                                         false}));
            open[event->thread] = arrlen(holds);
        }
    }
    long kept = 0;
    EACH (hold, holds)
        if (hold->site->kind != SITE_EXIT || hold->end > hold->pause + 1)
            holds[kept++] = *hold;
    arrsetlen(holds, kept);
    return holds;
}

/* The jump by which a function ended in the call that a thread is held at, or NULL. */
static const struct event *tail_call_of(const struct scene *scene, const struct hold *hold)
{
    const struct event *event = previous_of(scene, hold->pause);
    while (event && (event->kind == EVENT_PAUSE || event->kind == EVENT_RESUME ||
                     event->kind == EVENT_BIRTH ||
                     (event->kind == EVENT_CALL && event->call.kind == hold->site->call)))
        event = previous_of(scene, event);
    const struct site *site = event && event->kind == EVENT_ACCESS ? site_of(scene, event) : NULL;
    enum { TAIL_CALL = INSTRUCTION_NAMED | INSTRUCTION_JUMPS };
    return site && (site->instruction.flags & TAIL_CALL) == TAIL_CALL ? event : NULL;
}

/* A thread that has not started, or has ended, is known by its routine. */
const struct frame *hold_stack(struct scene *scene, const struct hold *hold)
{
    const struct plan *plan = &scene->outcome->trial.plan;
    enum site_kind kind = hold->site->kind;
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
    const struct event *jump =
        kind == SITE_CALL && !stack_has_user(stack) ? tail_call_of(scene, hold) : NULL;
    if (jump)
        stack = stack_of(scene, jump);
    return arrlen(stack) ? stack : stack_at_site(scene, plan->pauses[hold->index].site);
}

const char *say_hold(struct scene *scene, const struct hold *hold)
{
    const struct plan *plan = &scene->outcome->trial.plan;
    const struct frame *stack = hold_stack(scene, hold);
    const char *place = say_place(scene, stack);
    switch (hold->site->kind) {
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
    const char *callee = program_callee(scene->program, site);
    if (callee)
        return say(scene, "calling %s", scene_keep(scene, demangle_function(callee)));
    if (site->kind == SITE_CALL)
        return say(scene, "its %s call", calls[site->call]);
    const struct event *access = !hold   ? NULL
                                 : after ? previous_of(scene, hold->pause)
                                         : hold->pause;
    const char *variable = NULL;
    if (access && (!after || site_of(scene, access) == site))
        variable = say_object(scene, access, after ? access->access.address : access->pause.address,
                              site->instruction.size);
    variable = variable ? variable : say_operand(scene, site);
    int flags = site->instruction.flags;
    const char *verb = !(flags & INSTRUCTION_WRITES) ? "reading"
                       : flags & INSTRUCTION_READS   ? "updating"
                                                     : "writing";
    return say(scene, "%s %s", verb, variable ? variable : "memory");
}

static const char *say_moment(struct scene *scene, const struct site *site, const struct hold *hold,
                              const struct pause *pause)
{
    bool after = pause->after;
    switch (site->kind) {
    case SITE_THREAD_START:
        return "at its start";
    case SITE_THREAD_END:
        return "before its thread-local destructors";
    case SITE_EXIT:
        return after ? "after the exit handlers" : "before the exit handlers";
    default:
        if (!after && (pause->halfway || (site->instruction.flags & INSTRUCTION_DIVISIBLE)))
            return say(scene, "halfway through %s", say_deed(scene, site, hold, after));
        return say(scene, "just %s %s", after ? "after" : "before",
                   say_deed(scene, site, hold, after));
    }
}

static const char *say_who(struct scene *scene, const struct pause *pause)
{
    if (pause->who == WHO_THREAD)
        return say(scene, "thread %.*s", THREAD_NAME_BYTES, pause->thread.text);
    if (pause->who == WHO_FIRST)
        return "a thread";
    return *pause->thread.text
               ? say(scene, "any thread but %.*s", THREAD_NAME_BYTES, pause->thread.text)
               : "any thread";
}

static const char *say_until(struct scene *scene, const struct plan *plan, int until)
{
    const struct site *site = planned_site(scene, plan, until);
    if (!site)
        return "until no other thread can run";
    const struct pause *other = &plan->pauses[until];
    if (site->module == NO_MODULE)
        return say(scene, "until %s is %s", say_who(scene, other),
                   say_moment(scene, site, NULL, other));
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
    const struct frame *stack = hold ? hold_stack(scene, hold) : stack_at_site(scene, pause->site);
    /* Once main has returned, there are only the insides of exit to show. */
    if (site->kind == SITE_EXIT ? stack_has_user(stack)
                                : site->kind != SITE_THREAD_START || pause->who == WHO_THREAD)
        report.stack = stack_copy(stack);
    if (report.stack)
        report.at = frame_copy(frames_culprit(report.stack));
    report.description = string_copy(say_moment(scene, site, hold, pause));
    if (pause->same_object)
        string_append(&report.description, ", the same object as in the pause before");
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

/* In microseconds. One that never ended was in force as the trial failed, so it counts for most. */
static uint32_t length_of(const struct hold *hold)
{
    return hold->resumed ? hold->end->resume.microseconds : UINT32_MAX;
}

struct reported_pause *explain_longest_hold(struct program *program, const struct outcome *outcome)
{
    struct scene scene = scene_open(program, outcome);
    struct hold *holds = holds_find(&scene), *longest = holds;
    EACH (hold, holds)
        longest = length_of(hold) > length_of(longest) ? hold : longest;
    struct reported_pause *pauses = NULL;
    if (arrlen(holds))
        arrput(pauses, pause_report(&scene, &outcome->trial.plan, longest->index, longest));
    arrfree(holds);
    scene_close(&scene);
    return pauses;
}
