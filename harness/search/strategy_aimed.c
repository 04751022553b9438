/*
 * Brings two threads to the brink of a conflict, and lets them through in a chosen order. Then one
 * stays held while the other runs on into whatever the first left half done.
 */
#include "harness/search/knowledge.h"

enum { NEAR_BYTES = 64, MANY_THREADS = 16, MOST_OWN_PAUSES = 7 };

/*
 * The first tries of the best conflicts, and of each group, find most bugs, so they come before
 * much else. Counting the groups halved the time to memcached's hang, among 600 conflicts.
 */
enum { EARLY_TRIALS = 8 };
static const double EARLY_SHARE = 3;

/* A conflict that has a middle is aimed there after its first try, and then after both orders. */
enum { TRIES_PER_HALFWAY_TRY = 2 };

enum ending_of_meeting {
    SECOND_RUNS_ON, /* the first is held just after its access */
    FIRST_RUNS_ON,  /* the second is held just after its own */
    FIRST_FINISHES, /* the second is held before its access for as long as the first can run */
};

static const struct variation {
    int first; /* side */
    enum ending_of_meeting ending;
} variations[VARIATIONS] = {
    {0, SECOND_RUNS_ON}, {1, SECOND_RUNS_ON}, {1, FIRST_RUNS_ON},
    {0, FIRST_RUNS_ON},  {1, FIRST_FINISHES}, {0, FIRST_FINISHES},
};

static double share(const struct search *search)
{
    long count = arrlen(search->conflicts);
    bool is_early = (search->aimed_trials < EARLY_TRIALS && search->aimed_trials < 2 * count) ||
                    search->groups_aimed_at < arrlen(search->groups);
    return !count ? 0 : is_early ? EARLY_SHARE : 1;
}

