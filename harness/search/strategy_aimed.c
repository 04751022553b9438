/*
 * Brings two threads to the brink of a conflict, and lets them through in a chosen order. Then one
 * stays held while the other runs on into whatever the first left half done.
 */
#include "harness/search/knowledge.h"

enum { NEAR_BYTES = 64, MANY_THREADS = 16 };

enum ending_of_meeting {
    SECOND_RUNS_ON, /* the first is held just after its access */
    FIRST_RUNS_ON,  /* the second is held just after its own */
    FIRST_FINISHES, /* the second is held before its access for as long as the first can run */
};

static const struct variation {
    int first; /* side */
    enum ending_of_meeting ending;
} variations[] = {
    {0, SECOND_RUNS_ON}, {1, SECOND_RUNS_ON}, {1, FIRST_RUNS_ON},
    {0, FIRST_RUNS_ON},  {1, FIRST_FINISHES}, {0, FIRST_FINISHES},
};

static double share(const struct search *search)
{
    return arrlen(search->conflicts) ? 1 : 0;
}

/*
 * The first and the last meeting come first, each in both orders, and then in the rarer ways. Most
 * conflicts are tried only once or twice, so half of them begin with the last.
 */
static struct meeting choose_meeting(struct search *search, const struct conflict *conflict)
{
    long round = conflict->tries / (conflict->one_way ? 1 : 2),
         number = conflict - search->conflicts;
    if (round < 4)
        return conflict->meetings[(round + number) % 2 ? MEETING_LAST : MEETING_FIRST];
    struct meeting meeting = conflict->meetings[random_below(&search->random, MEETINGS)];
    /* Early and late visits meet too, though a survey that runs threads in turn never shows it. */
    const struct meeting *other = &conflict->meetings[random_below(&search->random, MEETINGS)];
    for (int i = 0; i < 2; i++)
        if (other->sides[i].begin.site == meeting.sides[0].begin.site &&
            other->sides[i].begin.site != meeting.sides[1].begin.site)
            meeting.sides[0] = other->sides[i];
    return meeting;
}

/* If two threads write here, the other site is likely a check that goes stale: hold that first. */
static bool has_two_writers(const struct search *search, int site)
{
    EACH (index, search->sites[site].conflicts) {
        const struct side *sides = search->conflicts[*index].meetings[MEETING_FIRST].sides;
        if (sides[0].begin.site == sides[1].begin.site)
            return true;
    }
    return false;
}

static struct variation choose_variation(struct search *search, const struct conflict *conflict)
{
    const struct side *last = conflict->meetings[MEETING_LAST].sides;
    bool repeats = last[0].begin.visit > 1 || last[1].begin.visit > 1;
    int step = repeats ? conflict->tries / 4 * 2 + conflict->tries % 2 : conflict->tries;
    if (conflict->one_way)
        return variations[0];
    if (step < (int)COUNT_OF(variations))
        return variations[step];
    return variations[random_below(&search->random, COUNT_OF(variations))];
}

static bool is_at(struct search *search, const struct pause *pause, enum site_kind kind)
{
    return pause->site == site_of_life(search, kind);
}

/* Its opening pauses at the starts of threads go in front; returns how many those are. */
static int add_context(struct search *search, struct plan *plan, const struct plan *context)
{
    int own = (int)arrlen(plan->pauses), count = (int)arrlen(context->pauses), starts = 0;
    count -= count && is_at(search, &context->pauses[count - 1], SITE_EXIT);
    while (starts < count && is_at(search, &context->pauses[starts], SITE_THREAD_START))
        starts++;
    for (int i = 0; i < count; i++)
        plan_insert(plan, i < starts ? i : i + own, context->pauses[i]);
    for (int i = 0; i < count; i++) {
        int until = context->pauses[i].until;
        plan->pauses[i < starts ? i : i + own].until = until >= count   ? UNTIL_QUIET
                                                       : until < starts ? until
                                                                        : until + own;
    }
    return starts;
}

