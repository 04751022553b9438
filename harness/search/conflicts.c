/* The table of conflicts, and the order in which they are tried. */
#include "harness/search/knowledge.h"

#include <math.h>

/* Python has 4,000 conflicts. With 600 drawn, Cython's bug came within 1 s in 7 hunts of 14,
 * not 11. */
enum { MOST_CONFLICTS = 40000, DRAWN_FOR_AIM = 5000, DRAWN_FOR_SHUFFLE = 100 };
enum { ONE_IN_BEGINS_LATE = 8 };

/* Code that only a lost race reaches is the least tested of all. */
static const double UNUSUAL_BONUS = 1.5;

struct conflict_number {
    uint64_t key;
    int value;
};

static uint64_t pair_key(uint64_t a, uint64_t b)
{
    return a < b ? hash_mix(a, b) : hash_mix(b, a);
}

static int group_of(struct search *search, int site, int other)
{
    uint64_t key = pair_key(site_function(search, site), site_function(search, other));
    if (hmgeti(search->group_numbers, key) < 0) {
        hmput(search->group_numbers, key, (int)arrlen(search->groups));
        arrput(search->groups, (struct conflict_group){0});
    }
    return hmget(search->group_numbers, key);
}

static long *conflicts_in_module_of(struct search *search, int site)
{
    int slot = search->program->sites[site].module - NO_MODULE;
    while (arrlen(search->module_conflicts) <= slot)
        arrput(search->module_conflicts, 0);
    return &search->module_conflicts[slot];
}

struct conflict *conflict_between(struct search *search, int site, int other)
{
    uint64_t key = pair_key((uint64_t)site, (uint64_t)other);
    long known = hmgeti(search->conflict_numbers, key);
    int index = (int)arrlen(search->conflicts);
    if (known >= 0)
        return &search->conflicts[search->conflict_numbers[known].value];
    search->table_was_full |= index == MOST_CONFLICTS;
    if (index == MOST_CONFLICTS)
        return NULL;
    search->newest_conflict_at = search->completed;
    int group = group_of(search, site, other);
    hmput(search->conflict_numbers, key, index);
    arrput(search->conflicts, ((struct conflict){.sites = {site, other}, .group = group}));
    search->conflicts[index].earlier_tries = ledger_tries_of(search, &search->conflicts[index]);
    search->groups[group].earlier_tries += search->conflicts[index].earlier_tries;
    arrput(search->groups[group].conflicts, index);
    for (int side = 0; side < 2; side++) {
        struct site_knowledge *end = site_knowledge(search, side ? other : site);
        arrput(end->conflicts, index);
        ++*conflicts_in_module_of(search, side ? other : site);
    }
    return &search->conflicts[index];
}

bool conflict_is_known(struct search *search, int site, int other)
{
    return hmgeti(search->conflict_numbers, pair_key((uint64_t)site, (uint64_t)other)) >= 0;
}

void conflicts_release(struct search *search)
{
    EACH (conflict, search->conflicts)
        plan_release(&conflict->context);
    EACH (group, search->groups)
        arrfree(group->conflicts);
    arrfree(search->groups);
    arrfree(search->conflicts);
    arrfree(search->module_conflicts);
    hmfree(search->conflict_numbers);
    hmfree(search->group_numbers);
}

/*
 * A site that conflicts with many others is plumbing, such as a reference count, and well tried.
 * And a large interpreter must not drown out the small library that it has loaded.
 */
static double prospect(struct search *search, const struct conflict *conflict)
{
    double weight = 0, partners = 0, crowd = 0;
    for (int i = 0; i < 2; i++) {
        int site = conflict->meetings[MEETING_FIRST].sides[i].begin.site;
        if (!site_weight(search, site))
            return 0;
        weight =
            fmax(weight, fmax(site_weight(search, site), site_weight(search, conflict->sites[i])));
        partners += fmax(1, (double)arrlen(search->sites[site].conflicts));
        bool has_module = search->program->sites[site].module != NO_MODULE;
        crowd += has_module ? (double)*conflicts_in_module_of(search, site)
                            : (double)arrlen(search->conflicts);
    }
    const struct conflict_group *group = &search->groups[conflict->group];
    return conflict->promise * (conflict->context.pauses ? UNUSUAL_BONUS : 1) * weight /
           sqrt(partners * (crowd + 200)) /
           (1 + 4.0 * group->misses / (1 + group->tries - group->misses));
}

