/*
 * Finding the race that a pause decided. A pause matters through what other threads do meanwhile to
 * an object that the held thread touched just before it, or touches just after. Many such clashes
 * are harmless, so each gets a cost, which grows with its distance from the pause and the failure.
 */
#include "harness/explain/inquiry.h"

enum {
    NEAR_PAUSE = 96,   /* how many of the held thread's touches count, on each side */
    NEAR_FAILURE = 16, /* and how many of the victim's last */
    MOST_DRAWN = 4,
    COMPARISONS = 40 << 20, /* for the whole search, which starts from the failure */

    COST_REMOTE = 2, /* neither side is among the victim's last touches */
    COST_ATOMIC = 4, /* an atomic update is more often a lock or a count that works */
    COST_LOCK = 200, /* two threads took one lock, which is worth saying only if nothing else is */
    COST_NONE = 1000,
    COST_ASIDE = 24, /* the most for a second clash, on another object, to be told too */
    COST_SECOND = 6, /* the same for a second pause */
    BONUS_BOTH_SIDES = 3,
    BONUS_FREED = 4, /* a use after a free is never harmless */
    BONUS_HELD = 2,  /* at the failure; a pause that has ended may only have lined threads up */
    SCALE = 8, /* a conflict's cost is finer than a clash's, so that its second clash breaks ties */
};

struct sweep {
    const struct inquiry *inquiry;
    const struct touch *end;
    const struct event **forks;     /* for each thread, the fork that made it, or NULL */
    const struct touch *woken;      /* the held thread's first touch after the hold in question */
    const struct touch *last_words; /* where the victim's last touches begin */
    long comparisons_left;
};

static bool is_victims(const struct sweep *sweep, const struct touch *touch)
{
    const struct event *victim = sweep->inquiry->scene->victim;
    return victim && touch->event->thread == victim->thread;
}

static bool is_last_word(const struct sweep *sweep, const struct touch *touch)
{
    return is_victims(sweep, touch) && touch >= sweep->last_words;
}

static const struct event **find_forks(const struct log *log)
{
    size_t bytes = (arrlenu(log->threads) + 1) * sizeof(const struct event *);
    const struct event **forks = allocate(bytes);
    AUTO_FREE const struct event **latest = allocate(bytes);
    EACH (event, log->events) {
        const struct log_thread *thread = &log->threads[event->thread];
        if (thread->forked && !forks[event->thread])
            forks[event->thread] = latest[thread->parent];
        if (event->kind == EVENT_CALL && event->call.kind == CALL_FORK)
            latest[event->thread] = event;
    }
    return forks;
}

static bool is_during(const struct event *event, const struct hold *hold)
{
    return event && event > hold->pause && event < hold->end;
}

/* A child that is forked during a hold keeps a copy of what the held thread had half changed. */
static bool can_clash(const struct sweep *sweep, const struct hold *hold, const struct touch *own,
                      const struct touch *other)
{
    const struct scene *scene = sweep->inquiry->scene;
    const struct event *forking = sweep->forks[other->event->thread];
    if (space_is_common(own->space) || same_process(scene, own->event, other->event))
        return other < own || other < sweep->woken;
    return is_during(forking, hold) && same_process(scene, own->event, forking) &&
           touch_changes(own) && other->effect == TOUCH_READ && own->event <= hold->pause;
}

static int cost_of(const struct sweep *sweep, const struct touch *own, const struct touch *other)
{
    if (!touch_changes(own) && !touch_changes(other))
        return own->effect == TOUCH_LOCK && other->effect == TOUCH_LOCK ? COST_LOCK : COST_NONE;
    /* Short of destroying it, what is written over a lock is a later use of the same stack. */
    const struct touch *writer = touch_changes(own) ? own : other;
    if ((own->effect == TOUCH_LOCK || other->effect == TOUCH_LOCK) &&
        writer->effect != TOUCH_FREE && !writer->callee)
        return COST_LOCK;
    bool remote = !is_last_word(sweep, own) && !is_last_word(sweep, other);
    bool freed = (own < other ? own : other)->effect == TOUCH_FREE && own->space == SPACE_MEMORY;
    return remote * COST_REMOTE + (own->atomic && other->atomic) * COST_ATOMIC +
           (!touch_changes(other) && !is_victims(sweep, other)) - freed * BONUS_FREED;
}

