/* Telling a cause: its sentences, and the steps of its picture. */
#include "harness/explain/inquiry.h"
#include "harness/program/elf_file.h"

#include <stdarg.h>
#include <string.h>

enum {
    LOOK_BACK = 256, /* of a thread's own events, for the user's code behind a library's */
    MOST_PLACES = 6,
    LONGEST_QUOTE = 72,
};

struct note {
    const struct event *event;
    struct step step;
};

void tell(struct inquiry *inquiry, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *sentence = string_format_list(format, arguments);
    va_end(arguments);
    if (inquiry->finding->cause)
        string_append(&arrlast(inquiry->finding->cause), ";");
    arrput(inquiry->finding->cause, sentence);
}

bool is_noted(const struct inquiry *inquiry, const struct event *event)
{
    EACH (each, inquiry->notes)
        if (each->event == event)
            return true;
    return false;
}

void note(struct inquiry *inquiry, const struct event *event, enum step_kind kind, const char *text)
{
    if (is_noted(inquiry, event))
        return;
    long at = 0;
    while (at < arrlen(inquiry->notes) && inquiry->notes[at].event < event)
        at++;
    struct note added = {event,
                         {kind, string_copy(name_of(inquiry->scene, event)), string_copy(text)}};
    arrins(inquiry->notes, at, added);
}

/* Most events have no stack, so inside a library the thread's earlier events must tell. */
static const struct event *last_in_user_code(struct scene *scene, const struct event *event)
{
    const struct event *earlier = event->blob ? NULL : event;
    for (int left = LOOK_BACK; earlier && left; left--, earlier = previous_of(scene, earlier)) {
        bool placed = earlier->kind == EVENT_ACCESS || earlier->kind == EVENT_CALL ||
                      earlier->kind == EVENT_PAUSE || earlier == event;
        if (placed && stack_has_user(stack_of(scene, earlier)))
            return earlier;
    }
    return event;
}

/*
 * The traced instruction that made a wrapped call, where that tells more: the call may have no
 * stack, and a function that ends in a tail call is missing from one.
 */
static const struct event *origin_of(struct scene *scene, const struct event *event)
{
    const struct event *origin = event;
    for (const struct event *earlier = event;
         event->kind == EVENT_CALL && (earlier = previous_of(scene, earlier));) {
        const struct site *site = site_of(scene, earlier);
        if (earlier->kind == EVENT_BIRTH || earlier->kind == EVENT_PAUSE ||
            earlier->kind == EVENT_RESUME)
            continue;
        if (!site || !(site->instruction.flags & INSTRUCTION_NAMED) ||
            earlier->access.address != event->call.object)
            break;
        bool jumps = site->instruction.flags & INSTRUCTION_JUMPS;
        if ((jumps || !origin->blob) && (earlier->blob || stack_has_user(stack_of(scene, earlier))))
            origin = earlier;
        if (!jumps || stack_has_user(stack_at_site(scene, earlier->access.site)))
            break;
    }
    return origin;
}

void show_stack(struct inquiry *inquiry, const char *deed, const struct event *event)
{
    const struct frame *stack = stack_of(inquiry->scene, event);
    if (!stack_has_user(stack))
        stack = stack_of(inquiry->scene, origin_of(inquiry->scene, event));
    struct frame *frames = stack_copy(stack);
    if (frames)
        arrput(
            inquiry->finding->other_stacks,
            ((struct titled_stack){
                string_format("%s by thread %s", deed, name_of(inquiry->scene, event)), frames}));
}

const struct frame *doer_of(struct scene *scene, const struct event *event)
{
    return frames_culprit(stack_of(scene, last_in_user_code(scene, origin_of(scene, event))));
}

const char *say_doer(struct scene *scene, const struct event *event)
{
    event = origin_of(scene, event);
    const struct event *user = last_in_user_code(scene, event);
    const struct frame *stack = stack_of(scene, event);
    const char *place = say_place(scene, stack_of(scene, user));
    if (user == event || !arrlen(stack) || !arrlast(stack).function)
        return place;
    const struct frame *from = frames_culprit(stack_of(scene, user));
    return say(scene, "%s, coming from %s", arrlast(stack).function,
               from->line || !from->function ? place : from->function);
}

const struct event *last_call(const struct scene *scene, enum call call, const struct event *like,
                              const struct event *until, bool by_another)
{
    for (const struct event *event = until; event != scene->log->events;) {
        event--;
        if (event->kind == EVENT_CALL && event->call.kind == call &&
            same_process(scene, event, like) && !(by_another && event->thread == like->thread))
            return event;
    }
    return NULL;
}