/*
 * The meeting was seen with the threads in turn, and side by side they may take other paths to it.
 * A failure with nothing left to chance also comes back when it is replayed.
 */
static int order_starts(struct search *search, struct plan *plan, struct pause like,
                        const struct thread_name *seen_first)
{
    bool costly = arrlen(search->threads) > MANY_THREADS || search->limits_matter;
    if (runner_is_long(search->runner) || !random_chance(&search->random, costly ? 0.2 : 0.6))
        return 0;
    bool plainly = !seen_first->text[1] && seen_first->text[0] <= '1';
    return pauses_start_in_turn(search, plan, like,
                                plainly || random_chance(&search->random, 0.2) ? NULL : seen_first);
}

void aim(struct search *search, struct trial *trial, struct pause like)
{
    trial->choice = conflicts_draw(search);
    struct conflict *conflict = &search->conflicts[trial->choice];
    struct meeting meeting = choose_meeting(search, conflict);
    struct variation variation = choose_variation(search, conflict);
    if (!conflict->one_way && has_two_writers(search, meeting.sides[0].begin.site))
        variation.first = !variation.first;
    conflict->tries++;
    search->groups[conflict->group].tries++;
    const struct side *first = &meeting.sides[variation.first];
    const struct side *second = &meeting.sides[!variation.first];
    struct plan *plan = &trial->plan;
    if (!site_weight(search, first->begin.site) || !site_weight(search, second->begin.site))
        return;

    /* Any of many alike threads could play the second part, or spoil it by going first. */
    bool crowd = search->sites[second->begin.site].visitor_count > 4 * search->surveys_done &&
                 random_chance(&search->random, 0.5);
    enum who who = crowd ? WHO_ALL_BUT : WHO_THREAD;
    const struct thread_name *others = crowd ? &first->thread : &second->thread;

    pause_add(plan, like, first->begin, WHO_THREAD, &first->thread)->until = 1;
    pause_add(plan, like, second->begin, who, others);
    if (variation.ending != FIRST_FINISHES && first->end.site != NO_SITE) {
        plan->pauses[1].until = 2;
        pause_add(plan, like, first->end, WHO_THREAD, &first->thread);
        if (variation.ending == FIRST_RUNS_ON && second->end.site != NO_SITE) {
            plan->pauses[2].until = 3;
            pause_add(plan, like, second->end, who, others);
        }
    }
    trial->first_aimed = conflict->context.pauses && random_chance(&search->random, 0.8)
                             ? add_context(search, plan, &conflict->context)
                             : order_starts(search, plan, like, &meeting.sides[0].thread);
    if (!is_at(search, &arrlast(plan->pauses), SITE_EXIT))
        pauses_finish(search, trial, like);
    else
        trial->plan.poison = true;
}

static void propose(struct search *search, struct trial *trial)
{
    aim(search, trial, pause_like(search));
    trace_if_cheap(search, trial);
}

/* The two may never be there at once, or may then be at different objects. */
static bool met(const struct log *log, int brink)
{
    const struct event *first = NULL;
    EACH (event, log->events) {
        if (first && event->kind == EVENT_RESUME && event->thread == first->thread && event->flag)
            return false;
        if (event->kind != EVENT_PAUSE || event->site < brink || event->site > brink + 1)
            continue;
        if (first && event->site != first->site)
            return !first->address || !event->address ||
                   llabs((long long)(first->address - event->address)) < NEAR_BYTES;
        first = event;
    }
    return false;
}

static void learn(struct search *search, const struct outcome *outcome)
{
    struct conflict *conflict = &search->conflicts[outcome->trial.choice];
    if (!met(&outcome->log, outcome->trial.first_aimed)) {
        conflict->misses++;
        search->groups[conflict->group].misses++;
    }
}

const struct strategy aimed_strategy = {share, propose, learn};