/* Looks through [from, to), outwards from `own`, for as long as the memory is the same object. */
static struct clash find_clash(struct sweep *sweep, const struct hold *hold,
                               const struct touch *own, const struct touch *from,
                               const struct touch *to, int distance)
{
    struct clash best = {.cost = COST_NONE};
    bool forwards = own < from || own->sighting == SEEN_PENDING;
    long count = to - from < sweep->comparisons_left ? to - from : sweep->comparisons_left;
    for (long i = 0; i < count; i++) {
        const struct touch *other = forwards ? from + i : to - 1 - i;
        sweep->comparisons_left--;
        if (!touches_overlap(own, other) || other->sighting == SEEN_PENDING ||
            !can_clash(sweep, hold, own, other))
            continue;
        if (other->effect == TOUCH_ALLOCATE)
            break;
        int cost = distance + cost_of(sweep, own, other);
        bool better =
            cost < best.cost || (cost == best.cost && best.own && is_victims(sweep, other) &&
                                 !is_victims(sweep, best.other));
        if (other->event->thread != own->event->thread && better)
            best = (struct clash){own, other, cost};
    }
    return best;
}

static bool is_own(const struct hold *hold, const struct touch *touch)
{
    return touch->event->thread == hold->pause->thread && touch->effect != TOUCH_ALLOCATE;
}

/* Each side is an stb_ds array that starts with an empty clash. */
static void find_sides(struct sweep *sweep, const struct hold *hold, struct clash **before,
                       struct clash **after)
{
    const struct touch *first = sweep->inquiry->touches;
    const struct touch *from = touch_from(sweep->inquiry, hold->pause), *to = from;
    /* Others go on for a moment while the held thread wakes up. */
    while (to < sweep->end &&
           (to->sighting == SEEN_PENDING || to->event->thread != hold->pause->thread))
        to++;
    sweep->woken = to;
    for (long i = 0; i < arrlen(sweep->inquiry->scene->log->threads); i++)
        to = is_during(sweep->forks[i], hold) ? sweep->end : to;
    arrput(*before, (struct clash){.cost = COST_NONE});
    arrput(*after, (struct clash){.cost = COST_NONE});
    int seen = 0, distance = 0;
    for (const struct touch *own = from; own > first && seen < NEAR_PAUSE;) {
        sweep->comparisons_left--;
        if (is_own(hold, --own)) {
            arrput(*before, find_clash(sweep, hold, own, from, to, distance));
            seen++;
            distance += own->effect != TOUCH_LOCK;
        }
    }
    seen = distance = 0;
    for (const struct touch *own = from; own < sweep->end; own++) {
        sweep->comparisons_left--;
        if (!is_own(hold, own) || (seen >= NEAR_PAUSE && !is_last_word(sweep, own)))
            continue;
        int nearest = is_last_word(sweep, own) && distance > NEAR_FAILURE ? NEAR_FAILURE : distance;
        arrput(*after, find_clash(sweep, hold, own, from, own->sighting == SEEN_PENDING ? to : own,
                                  nearest));
        seen++;
        distance += own->effect != TOUCH_LOCK;
    }
}

bool is_two_sided(const struct conflict *conflict)
{
    const struct touch *before = conflict->before.own, *after = conflict->after.own;
    return before && after && touches_overlap(before, after);
}