/*
 * A file is one object, so each write to it conflicts with every other call, and those conflicts
 * open much the same window. Two SQLite programs took over 20 trials in 6 hunts of 40 without this,
 * and in 1 with it. Memory is finer: there, Cython's bug took over 3 s in 6 hunts of 12, not in 1.
 */
static int tries_of_neighbours(const struct search *search, const struct conflict *conflict)
{
    int tries = 0;
    for (const int *site = conflict->sites; site < conflict->sites + 2; site++)
        if (call_is_on_file(search->program->sites[*site].call))
            tries += search->sites[*site].aimed_tries - conflict->tries;
    return tries;
}

/* Two threads that have met can meet again, so their other order keeps the turn of the first. */
static double worth_aiming(struct search *search, const struct conflict *conflict)
{
    const struct conflict_group *group = &search->groups[conflict->group];
    bool is_half_tried = conflict->tries == 1 && !conflict->misses && !conflict->one_way;
    int own = conflict->earlier_tries + conflict->tries - is_half_tried + 2 * conflict->misses;
    int of_group = group->earlier_tries + group->tries - is_half_tried;
    return prospect(search, conflict) / (1 + own) / (1 + of_group / 2.0) /
           (1 + tries_of_neighbours(search, conflict) / 2.0);
}

static double worth_shuffling(struct search *search, const struct conflict *conflict)
{
    return prospect(search, conflict) / (1 + search->groups[conflict->group].shuffles);
}

/*
 * The first and the last meeting come first, each in both orders, and then any. Most conflicts are
 * tried only once or twice, so some begin with the last; not many, as damage needs time to show.
 */
const struct meeting *conflict_next_meeting(const struct search *search,
                                            const struct conflict *conflict)
{
    uint64_t round = (uint64_t)conflict_next_try(conflict) / (conflict->one_way ? 1 : 2);
    uint64_t number = (uint64_t)(conflict - search->conflicts);
    bool begins_late = number % ONE_IN_BEGINS_LATE == 1;
    if (round < PLAIN_ROUNDS)
        return &conflict->meetings[(round + begins_late) % 2 ? MEETING_LAST : MEETING_FIRST];
    return &conflict->meetings[hash_mix(number, (uint64_t)conflict->tries) % MEETINGS];
}

static bool is_phase_taken(const struct aim *aims, int count, int phase)
{
    for (int i = 0; i < count; i++)
        if (aims[i].phase == phase)
            return true;
    return false;
}

static long draw(struct search *search, long sample, const struct aim *aims, int aim_count,
                 double (*worth)(struct search *, const struct conflict *))
{
    long count = arrlen(search->conflicts), best = -1;
    double best_worth = -1;
    for (long i = 0; i < count && i < sample; i++) {
        long index = count <= sample ? i : (long)random_below(&search->random, (uint64_t)count);
        const struct conflict *conflict = &search->conflicts[index];
        if (is_phase_taken(aims, aim_count, conflict_next_meeting(search, conflict)->phase))
            continue;
        double found = worth(search, conflict) * (1 + random_unit(&search->random));
        if (found > best_worth) {
            best_worth = found;
            best = index;
        }
    }
    return best;
}

long conflicts_draw(struct search *search, const struct trial *trial)
{
    return draw(search, DRAWN_FOR_AIM, proposal_of(search, trial)->aims, trial->aim_count,
                worth_aiming);
}

struct conflict_group *conflicts_draw_group(struct search *search)
{
    long index = draw(search, DRAWN_FOR_SHUFFLE, NULL, 0, worth_shuffling);
    return &search->groups[search->conflicts[index].group];
}
