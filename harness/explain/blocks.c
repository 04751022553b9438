/* The lives of heap blocks. */
#include "harness/explain/inquiry.h"

enum { LAST_TOUCHES = 32 };

static const struct touch *freed_before(const struct inquiry *inquiry, const struct event *event,
                                        uint64_t address)
{
    const struct touch *last = block_history(inquiry, event, address, false);
    return last && last->effect == TOUCH_FREE ? last : NULL;
}

static struct late_use check_touch(const struct inquiry *inquiry, const struct touch *touch)
{
    const struct hold *hold = touch ? touch_hold(inquiry, touch) : NULL;
    if (!touch || touch->space != SPACE_MEMORY || touch->effect == TOUCH_ALLOCATE ||
        (hold && !hold->resumed))
        return (struct late_use){0};
    const struct touch *freed =
        freed_before(inquiry, hold ? hold->end : touch->event, touch->address);
    if (!freed)
        return (struct late_use){0};
    /* The block may be a new one: a trace misses some allocations, and other logs have none. */
    bool doubtful = hold ? freed->event < hold->pause
                         : freed->event->thread == touch->event->thread &&
                               !inquiry->scene->outcome->trial.plan.poison;
    return (struct late_use){touch->event, doubtful ? NULL : freed};
}

/* The quarantine finds a stray write long after it happened. */
static struct late_use find_stray_write(const struct inquiry *inquiry, const struct event *message)
{
    struct late_use late = {NULL, freed_before(inquiry, message, message->message.address)};
    EACH (touch, inquiry->touches)
        if (late.freed && touch > late.freed && !late.use && touch_changes(touch) &&
            touches_overlap(touch, late.freed))
            late.use = touch->event;
    return late;
}

/* Without a trace, the block may still be in a register. */
static struct late_use find_in_registers(const struct inquiry *inquiry)
{
    const struct scene *scene = inquiry->scene;
    const struct event *registers = crash_detail(scene, EVENT_REGISTERS);
    struct late_use late = {scene->victim, NULL};
    if (scene->victim->kind == EVENT_CRASH && scene->victim->crash.is_fault)
        late.freed = freed_before(inquiry, scene->victim, scene->victim->crash.address);
    if (!crashed_holding(scene, FREED_BYTE))
        return late;
    size_t count;
    const uint64_t *values = log_words(scene->log, registers, &count);
    for (size_t i = 0; i < count && i < LAST_TOUCHES && !late.freed; i++)
        late.freed = freed_before(inquiry, scene->victim, values[i]);
    return late;
}

/* The access itself was logged just before, if the trial was traced. */
static struct late_use find_caught(const struct inquiry *inquiry, const struct event *caught)
{
    const struct scene *scene = inquiry->scene;
    const struct event *use = previous_of(scene, caught);
    bool is_logged = use && use->kind == EVENT_ACCESS && use->access.site == caught->late_use.site;
    /* Where frees were left out, one that was logged may be of an earlier block at that address. */
    bool is_whole = !(scene->log->facts & (FACT_LOG_FULL | FACT_FREES_SAMPLED));
    return (struct late_use){is_logged ? use : scene->victim,
                             is_whole ? freed_before(inquiry, caught, caught->late_use.address)
                                      : NULL};
}

struct late_use late_use_find(const struct inquiry *inquiry)
{
    const struct event *victim = inquiry->scene->victim;
    const struct event *message = crash_detail(inquiry->scene, EVENT_MESSAGE);
    if (message && message->message.address)
        return find_stray_write(inquiry, message);
    const struct event *caught = crash_detail(inquiry->scene, EVENT_LATE_USE);
    if (caught)
        return find_caught(inquiry, caught);
    struct late_use late = {0};
    EACH (conflict, inquiry->conflicts)
        if (!late.freed)
            late = check_touch(inquiry, conflict->after.own);
    int left = LAST_TOUCHES;
    for (long i = arrlen(inquiry->touches); victim && !late.freed && left && i--;) {
        if (inquiry->touches[i].event->thread == victim->thread) {
            late = check_touch(inquiry, &inquiry->touches[i]);
            left--;
        }
    }
    return late.freed || !victim ? late : find_in_registers(inquiry);
}

static void tell_deed(struct inquiry *inquiry, const struct event *event, uint32_t doer,
                      const char *deed)
{
    struct scene *scene = inquiry->scene;
    if (doer >= arrlenu(scene->log->threads))
        return;
    const struct frame *stack = stack_of(scene, event);
    const char *thread = scene->log->threads[doer].name.text;
    tell(inquiry, "the block was %s by thread %s in %s", deed, thread, say_place(scene, stack));
    struct titled_stack shown = {string_format("%s by thread %s", deed, thread), stack_copy(stack)};
    arrput(inquiry->finding->other_stacks, shown);
}

static void tell_birth(struct inquiry *inquiry, const struct touch *freed)
{
    /* It is logged by the thread that frees the block, just before the free. */
    const struct event *birth = previous_of(inquiry->scene, freed->event);
    if (birth && birth->kind == EVENT_BIRTH)
        tell_deed(inquiry, birth, birth->birth.thread, "allocated");
}

void tell_past_of_block(struct inquiry *inquiry)
{
    struct scene *scene = inquiry->scene;
    EACH (event, scene->log->events) {
        if (event->kind != EVENT_PAST || event->thread != scene->victim->thread)
            continue;
        tell_deed(inquiry, event, event->past.thread, event->past.freed ? "freed" : "allocated");
        if (event->past.freed && !inquiry->keys)
            add_code_key(inquiry, "writer", frames_culprit(stack_of(scene, event)));
    }
}

void tell_block(struct inquiry *inquiry, const struct touch *freed)
{
    struct scene *scene = inquiry->scene;
    const char *place = say_doer(scene, freed->event);
    long sentences = arrlen(inquiry->finding->cause);
    tell_birth(inquiry, freed);
    if (!is_noted(inquiry, freed->event))
        tell(inquiry, "thread %s freed %s in %s", name_of(scene, freed->event),
             arrlen(inquiry->finding->cause) > sentences ? "it" : "a block", place);
    note(inquiry, freed->event, STEP_ACTION, say(scene, "frees the block in %s", place));
    show_stack(inquiry, "freed", freed->event);
    if (!inquiry->keys)
        add_code_key(inquiry, "writer", doer_of(scene, freed->event));
}

bool crashed_holding(const struct scene *scene, uint8_t byte)
{
    const struct event *registers = crash_detail(scene, EVENT_REGISTERS);
    size_t count = 0;
    const uint64_t *values = registers ? log_words(scene->log, registers, &count) : NULL;
    /* The low bytes may have had an offset added. */
    for (size_t i = 0; i < count; i++)
        if (values[i] >> 16 == byte * UINT64_C(0x010101010101))
            return scene->outcome->trial.plan.poison;
    return false;
}