static struct conflict pair_up(const struct hold *hold, struct clash before, struct clash after)
{
    struct conflict conflict = {.hold = hold, .before = before, .after = after};
    int low = before.cost < after.cost ? before.cost : after.cost;
    int high = before.cost + after.cost - low;
    if (is_two_sided(&conflict)) {
        conflict.cost = SCALE * (low + high) / 2 - SCALE * BONUS_BOTH_SIDES;
        return conflict;
    }
    conflict.cost =
        SCALE * low + (SCALE - 1) * (high > COST_ASIDE ? COST_ASIDE : high) / COST_ASIDE;
    conflict.cost += !before.own * SCALE;
    /* A use of a freed block needs no second clash to explain it. */
    if (high > COST_ASIDE || (low == before.cost && before.own && before.own->effect == TOUCH_FREE))
        *(before.cost == low ? &conflict.after : &conflict.before) = (struct clash){0};
    return conflict;
}

static struct conflict best_conflict(struct sweep *sweep, const struct hold *hold)
{
    struct clash *befores = NULL, *afters = NULL;
    find_sides(sweep, hold, &befores, &afters);
    struct conflict best = pair_up(hold, befores[0], afters[0]);
    EACH (before, befores) {
        if (!before->own && before != befores)
            continue;
        sweep->comparisons_left -= 4 * arrlen(afters);
        EACH (after, afters) {
            struct conflict conflict = pair_up(hold, *before, *after);
            if (conflict.cost < best.cost)
                best = conflict;
        }
    }
    arrfree(befores);
    arrfree(afters);
    return best;
}

/* Near one of a shuffle's many holds, or an idle one, there is a harmless clash by chance. */
static bool stands_out(const struct sweep *sweep, const struct conflict *conflict)
{
    const struct touch *touches[] = TOUCHES_OF(conflict);
    for (size_t i = 0; i < COUNT_OF(touches); i++)
        if (touches[i] && is_last_word(sweep, touches[i]))
            return true;
    return is_two_sided(conflict) && touch_changes(conflict->after.other);
}

static int cost_of_hold(const struct scene *scene, const struct hold *hold)
{
    const struct pause *pause = &scene->outcome->trial.plan.pauses[hold->index];
    /* A pause after the exit handlers only keeps the process alive for the others. */
    if (hold->site->kind == SITE_EXIT && pause->after)
        return COST_ASIDE;
    return hold->resumed ? 0 : -BONUS_HELD;
}

static bool may_synchronise(const struct event *event)
{
    return event->kind == EVENT_POINT ||
           (event->kind == EVENT_CALL && event->call.kind != CALL_MALLOC &&
            event->call.kind != CALL_FREE);
}

/*
 * Without a pause to point the way, only a plain data race says anything: the last time that a
 * thread touched a word that another had written and had not synchronised since.
 */
static struct clash last_data_race(const struct sweep *sweep)
{
    const struct scene *scene = sweep->inquiry->scene;
    struct {
        uint64_t key;
        const struct touch *value;
    } *writes = NULL;
    AUTO_FREE long *synchronised = allocate((arrlenu(scene->log->threads) + 1) * sizeof(long));
    const struct event *events = scene->log->events, *event = events;
    struct clash found = {0};
    EACH (touch, sweep->inquiry->touches) {
        for (; event <= touch->event; event++)
            if (may_synchronise(event))
                synchronised[event->thread] = event - events;
        if (touch->atomic)
            synchronised[touch->event->thread] = touch->event - events;
        if (touch->atomic || touch->sighting == SEEN_PENDING || touch->callee ||
            touch->effect > TOUCH_UPDATE)
            continue;
        const struct touch *last = hmget(writes, touch->address);
        if (last && last->event->thread != touch->event->thread &&
            same_process(scene, last->event, touch->event) &&
            synchronised[last->event->thread] < last->event - events &&
            (!scene->victim || is_last_word(sweep, last) || is_last_word(sweep, touch)))
            found = (struct clash){last, touch, 0};
        if (touch_changes(touch))
            hmput(writes, touch->address, touch);
    }
    hmfree(writes);
    return found;
}

static int by_cost(const void *a, const void *b)
{
    const struct conflict *x = a, *y = b;
    return x->cost != y->cost ? x->cost - y->cost : (int)(x->hold - y->hold);
}

