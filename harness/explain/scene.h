/* A failed trial, as the files of this folder read it. Any field of any event may be garbage. */
#pragma once

#include "harness/common/memory.h"
#include "harness/explain/explain.h"

struct scene {
    struct program *program;
    const struct outcome *outcome;
    const struct log *log;
    const struct event *victim;  /* the crash or stuck thread that tells the most, or NULL */
    struct stuck *stuck_threads; /* stb_ds arrays */
    char **texts;
    struct frame **stacks;
};

struct stuck {
    const struct event *event;
    const struct stuck *blocker; /* the stuck thread that holds its lock, or that it joins */
    int holder;                  /* the thread that holds its lock, alive or not; or -1 */
    bool on_cycle;
    int interest; /* the higher, the more it tells */
};

/* scene.c. Every text and stack that the functions below return lasts until the scene closes. */
struct scene scene_open(struct program *program, const struct outcome *outcome);
void scene_close(struct scene *scene);
__attribute__((format(printf, 2, 3))) const char *say(struct scene *scene, const char *format, ...);
const char *scene_keep(struct scene *scene, char *text);

const struct log_thread *thread_of(const struct scene *scene, const struct event *event);
const char *name_of(const struct scene *scene, const struct event *event); /* its thread's: "2.1" */
bool same_process(const struct scene *scene, const struct event *a, const struct event *b);
const struct site *site_numbered(const struct scene *scene, int index);           /* or NULL */
const struct site *site_of(const struct scene *scene, const struct event *event); /* or NULL */

/* The event before it in its thread, or NULL. A hand-over is only a part of the one before. */
const struct event *previous_of(const struct scene *scene, const struct event *event);
const struct stuck *stuck_of(const struct scene *scene, const struct event *event);

/* Where the holder took the lock that a thread waits for, or NULL. */
const struct event *stuck_taking(const struct scene *scene, const struct stuck *waiter);

const char *signal_name(struct scene *scene, int number);

/* The event of this kind that goes with the victim's crash, or NULL. */
const struct event *crash_detail(const struct scene *scene, enum event_kind kind);

/* Whether the victim crashed by jumping to where there is no code. */
bool jumped_wild(const struct scene *scene);

/* stack.c. Without jostle's frames, or those that start a thread. */
const struct frame *stack_of(struct scene *scene, const struct event *event);
const struct frame *stack_at(struct scene *scene, const struct event *event, uint64_t address);
const struct frame *stack_at_site(struct scene *scene, int site);
struct frame *stack_copy(const struct frame *stack);
bool stack_has_user(const struct frame *stack);

/* The frame, of those above the first of the user's, whose function matches a glob; or NULL. */
const struct frame *stack_inside(const struct frame *stack, const char *const *globs);

/* "lookup (cache.c:31)" for the culprit of a stack. */
const char *say_place(struct scene *scene, const struct frame *stack);

/* " of libz.so.1" for a library's frame whose description does not name it; else "". */
const char *say_module(struct scene *scene, const struct frame *frame);

/* Of the user's innermost few functions, from symbol tables alone. */
uint64_t stack_signature(const struct scene *scene, const struct event *event, int depth);

/* Of a function's name or, in stripped code, of what a rebuild is least likely to change. */
uint64_t frame_identity(struct scene *scene, const struct frame *frame);

/* objects.c. "`table`", or NULL if the place is not in a module's data. */
const char *say_variable(struct scene *scene, struct place place);

/* What an event touched, as finely as is known: "`table[2].lock`", "`job->name`"; or NULL. */
const char *say_object(struct scene *scene, const struct event *event, uint64_t address,
                       uint64_t size);

/* "the file `db`", for the hash by which calls know it. */
const char *say_file(struct scene *scene, uint64_t hash);

/* "waits for the mutex `ledger`" */
const char *say_wait(struct scene *scene, const struct event *stuck);

/* What an instruction touches, from the code alone; or NULL. */
const char *say_operand(struct scene *scene, const struct site *site);

/* sanitizer.c */
struct sanitizer_report {
    char *headline;              /* "AddressSanitizer: heap-use-after-free" */
    struct titled_stack *stacks; /* the first is the victim's */
};
struct sanitizer_report sanitizer_parse(const char *text);
void sanitizer_release(struct sanitizer_report *report);
uint64_t sanitizer_signature(const struct sanitizer_report *report);
bool sanitizer_says(const struct scene *scene, const char *words); /* in its headline */

/* identify.c. A hash of the kind and the place, which leaves the output aside. */
uint64_t scene_signature(struct scene *scene);

/* The test that the first failure is in, or NULL; and the output without that of other tests. */
const char *scene_test(struct scene *scene);
const char *scene_output(struct scene *scene);

/* symptom.c */
const char *say_failure(struct scene *scene);
const char *say_stuck(struct scene *scene, const struct event *stuck);
const char *crash_message(struct scene *scene); /* or NULL */

/* pauses.c. One stay of one thread at a pause. */
struct hold {
    int index; /* in the plan */
    const struct site *site;
    const struct event *pause; /* what others did meanwhile lies between these two */
    const struct event *end;   /* its EVENT_RESUME, or the end of the log */
    bool resumed;
};

/* An stb_ds array in order of time, for the caller to free. Leaves out idle waits at exit. */
struct hold *holds_find(const struct scene *scene);

const struct frame *hold_stack(struct scene *scene, const struct hold *hold);

/* Where the thread stood: "in fill (cache.c:18)", "at its start, before work (pool.c:9)". */
const char *say_hold(struct scene *scene, const struct hold *hold);

/* `hold` may be NULL. */
struct reported_pause pause_report(struct scene *scene, const struct plan *plan, int index,
                                   const struct hold *hold);

/* services.c. Each adds which service failed, and when, if one did. */
const char *say_with_service(struct scene *scene, const char *symptom);
uint64_t signature_with_service(const struct outcome *outcome, uint64_t signature);
