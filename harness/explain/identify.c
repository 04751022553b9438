/* Reading the identity of a failure off its log and its output. */
#include "harness/explain/scene.h"
#include "harness/failure/transcript.h"

#include <string.h>

enum { SIGNATURE_DEPTH = 2, NULL_PAGE_BYTES = 4096, MOST_FAILED_TESTS = 100 };

static uint64_t assertion_of(struct scene *scene)
{
    const char *message = crash_message(scene);
    return hash_text(message ? strstr(message, "Assertion `") : NULL);
}

static uint64_t crash_signature(struct scene *scene)
{
    /* After a jump into unmapped code the stack is a guess, and may be in a module that is gone. */
    if (jumped_wild(scene) && scene->victim->crash.pc >= NULL_PAGE_BYTES)
        return SIGSEGV;
    /* The condition tells apart assertions that were inlined into one function. */
    return hash_mix(hash_mix((uint64_t)scene->victim->crash.signal, assertion_of(scene)),
                    stack_signature(scene, scene->victim, SIGNATURE_DEPTH));
}

/* Of the places where the most telling threads wait, in any order and number. */
static uint64_t deadlock_signature(const struct scene *scene)
{
    uint64_t *seen = NULL, sum = 0;
    int interest = stuck_of(scene, scene->victim)->interest;
    EACH (stuck, scene->stuck_threads) {
        if (stuck->interest != interest)
            continue;
        uint64_t place =
            hash_mix(stuck->event->stuck.call, stack_signature(scene, stuck->event, 1));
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
    return signature_with_service(outcome, hash_mix(outcome->kind, detail));
}

/* The signal that ended the process that tells the most, or 0. */
static int fatal_signal(const struct scene *scene)
{
    if (scene->victim)
        return scene->victim->kind == EVENT_CRASH ? scene->victim->crash.signal : 0;
    return scene->outcome->kind == FAILURE_CRASH ? scene->outcome->code : 0;
}

static struct identity identify(struct scene *scene, const char *test)
{
    const struct outcome *outcome = scene->outcome;
    int signal = fatal_signal(scene);
    const char *message = crash_message(scene);
    struct identity identity = {
        .kind = outcome->kind,
        .place = scene_signature(scene),
        .test = hash_text(test),
        .assertion = assertion_of(scene),
        .caught_early = crash_detail(scene, EVENT_LATE_USE) != NULL,
    };
    identity.memory_error =
        signal == SIGSEGV || signal == SIGBUS || (message && !identity.assertion);
    /* A program that ends itself says why first. Whatever precedes a fault is chance. */
    bool ended_itself = signal ? (signal == SIGABRT || signal == SIGTRAP) && !message
                               : outcome->kind == FAILURE_EXIT;
    if (!test && ended_itself) {
        struct telling_line line = telling_line_find(outcome->output);
        identity.line = line.words;
        free(line.text);
    }
    return identity;
}

void explain_identify(struct program *program, struct outcome *outcome)
{
    arrfree(outcome->failures);
    if (!outcome->kind)
        return;
    struct scene scene = scene_open(program, outcome);
    struct transcript said = transcript_read(outcome->output);
    /* A runner that exits has gone on after each failed test. Anything else ends only one. */
    bool went_on = outcome->kind == FAILURE_EXIT && !scene.victim;
    for (long i = 0; went_on && i < arrlen(said.failed) && i < MOST_FAILED_TESTS; i++)
        arrput(outcome->failures, identify(&scene, said.failed[i]));
    if (said.running || !outcome->failures)
        arrput(outcome->failures, identify(&scene, said.running
                                                       ?: said.failed ? arrlast(said.failed)
                                                                      : NULL));
    transcript_release(&said);
    scene_close(&scene);
}

const char *scene_test(struct scene *scene)
{
    const struct outcome *outcome = scene->outcome;
    if (!outcome->failures || !outcome->failures->test)
        return NULL;
    struct transcript said = transcript_read(outcome->output);
    const char *test = said.running;
    EACH (name, said.failed)
        test = hash_text(*name) == outcome->failures->test ? *name : test;
    test = scene_keep(scene, string_copy(test));
    transcript_release(&said);
    return test;
}

const char *scene_output(struct scene *scene)
{
    const char *test = scene_test(scene), *output = scene->outcome->output;
    return test ? scene_keep(scene, transcript_of_test(output, test)) : output;
}