static int by_time(const void *a, const void *b)
{
    return (int)(((const struct conflict *)a)->hold - ((const struct conflict *)b)->hold);
}

static const struct touch *find_last_words(const struct inquiry *inquiry, const struct touch *end)
{
    const struct event *victim = inquiry->scene->victim;
    for (int left = NEAR_FAILURE; victim && left && end != inquiry->touches;)
        left -= (--end)->event->thread == victim->thread;
    return end;
}

static bool same_object(struct scene *scene, const struct touch *a, const struct touch *b)
{
    if (!a || !b)
        return false;
    const char *variable = touch_variable(scene, a);
    return touches_overlap(a, b) || (variable && string_equal(variable, touch_variable(scene, b)));
}

/*
 * Next to the best conflict, one more is told if it is close, and about something else. A pause
 * that interrupted nothing has probably only lined threads up.
 */
static bool is_minor(struct scene *scene, const struct conflict *conflict,
                     const struct conflict *better)
{
    if (!better)
        return false;
    const struct touch *own[] = {conflict->before.own, conflict->after.own};
    bool minor =
        arrlen(better) > 1 || !conflict->before.own || conflict->cost > SCALE * COST_SECOND;
    for (size_t i = 0; i < COUNT_OF(own) && !minor; i++)
        minor = same_object(scene, own[i], better->before.own) ||
                same_object(scene, own[i], better->after.own);
    return minor;
}

/* Among more pauses than this, some harmless clash is always near the failure. */
enum { MOST_UNPROVEN_PAUSES = 8 };

struct conflict *conflicts_find(const struct inquiry *inquiry)
{
    const struct pause *pauses = inquiry->scene->outcome->trial.plan.pauses;
    struct sweep sweep = {.inquiry = inquiry, .comparisons_left = COMPARISONS};
    sweep.end = inquiry->touches ? &arrlast(inquiry->touches) + 1 : NULL;
    sweep.last_words = find_last_words(inquiry, sweep.end);
    sweep.forks = find_forks(inquiry->scene->log);
    struct conflict *all = NULL, *chosen = NULL;
    for (long i = arrlen(inquiry->holds); i-- && sweep.comparisons_left > 0;) {
        const struct hold *hold = &inquiry->holds[i];
        struct conflict conflict = best_conflict(&sweep, hold);
        bool telling = stands_out(&sweep, &conflict);
        if (inquiry->circumstances->pauses_unproven &&
            (!telling || conflict.cost > SCALE * COST_SECOND ||
             arrlen(pauses) > MOST_UNPROVEN_PAUSES))
            continue;
        if (pauses[hold->index].visit == EVERY_VISIT && !telling)
            conflict = (struct conflict){.hold = hold, .cost = SCALE * COST_NONE};
        conflict.cost += SCALE * cost_of_hold(inquiry->scene, hold);
        arrput(all, conflict);
    }
    free(sweep.forks);
    if (all)
        qsort(all, arrlenu(all), sizeof *all, by_cost);
    /* All the pauses of a shuffle count as one. */
    bool taken[PLAN_MAX_PAUSES + 1] = {0};
    EACH (conflict, all) {
        int index = conflict->hold->index;
        bool *slot = &taken[pauses[index].visit == EVERY_VISIT ? PLAN_MAX_PAUSES : index];
        if (!*slot && arrlen(chosen) < MOST_DRAWN) {
            conflict->minor = is_minor(inquiry->scene, conflict, chosen);
            arrput(chosen, *conflict);
        }
        *slot = true;
    }
    arrfree(all);
    if (chosen)
        qsort(chosen, arrlenu(chosen), sizeof *chosen, by_time);
    enum failure_kind kind = inquiry->scene->outcome->kind;
    bool unexplained = !chosen && (kind == FAILURE_CRASH || kind == FAILURE_EXIT);
    struct clash unprovoked = unexplained ? last_data_race(&sweep) : (struct clash){0};
    if (unprovoked.own)
        arrput(chosen, (struct conflict){.before = unprovoked});
    return chosen;
}
