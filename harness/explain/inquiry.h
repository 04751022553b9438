/* The search for a cause: the evidence that diagnoses share, and how they say what they find. */
#pragma once

#include "harness/explain/scene.h"
#include "harness/trace/trace.h"

/* Two touches of one object by two threads, of which at least one changes it. */
struct clash {
    const struct touch *own, *other; /* both NULL if there is none */
    int cost;                        /* the lower, the likelier that it matters */
};

/* What others did during a hold, against what the held thread did on either side of it. */
struct conflict {
    const struct hold *hold; /* NULL for a race that needed no pause, which has only `before` */
    struct clash before, after;
    int cost;
    bool minor; /* it adds nothing to a likelier one, so it is drawn but not told */
};

struct inquiry {
    struct scene *scene;
    const struct circumstances *circumstances;
    struct finding *finding;
    /* stb_ds arrays, each in order of time. */
    struct hold *holds;
    struct touch *touches;
    struct conflict *conflicts; /* the best for each pause that is worth telling */
    struct note *notes;
    uint64_t *keys; /* the first gives the id */
};

/* touches.c */
struct touch *touches_choose(struct scene *scene, const struct trace *trace,
                             const struct hold *holds);

/* The hold that a thread was in just before a touch that the log has no more of; else NULL. */
const struct hold *touch_hold(const struct inquiry *inquiry, const struct touch *touch);
bool touch_covers(const struct touch *touch, uint64_t address);

/* "`table`" for any part of that static variable; else NULL. */
const char *touch_variable(struct scene *scene, const struct touch *touch);

/* The first touch at or after an event; it may be the end of the array. */
const struct touch *touch_from(const struct inquiry *inquiry, const struct event *event);

/* The last allocation or release before `event` of the block that holds `address`, or NULL. */
const struct touch *block_history(const struct inquiry *inquiry, const struct event *event,
                                  uint64_t address, bool allocations_only);

/* conflicts.c */
struct conflict *conflicts_find(const struct inquiry *inquiry);

/* The four touches of a conflict, of which any may be NULL. */
#define TOUCHES_OF(conflict)                                                                       \
    {                                                                                              \
        (conflict)->before.own, (conflict)->before.other, (conflict)->after.own,                   \
            (conflict)->after.other                                                                \
    }

/* Whether the held thread touched one object on both sides of the pause. */
bool is_two_sided(const struct conflict *conflict);

/* story.c. Adds a sentence to the cause. */
__attribute__((format(printf, 2, 3))) void tell(struct inquiry *inquiry, const char *format, ...);

/* Adds a step to the picture, in order of time, unless its event has one. */
void note(struct inquiry *inquiry, const struct event *event, enum step_kind kind,
          const char *text);
bool is_noted(const struct inquiry *inquiry, const struct event *event);

/* Adds the event's stack to the finding, under "DEED by thread N". */
void show_stack(struct inquiry *inquiry, const char *deed, const struct event *event);

/* "thread 1 was paused in fill (cache.c:18)", then `rest`. */
void tell_hold(struct inquiry *inquiry, const struct hold *hold, const char *rest);

/* Draws the pauses, and tells of one: the victim's, if it has any. */
void tell_pauses(struct inquiry *inquiry);

/* Tells of the pauses and what they raced with, and adds the keys of those races. */
void tell_conflicts(struct inquiry *inquiry);

/* "OPENING thread 2 read OBJECT in lookup (cache.c:27)". The object is named if it is NULL. */
void tell_touch(struct inquiry *inquiry, const char *opening, const struct touch *other,
                const char *object);

/* Gives the steps to the finding, with the failure as the last. */
void finish_story(struct inquiry *inquiry);

/* The user's code behind an event, as a frame (or NULL) and in words. */
const struct frame *doer_of(struct scene *scene, const struct event *event);
const char *say_doer(struct scene *scene, const struct event *event);

/* The last such wrapped call before `until`, in the process of `like`; or NULL. */
const struct event *last_call(const struct scene *scene, enum call call, const struct event *like,
                              const struct event *until, bool by_another);

/* keys.c. Keys of different sorts never match. `code` is where it happened, or NULL. */
void add_key(struct inquiry *inquiry, const char *sort, uint64_t value, const struct frame *code);
void add_code_key(struct inquiry *inquiry, const char *sort, const struct frame *code);
void add_symptom_key(struct inquiry *inquiry);
void add_conflict_keys(struct inquiry *inquiry);

/* blocks.c. A use of a freed block that came shortly before the failure. */
struct late_use {
    const struct event *use;   /* NULL if only its trace was found, later */
    const struct touch *freed; /* NULL if there is none */
};
struct late_use late_use_find(const struct inquiry *inquiry);

/* Says who allocated a block and who freed it, and shows their stacks. */
void tell_block(struct inquiry *inquiry, const struct touch *freed);

/* The same for one at whose use a probe stopped the victim, if its release was not logged. */
void tell_past_of_block(struct inquiry *inquiry);

/* Whether the victim crashed with a register full of this byte. */
bool crashed_holding(const struct scene *scene, uint8_t byte);

/* diagnoses/. Each says nothing and returns false, or tells the whole cause and adds its keys. */
typedef bool diagnosis(struct inquiry *inquiry);
diagnosis diagnose_abandoned_lock, diagnose_double_free, diagnose_environment_race,
    diagnose_exit_race, diagnose_lock_cycle, diagnose_lock_lost_in_fork, diagnose_lost_wakeup,
    diagnose_missing_fence, diagnose_race, diagnose_replaced_handler, diagnose_timing_assumption,
    diagnose_torn_copy, diagnose_uninitialised_memory, diagnose_unloaded_library,
    diagnose_use_after_free;