static const char *say_touched(struct inquiry *inquiry, const struct touch *touch)
{
    struct scene *scene = inquiry->scene;
    if (touch->space == SPACE_DESCRIPTORS)
        return say(scene, "descriptor %d", (int)touch->address);
    if (touch->space == SPACE_HIDDEN)
        return say(scene, "the static state of %s", touch->callee);
    if (touch->space == SPACE_FILES)
        return say_file(scene, touch->address);
    if (touch->space == SPACE_FILE_LOCKS)
        return say(scene, "the locks on %s", say_file(scene, touch->address));
    const char *variable = say_object(scene, touch->event, touch->address, touch->size);
    if (!variable && touch->sighting == SEEN_PENDING)
        variable = say_operand(scene, site_numbered(scene, touch->begin.site));
    if (variable)
        return variable;
    if (touch->effect == TOUCH_LOCK)
        return touch->atomic ? "a lock or reference count" : "a lock";
    const struct touch *birth = block_history(inquiry, touch->event, touch->address, true);
    const struct frame *allocator = birth ? doer_of(scene, birth->event) : NULL;
    if (allocator && allocator->function && !allocator->system)
        return say(scene, "a block from %s", allocator->function);
    return touch->effect == TOUCH_FREE ? "a block" : "shared memory";
}

enum tense { PAST, PRESENT, ONGOING };

static const char *say_verb(const struct touch *touch, enum tense tense)
{
    static const char *const verbs[][3] = {
        [TOUCH_READ] = {"read", "reads", "reading"},
        [TOUCH_WRITE] = {"wrote", "writes", "writing"},
        [TOUCH_UPDATE] = {"updated", "updates", "updating"},
        [TOUCH_FREE] = {"freed", "frees", "freeing"},
        [TOUCH_LOCK] = {"used", "uses", "using"},
        [TOUCH_USE] = {"used", "uses", "using"},
    };
    static const char *const closing[] = {"closed", "closes", "closing"};
    if (touch->space == SPACE_DESCRIPTORS)
        return touch->effect == TOUCH_FREE ? closing[tense] : verbs[TOUCH_LOCK][tense];
    return verbs[touch->effect][tense];
}

static size_t quoted_length(const char *source)
{
    size_t length = strlen(source);
    while (length && strchr("; {", source[length - 1]))
        length--;
    return length;
}

/* "read it in lookup (cache.c:27)". Memory without a name is best known by the line's text. */
static const char *say_touch(struct inquiry *inquiry, const struct touch *touch, enum tense tense,
                             const char *object, const char *known_place)
{
    struct scene *scene = inquiry->scene;
    const char *name = say_touched(inquiry, touch), *place = say_doer(scene, touch->event);
    const char *deed = say(scene, "%s %s", say_verb(touch, tense), object ? object : name);
    if (touch->sighting == SEEN_DONE)
        note(inquiry, touch->event, STEP_ACTION,
             say(scene, "%s %s in %s", say_verb(touch, PRESENT), name, place));
    const struct frame *frame = doer_of(scene, touch->event);
    /* Without lines, another offset in the same function would tell nobody anything. */
    const char *news = frame && !frame->line && frame->function ? frame->function : place;
    if (!known_place || (frame && !frame->system && !strstr(known_place, news)))
        deed = say(scene, "%s in %s", deed, place);
    if (!object && *name != '`' && (touch->space == SPACE_MEMORY || touch->space == SPACE_SHARED) &&
        frame && !frame->system && frame->source && quoted_length(frame->source) <= LONGEST_QUOTE)
        deed = say(scene, "%s, at `%.*s`", deed, (int)quoted_length(frame->source), frame->source);
    return deed;
}

static void note_hold(struct inquiry *inquiry, const struct hold *hold)
{
    struct scene *scene = inquiry->scene;
    note(inquiry, hold->pause, STEP_PAUSE, say(scene, "paused %s", say_hold(scene, hold)));
    if (hold->resumed)
        note(inquiry, hold->end, STEP_RESUME, "goes on");
}

void tell_hold(struct inquiry *inquiry, const struct hold *hold, const char *rest)
{
    note_hold(inquiry, hold);
    tell(inquiry, "thread %s was paused %s%s", name_of(inquiry->scene, hold->pause),
         say_hold(inquiry->scene, hold), rest);
}

void tell_pauses(struct inquiry *inquiry)
{
    const struct event *victim = inquiry->scene->victim;
    const struct hold *chosen = NULL;
    EACH (conflict, inquiry->conflicts) {
        const struct hold *hold = conflict->hold;
        if (hold)
            note_hold(inquiry, hold);
        if (hold && (!chosen || (victim && hold->pause->thread == victim->thread)))
            chosen = hold;
    }
    if (chosen)
        tell_hold(inquiry, chosen, "");
}

void tell_touch(struct inquiry *inquiry, const char *opening, const struct touch *other,
                const char *object)
{
    tell(inquiry, "%s thread %s %s", opening, name_of(inquiry->scene, other->event),
         say_touch(inquiry, other, PAST, object, NULL));
}

