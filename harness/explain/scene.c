/* Opening a failed trial: which thread's crash or wait tells the most. */
#include "harness/explain/scene.h"

#include <stdarg.h>
#include <string.h>

enum { MOST_STUCK = 1024 };

const char *scene_keep(struct scene *scene, char *text)
{
    arrput(scene->texts, text);
    return text;
}

const char *say(struct scene *scene, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = string_format_list(format, arguments);
    va_end(arguments);
    return scene_keep(scene, text);
}

const struct log_thread *thread_of(const struct scene *scene, const struct event *event)
{
    return &scene->log->threads[event->thread];
}

const char *name_of(const struct scene *scene, const struct event *event)
{
    return thread_of(scene, event)->name.text;
}

bool same_process(const struct scene *scene, const struct event *a, const struct event *b)
{
    return thread_of(scene, a)->pid == thread_of(scene, b)->pid &&
           thread_of(scene, a)->image == thread_of(scene, b)->image;
}

const struct site *site_numbered(const struct scene *scene, int index)
{
    return index >= 0 && index < arrlen(scene->program->sites) ? &scene->program->sites[index]
                                                               : NULL;
}

const struct site *site_of(const struct scene *scene, const struct event *event)
{
    return event->kind == EVENT_ACCESS ? site_numbered(scene, event->access.site) : NULL;
}

const struct event *previous_of(const struct scene *scene, const struct event *event)
{
    for (const struct event *earlier = event; earlier != scene->log->events;)
        if ((--earlier)->thread == event->thread && earlier->kind != EVENT_HAND_OVER)
            return earlier;
    return NULL;
}

const struct stuck *stuck_of(const struct scene *scene, const struct event *event)
{
    EACH (stuck, scene->stuck_threads)
        if (stuck->event == event)
            return stuck;
    return NULL;
}

const struct event *stuck_taking(const struct scene *scene, const struct stuck *waiter)
{
    const struct event *taken = NULL;
    EACH (event, scene->log->events)
        if (event->kind == EVENT_CALL && call_takes_lock(event->call.kind) &&
            event->thread == waiter->holder && event->call.object == waiter->event->stuck.object)
            taken = event;
    return taken;
}

const char *signal_name(struct scene *scene, int number)
{
    const char *name = sigabbrev_np(number);
    return name ? say(scene, "SIG%s", name) : say(scene, "signal %d", number);
}

const struct event *crash_detail(const struct scene *scene, enum event_kind kind)
{
    const struct event *found = NULL;
    if (scene->victim && scene->victim->kind == EVENT_CRASH)
        EACH (event, scene->log->events)
            if (event->kind == kind && event->thread == scene->victim->thread && !found)
                found = event;
    return found;
}

bool jumped_wild(const struct scene *scene)
{
    const struct event *crash = scene->victim;
    return crash && crash->kind == EVENT_CRASH && crash->crash.is_fault &&
           crash->crash.signal == SIGSEGV && crash->crash.address == crash->crash.pc;
}

/* The top process's; else a descendant's, which explains why the top one failed in its turn. */
static const struct event *find_crash(const struct log *log)
{
    const struct event *first = NULL;
    EACH (event, log->events) {
        if (event->kind == EVENT_CRASH && event->crash.pid == log->top_pid)
            return event;
        if (event->kind == EVENT_CRASH && !first)
            first = event;
    }
    return first;
}

static void find_blocker(const struct scene *scene, struct stuck *stuck)
{
    const struct event *event = stuck->event;
    if (call_takes_lock(event->stuck.call) && event->stuck.owner)
        EACH (thread, scene->log->threads)
            if (thread->tid == event->stuck.owner)
                stuck->holder = (int)(thread - scene->log->threads);
    EACH (other, scene->stuck_threads) {
        bool joined = event->stuck.call == CALL_JOIN &&
                      thread_of(scene, other->event)->handle == event->stuck.object;
        if ((joined || other->event->thread == stuck->holder) &&
            same_process(scene, event, other->event))
            stuck->blocker = other;
    }
}

static int interest_of(const struct scene *scene, const struct stuck *stuck)
{
    enum call call = stuck->event->stuck.call;
    if (stuck->on_cycle)
        return 9;
    /* A service that will not stop has its timers still ticking; its main thread says why. */
    const struct service_report *services = &scene->outcome->reply.services;
    if (services->blamed && services->phase == SERVICE_STOPPING && call != CALL_NONE &&
        !stuck->blocker && thread_of(scene, stuck->event)->image == stuck->event->thread)
        return 8;
    if (call == CALL_JOIN || stuck->blocker)
        return call_takes_lock(call);
    /* A parent is most likely waiting for its child. */
    int forked = thread_of(scene, stuck->event)->forked ? 4 : 0;
    if (call == CALL_NONE)
        return forked + (scene->outcome->kind == FAILURE_TIMEOUT ? 4 : 2);
    return forked + (call_takes_lock(call) ? 4 : 3);
}

static int by_thread(const void *a, const void *b)
{
    return ((const struct stuck *)a)->event->thread - ((const struct stuck *)b)->event->thread;
}

static void find_stuck(struct scene *scene)
{
    EACH (event, scene->log->events)
        if (event->kind == EVENT_STUCK && arrlen(scene->stuck_threads) < MOST_STUCK)
            arrput(scene->stuck_threads, ((struct stuck){.event = event, .holder = -1}));
    if (scene->stuck_threads)
        qsort(scene->stuck_threads, arrlenu(scene->stuck_threads), sizeof *scene->stuck_threads,
              by_thread);
    EACH (stuck, scene->stuck_threads)
        find_blocker(scene, stuck);
    EACH (stuck, scene->stuck_threads) {
        const struct stuck *next = stuck->blocker;
        for (long left = arrlen(scene->stuck_threads); left && next && next != stuck; left--)
            next = next->blocker;
        stuck->on_cycle = next == stuck;
        stuck->interest = interest_of(scene, stuck);
    }
}

/* Among equals a thread that was paused tells more, and after that one that main started. */
static const struct event *choose_stuck(const struct scene *scene)
{
    AUTO_FREE bool *paused = allocate(arrlenu(scene->log->threads) + 1);
    EACH (event, scene->log->events)
        paused[event->thread] |= event->kind == EVENT_PAUSE;
    const struct event *best = NULL;
    int best_score = -1;
    EACH (stuck, scene->stuck_threads) {
        int thread = stuck->event->thread;
        int score = 4 * stuck->interest + 2 * paused[thread] +
                    (scene->log->threads[thread].parent != thread);
        if (score > best_score) {
            best = stuck->event;
            best_score = score;
        }
    }
    return best;
}

struct scene scene_open(struct program *program, const struct outcome *outcome)
{
    struct scene scene = {.program = program, .outcome = outcome, .log = &outcome->log};
    if (outcome_hung(outcome)) {
        find_stuck(&scene);
        scene.victim = choose_stuck(&scene);
    } else if (outcome->kind == FAILURE_CRASH || outcome->kind == FAILURE_EXIT) {
        scene.victim = find_crash(scene.log);
    }
    return scene;
}

void scene_close(struct scene *scene)
{
    EACH (stack, scene->stacks)
        frames_free(*stack);
    arrfree(scene->stacks);
    strings_free(scene->texts);
    arrfree(scene->stuck_threads);
}