/* Early and late visits meet too, though a survey that runs threads in turn never shows it. */
static struct meeting choose_meeting(struct search *search, const struct conflict *conflict)
{
    struct meeting meeting = *conflict_next_meeting(search, conflict);
    const struct meeting *other = &conflict->meetings[random_below(&search->random, MEETINGS)];
    for (int i = 0; i < 2 && conflict->tries >= 2 * PLAIN_ROUNDS; i++)
        if (other->phase == meeting.phase &&
            other->sides[i].begin.site == meeting.sides[0].begin.site &&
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
    int next = conflict_next_try(conflict), step = repeats ? next / 4 * 2 + next % 2 : next;
    if (conflict->one_way)
        return variations[0];
    if (step < (int)COUNT_OF(variations))
        return variations[step];
    return variations[random_below(&search->random, COUNT_OF(variations))];
}

static int opening_starts(struct search *search, const struct plan *plan)
{
    int count = 0;
    while (count < arrlen(plan->pauses) && pause_is_at_start(search->program, &plan->pauses[count]))
        count++;
    return count;
}

/*
 * The meeting was seen with the threads in turn, and side by side they may take other paths to it.
 * A failure with nothing left to chance also comes back when it is replayed.
 */
static void order_starts(struct search *search, struct plan *plan, struct pause like,
                         const struct thread_name *seen_first)
{
    bool costly = arrlen(search->threads) / search->phases > MANY_THREADS || search->limits_matter;
    if (search->pace.is_long || !random_chance(&search->random, costly ? 0.2 : 0.6))
        return;
    bool plainly = !seen_first->text[1] && seen_first->text[0] <= '1';
    pauses_start_in_turn(search, plan, like,
                         plainly || random_chance(&search->random, 0.2) ? NULL : seen_first);
}

static void add_meeting(struct search *search, struct plan *plan, struct pause like,
                        const struct meeting *meeting, struct variation variation)
{
    const struct side *first = &meeting->sides[variation.first];
    const struct side *second = &meeting->sides[!variation.first];
    /* Any of many alike threads could play the second part, or spoil it by going first. */
    bool crowd = search->sites[second->begin.site].visitor_count > 4 * search->surveys_done &&
                 random_chance(&search->random, 0.5);
    enum who who = crowd ? WHO_ALL_BUT : WHO_THREAD;
    const struct thread_name *others = crowd ? &first->thread : &second->thread;

    int brink = (int)arrlen(plan->pauses);
    pause_add(plan, like, first->begin, WHO_THREAD, &first->thread)->until = brink + 1;
    pause_add(plan, like, second->begin, who, others);
    if (variation.ending == FIRST_FINISHES || first->end.site == NO_SITE)
        return;
    plan->pauses[brink + 1].until = brink + 2;
    pause_add(plan, like, first->end, WHO_THREAD, &first->thread);
    if (variation.ending == FIRST_RUNS_ON && second->end.site != NO_SITE) {
        plan->pauses[brink + 2].until = brink + 3;
        pause_add(plan, like, second->end, who, others);
    }
}

/* The second thread then stops at its next touch of what the first is held at, and no later. */
static void wait_for_same_object(const struct search *search, struct plan *plan, int brink)
{
    for (int i = brink; i <= brink + 1; i++) {
        const struct site *site = &search->program->sites[plan->pauses[i].site];
        if (site->kind != SITE_INSTRUCTION || (site->instruction.flags & INSTRUCTION_NAMED))
            return;
    }
    struct pause *second = &plan->pauses[brink + 1];
    second->same_object = true;
    second->visit = 1;
    if (arrlen(plan->pauses) > brink + 3)
        plan_remove(plan, brink + 3);
}

/* False if there is nothing more to aim at. */
static bool add_aim(struct search *search, struct trial *trial, struct pause like)
{
    long index = conflicts_draw(search, trial);
    if (index < 0)
        return false;
    struct conflict *conflict = &search->conflicts[index];
    struct meeting meeting = choose_meeting(search, conflict);
    struct variation variation = choose_variation(search, conflict);
    if (!conflict->one_way && has_two_writers(search, meeting.sides[0].begin.site))
        variation.first = !variation.first;
    /* What was learnt in between may have swapped the sides. */
    if (!conflict->one_way && conflict->tries == 1 &&
        meeting.sides[variation.first].begin.site == conflict->leader &&
        meeting.sides[!variation.first].begin.site != conflict->leader)
        variation.first = !variation.first;
    conflict->tries++;
    for (int i = 0; i < 2; i++)
        search->sites[conflict->sites[i]].aimed_tries++;
    search->groups_aimed_at += !search->groups[conflict->group].tries++;
    if (!site_weight(search, meeting.sides[0].begin.site) ||
        !site_weight(search, meeting.sides[1].begin.site))
        return false;

    /* The order of starts holds for all phases, so the first aim chooses it. */
    struct plan *plan = &trial->plan;
    const struct plan *context = &conflict->context;
    int needed = random_chance(&search->random, 0.8) ? (int)arrlen(context->pauses) : 0;
    int starts = opening_starts(search, context), first = (int)arrlen(plan->pauses);
    if (!first && needed)
        plan_append(plan, context, 0, starts);
    else if (!first)
        order_starts(search, plan, like, &meeting.sides[0].thread);
    int brink = (int)arrlen(plan->pauses);
    bool is_halfway = conflict->tries > conflict->halfway_tries * TRIES_PER_HALFWAY_TRY + 1 &&
                      halfway_add_meeting(search, plan, like, &meeting, conflict->halfway_tries);
    conflict->halfway_tries += is_halfway;
    conflict->tries -= is_halfway;
    if (!is_halfway) {
        add_meeting(search, plan, like, &meeting, variation);
        conflict->leader = meeting.sides[variation.first].begin.site;
    }
    /* In a pool, other threads than last time may get the work. */
    const struct conflict_group *group = &search->groups[conflict->group];
    if (random_chance(&search->random, 0.6 * group->misses / group->tries))
        plan_forget_names(plan, brink);
    /* Where counts vary from run to run, the object may still tell which visit is meant. */
    if (!is_halfway && random_chance(&search->random, 0.5 * conflict->misses / conflict->tries))
        wait_for_same_object(search, plan, brink);
    plan_append(plan, context, starts, needed);
    proposal_of(search, trial)->aims[trial->aim_count++] =
        (struct aim){(int)index, meeting.phase, first, brink, (int)arrlen(plan->pauses)};
    return true;
}

/* One conflict in each phase, so that a suite of many cases takes no more trials than one case. */
void aim(struct search *search, struct trial *trial, struct pause like)
{
    while (trial->aim_count < MOST_AIMS && trial->aim_count < search->phases &&
           arrlen(trial->plan.pauses) + LONGEST_CONTEXT + MOST_OWN_PAUSES < PLAN_MAX_PAUSES &&
           add_aim(search, trial, like))
        continue;
    if (trial->aim_count &&
        arrlast(trial->plan.pauses).site == program_site_of_life(search->program, SITE_EXIT))
        trial->plan.poison = true;
    else
        pauses_finish(search, trial, like);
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
        if (first && event->kind == EVENT_RESUME && event->thread == first->thread &&
            event->resume.out_of_time)
            return false;
        if (event->kind != EVENT_PAUSE || event->pause.index < brink ||
            event->pause.index > brink + 1)
            continue;
        if (first && event->pause.index != first->pause.index)
            return !first->pause.address || !event->pause.address ||
                   llabs((long long)(first->pause.address - event->pause.address)) < NEAR_BYTES;
        first = event;
    }
    return false;
}

void aims_learn(struct search *search, const struct outcome *outcome)
{
    const struct aim *aims = proposal_of(search, &outcome->trial)->aims;
    /* Tracing may be all that kept a thread from coming in time. A long test is always traced. */
    bool was_too_slow = (outcome->trial.orders & ORDER_TRACE) &&
                        (outcome->log.facts & FACT_LIMIT_REACHED) && !search->pace.is_long;
    search->aimed_trials += !outcome->spoiled && outcome->trial.aim_count;
    for (int i = 0; i < outcome->trial.aim_count; i++) {
        const struct aim *aimed = &aims[i];
        struct conflict *conflict = &search->conflicts[aimed->conflict];
        if (outcome->trial.plan.pauses[aimed->brink + 1].halfway)
            continue;
        bool missed = !met(&outcome->log, aimed->brink) && !was_too_slow;
        conflict->completed += outcome_ran_its_course(outcome);
        conflict->misses += missed;
        search->groups[conflict->group].misses += missed;
    }
}

const struct strategy aimed_strategy = {share, propose, aims_learn};