/* With no clash to show, what is left to say is how far the others got. */
static void tell_progress(struct inquiry *inquiry, const struct hold *hold)
{
    struct scene *scene = inquiry->scene;
    const struct event *victim = scene->victim;
    if (victim && victim > hold->pause && victim < hold->end &&
        victim->thread != hold->pause->thread) {
        tell(inquiry, "thread %s failed in %s before it went on", name_of(scene, victim),
             say_place(scene, stack_of(scene, victim)));
        return;
    }
    for (const struct event *event = hold->end - 1;
         event > hold->pause && event > hold->end - LOOK_BACK; event--) {
        if (event->kind == EVENT_POINT && event->point.kind == SITE_THREAD_END) {
            tell(inquiry, "meanwhile thread %s ran to its end", name_of(scene, event));
            note(inquiry, event, STEP_ACTION, "ends");
            return;
        }
        if ((event->kind != EVENT_ACCESS && event->kind != EVENT_CALL) ||
            !stack_has_user(stack_of(scene, event)))
            continue;
        const char *place = say_doer(scene, event);
        tell(inquiry, "meanwhile thread %s got as far as %s", name_of(scene, event), place);
        note(inquiry, event, STEP_ACTION, say(scene, "reaches %s", place));
        return;
    }
}

/* A shuffle has too many holds to tell, but its places are few. */
static void tell_shuffle(struct inquiry *inquiry)
{
    const struct pause *pauses = inquiry->scene->outcome->trial.plan.pauses;
    char *places = NULL;
    int count = 0;
    EACH (pause, pauses) {
        const struct frame *stack =
            pause->visit == EVERY_VISIT && log_fired(inquiry->scene->log, (int)(pause - pauses))
                ? stack_at_site(inquiry->scene, pause->site)
                : NULL;
        const char *place = stack_has_user(stack) ? say_place(inquiry->scene, stack) : NULL;
        const char *function = place ? frames_culprit(stack)->function : NULL;
        if (place && !(places && strstr(places, function ? function : place)) &&
            count++ < MOST_PLACES)
            string_append(&places, "%s%s", places ? ", " : " in ", place);
    }
    tell(inquiry, "the threads were made to take turns%s%s", places ? places : "",
         count > MOST_PLACES ? " and elsewhere" : "");
    free(places);
}

static void tell_conflict(struct inquiry *inquiry, const struct conflict *conflict)
{
    struct scene *scene = inquiry->scene;
    const struct clash *before = &conflict->before, *after = &conflict->after;
    bool apart = before->own && after->own && !touches_overlap(before->own, after->own);
    /* Memory without a name is worth telling of only if it is the likelier half. */
    bool aside = apart && *say_touched(inquiry, before->own) != '`' && after->cost < before->cost;
    const struct clash *first = before->own && !aside ? before : after;
    if (!first->own &&
        scene->outcome->trial.plan.pauses[conflict->hold->index].visit == EVERY_VISIT) {
        tell_shuffle(inquiry);
        return;
    }
    if (!first->own) {
        tell_hold(inquiry, conflict->hold, "");
        tell_progress(inquiry, conflict->hold);
        return;
    }
    const char *place = say_hold(scene, conflict->hold);
    bool is_halfway = scene->outcome->trial.plan.pauses[conflict->hold->index].halfway;
    tell_hold(inquiry, conflict->hold,
              say(scene, ", %s %s",
                  first == before ? "after"
                  : is_halfway    ? "halfway through"
                                  : "before",
                  say_touch(inquiry, first->own, ONGOING, NULL, place)));
    bool is_member = first->other->effect == TOUCH_FREE && *say_touched(inquiry, first->own) == '`';
    bool is_copy = !space_is_common(first->own->space) &&
                   !same_process(scene, first->own->event, first->other->event);
    tell_touch(inquiry, is_copy ? "in a child that was forked meanwhile," : "meanwhile",
               first->other, is_member ? "the block that holds it" : "it");
    if (first == after || !after->own)
        return;
    const char *object = say_touched(inquiry, after->own);
    if (apart && (*object != '`' || strcmp(object, say_touched(inquiry, before->own)) != 0))
        tell_touch(inquiry, "also,", after->other, NULL);
    if (after->own->sighting == SEEN_PENDING)
        tell(inquiry, "thread %s had yet to %s it", name_of(scene, after->own->event),
             touch_changes(after->own) ? "write" : "read");
    else
        tell_touch(inquiry, "then", after->own, "it");
}

void tell_conflicts(struct inquiry *inquiry)
{
    EACH (conflict, inquiry->conflicts) {
        if (!conflict->hold) {
            tell_touch(inquiry, "a data race was seen:", conflict->before.own, NULL);
            tell_touch(inquiry, "with no synchronisation in between,", conflict->before.other,
                       "it");
        } else if (conflict->minor) {
            note_hold(inquiry, conflict->hold);
        } else {
            tell_conflict(inquiry, conflict);
        }
    }
    add_conflict_keys(inquiry);
}

void finish_story(struct inquiry *inquiry)
{
    struct scene *scene = inquiry->scene;
    struct finding *finding = inquiry->finding;
    EACH (each, inquiry->notes)
        arrput(finding->steps, each->step);
    arrfree(inquiry->notes);
    if (finding->steps) {
        struct step failure = {STEP_FAILURE,
                               string_copy(scene->victim ? name_of(scene, scene->victim) : "0"),
                               string_copy(say_failure(scene))};
        arrput(finding->steps, failure);
    }
}
