/* What was seen of a failure, and what makes two failures look alike. */
#include "harness/explain/scene.h"

#include <string.h>

enum { SIGNATURE_DEPTH = 2, MOST_THREAD_STACKS = 32, NULL_PAGE_BYTES = 4096 };

const char *crash_message(struct scene *scene)
{
    const struct event *event = crash_detail(scene, EVENT_MESSAGE);
    char *text = event ? log_text(scene->log, event) : NULL;
    for (size_t length = text ? strlen(text) : 0; length && text[length - 1] == '\n';)
        text[--length] = '\0';
    return scene_keep(scene, text);
}

static uint64_t crash_signature(struct scene *scene)
{
    /* After a jump into unmapped code the stack is a guess, and may be in a module that is gone. */
    if (jumped_wild(scene) && scene->victim->value >= NULL_PAGE_BYTES)
        return SIGSEGV;
    /* The condition tells apart assertions that were inlined into one function. */
    const char *message = crash_message(scene);
    uint64_t condition = hash_text(message ? strstr(message, "Assertion `") : NULL);
    return hash_mix(hash_mix((uint64_t)scene->victim->site, condition),
                    stack_signature(scene, scene->victim, SIGNATURE_DEPTH));
}

/* Of the places where the most telling threads wait, in any order and number. */
static uint64_t deadlock_signature(const struct scene *scene)
{
    uint64_t *seen = NULL, sum = 0;
    int rank = stall_of(scene, scene->victim)->rank;
    EACH (stall, scene->stalls) {
        if (stall->rank != rank)
            continue;
        uint64_t place = hash_mix(stall->event->call, stack_signature(scene, stall->event, 1));
        bool known = false;
        EACH (other, seen)
            known |= *other == place;
        sum += known ? 0 : place;
        arrput(seen, place);
    }
    arrfree(seen);
    return sum;
}

uint64_t scene_signature(struct scene *scene)
{
    const struct outcome *outcome = scene->outcome;
    uint64_t detail = 0;
    if (outcome->kind == FAILURE_SANITIZER) {
        struct sanitizer_report report = sanitizer_parse(outcome->sanitizer_report);
        detail = sanitizer_signature(&report);
        sanitizer_release(&report);
    } else if (outcome->kind == FAILURE_DEADLOCK) {
        detail = scene->victim ? deadlock_signature(scene) : 0;
    } else if (outcome->kind != FAILURE_TIMEOUT) {
        detail = scene->victim ? crash_signature(scene) : (uint64_t)outcome->code;
    }
    return hash_mix(outcome->kind, detail);
}

uint64_t explain_signature(struct program *program, const struct outcome *outcome)
{
    struct scene scene = scene_open(program, outcome);
    uint64_t signature = scene_signature(&scene);
    scene_close(&scene);
    return signature;
}

static const char *say_crash(struct scene *scene)
{
    const struct event *crash = scene->victim;
    const struct frame *stack = stack_of(scene, crash);
    const char *place = say_place(scene, stack);
    const struct event *message = crash_detail(scene, EVENT_MESSAGE);
    if (message && message->address && crash_message(scene))
        return say(scene, "%s, caught %s, thread %s", crash_message(scene),
                   stack_has_user(stack) ? say(scene, "in %s", place) : "later",
                   name_of(scene, crash));
    /* A fault inside libc is best known by the function that the user's code called. */
    const struct frame *culprit = frames_culprit(stack);
    if (crash->flag && culprit > stack && culprit[-1].function && !culprit[-1].inlined)
        place = say(scene, "%s, called from %s", culprit[-1].function, place);
    if (jumped_wild(scene) && !stack->module) {
        const char *jump = crash->value ? "a jump to where there is no code" : "a call to NULL";
        place = stack_has_user(stack) ? say(scene, "%s from %s", jump, place) : jump;
    }
    return say(scene, "%s in %s, thread %s", signal_name(scene, crash->site), place,
               name_of(scene, crash));
}

const char *say_stall(struct scene *scene, const struct event *stall)
{
    return say(scene, "thread %s %s in %s", name_of(scene, stall), say_wait(scene, stall),
               say_place(scene, stack_of(scene, stall)));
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
    const char *line = telling_line(scene, outcome->output);
    switch (outcome->kind) {
    case FAILURE_CRASH:
        return scene->victim ? say_crash(scene)
                             : say(scene, "killed by %s", signal_name(scene, outcome->code));
    case FAILURE_DEADLOCK:
        return scene->victim ? say_stall(scene, scene->victim) : "every thread is blocked";
    case FAILURE_TIMEOUT:
        return scene->victim ? say_stall(scene, scene->victim) : "it did not end in time";
    case FAILURE_SANITIZER:
        return say_sanitizer(scene);
    case FAILURE_LEAK:
        return line ? line : "memory grows with each call";
    default:
        if (scene->victim)
            return say(scene, "status %d, after a child process got %s", outcome->code,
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
    finding->summary = string_copy(say_failure(&scene));
    finding->output = string_copy(outcome->output);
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
    EACH (stall, scene.stalls) {
        if (stall->event == scene.victim || arrlen(finding->other_stacks) == MOST_THREAD_STACKS)
            continue;
        struct titled_stack other = {string_copy(say_stall(&scene, stall->event)),
                                     stack_copy(stack_of(&scene, stall->event))};
        arrput(finding->other_stacks, other);
    }
    scene_close(&scene);
}
