/* What was seen of a failure. */
#include "harness/explain/scene.h"
#include "harness/failure/transcript.h"

#include <string.h>

enum { MOST_THREAD_STACKS = 32 };

const char *crash_message(struct scene *scene)
{
    const struct event *event = crash_detail(scene, EVENT_MESSAGE);
    char *text = event ? log_text(scene->log, event) : NULL;
    for (size_t length = text ? strlen(text) : 0; length && text[length - 1] == '\n';)
        text[--length] = '\0';
    return scene_keep(scene, text);
}

static const char *say_crash(struct scene *scene)
{
    const struct event *crash = scene->victim;
    const struct frame *stack = stack_of(scene, crash);
    const char *place = say_place(scene, stack);
    const struct event *message = crash_detail(scene, EVENT_MESSAGE);
    if (message && message->message.address && crash_message(scene))
        return say(scene, "%s, caught %s, thread %s", crash_message(scene),
                   stack_has_user(stack) ? say(scene, "in %s", place) : "later",
                   name_of(scene, crash));
    const struct event *caught = crash_detail(scene, EVENT_LATE_USE);
    if (caught)
        return say(scene, "a %s a freed block in %s, thread %s",
                   caught->late_use.writes ? "write to" : "read of", place, name_of(scene, crash));
    /* A fault inside libc is best known by the function that the user's code called. */
    const struct frame *culprit = frames_culprit(stack);
    if (crash->crash.is_fault && culprit > stack && culprit[-1].function && !culprit[-1].inlined)
        place = say(scene, "%s, called from %s", culprit[-1].function, place);
    if (jumped_wild(scene) && !stack->module) {
        const char *jump = crash->crash.pc ? "a jump to where there is no code" : "a call to NULL";
        place = stack_has_user(stack) ? say(scene, "%s from %s", jump, place) : jump;
    }
    return say(scene, "%s in %s, thread %s", signal_name(scene, crash->crash.signal), place,
               name_of(scene, crash));
}

const char *say_stuck(struct scene *scene, const struct event *stuck)
{
    return say(scene, "thread %s %s in %s", name_of(scene, stuck), say_wait(scene, stuck),
               say_place(scene, stack_of(scene, stuck)));
}

static const char *say_sanitizer(struct scene *scene)
{
    struct sanitizer_report report = sanitizer_parse(scene->outcome->sanitizer_report);
    const char *text = report.stacks ? say(scene, "%s in %s", report.headline,
                                           say_place(scene, report.stacks[0].frames))
                                     : say(scene, "%s", report.headline);
    sanitizer_release(&report);
    return text;
}

const char *say_failure(struct scene *scene)
{
    const struct outcome *outcome = scene->outcome;
    const char *line = scene_keep(scene, telling_line_find(scene_output(scene)).text);
    switch (outcome->kind) {
    case FAILURE_CRASH:
        if (scene->victim && outcome->only_descendant)
            return say(scene, "%s, in a child process, though the command exited 0",
                       say_crash(scene));
        return scene->victim ? say_crash(scene)
                             : say(scene, "killed by %s", signal_name(scene, outcome->code));
    case FAILURE_DEADLOCK:
        return scene->victim ? say_stuck(scene, scene->victim) : "every thread is blocked";
    case FAILURE_TIMEOUT:
        return scene->victim ? say_stuck(scene, scene->victim) : "it did not end in time";
    case FAILURE_SANITIZER:
        return say_sanitizer(scene);
    case FAILURE_LEAK:
        return line ? line : "memory grows with each call";
    default:
        if (scene->victim)
            return say(scene, "status %d, after a child process %s %s", outcome->code,
                       crash_detail(scene, EVENT_LATE_USE) ? "was stopped at" : "got",
                       say_crash(scene));
        return say(scene, "status %d%s%s", outcome->code, line ? ": " : "", line ? line : "");
    }
}

static void take_sanitizer_stacks(const char *text, struct finding *finding)
{
    struct sanitizer_report report = sanitizer_parse(text);
    if (report.stacks) {
        finding->stack = report.stacks[0].frames;
        free(report.stacks[0].title);
        arrdel(report.stacks, 0);
    }
    finding->other_stacks = report.stacks;
    finding->message = string_copy(text);
    free(report.headline);
}

void explain_symptom(struct program *program, const struct outcome *outcome,
                     struct finding *finding)
{
    struct scene scene = scene_open(program, outcome);
    finding->kind = outcome->kind;
    finding->summary = string_copy(say_with_service(&scene, say_failure(&scene)));
    finding->test = string_copy(scene_test(&scene));
    finding->output = string_copy(scene_output(&scene));
    if (outcome->other_output) {
        AUTO_FREE char *own = finding->output;
        finding->output = string_format("%s%s", outcome->other_output, own ?: "");
    }
    if (outcome->kind == FAILURE_CRASH)
        finding->signal = string_copy(signal_name(&scene, outcome->code));
    if (outcome->kind == FAILURE_EXIT)
        finding->exit_status = outcome->code;
    if (outcome->kind == FAILURE_SANITIZER)
        take_sanitizer_stacks(outcome->sanitizer_report, finding);
    if (scene.victim) {
        finding->stack = stack_copy(stack_of(&scene, scene.victim));
        finding->message = string_copy(crash_message(&scene));
    }
    EACH (stuck, scene.stuck_threads) {
        if (stuck->event == scene.victim || arrlen(finding->other_stacks) == MOST_THREAD_STACKS)
            continue;
        struct titled_stack other = {string_copy(say_stuck(&scene, stuck->event)),
                                     stack_copy(stack_of(&scene, stuck->event))};
        arrput(finding->other_stacks, other);
    }
    scene_close(&scene);
}
