/*
 * Stops every thread at every visit of a few related sites, and lets them go one at a time in a
 * random order. One trial tries many meetings, and chains of pauses that aiming cannot foresee.
 */
#include "harness/search/knowledge.h"

#include <math.h>

enum { SHORTEST_TURN_US = 100 };
enum { MOST_SITES = 80, MOST_PAUSES = 120, MOST_GROUPS = 40, GROUP_CONFLICTS = 64 };

static double share(const struct search *search)
{
    return arrlen(search->conflicts) ? 0.8 : 0;
}

static void include(struct search *search, int **sites, const struct conflict *conflict)
{
    for (int side = 0; side < 2; side++) {
        int site = conflict->meetings[MEETING_FIRST].sides[side].begin.site;
        bool skipped = !site_weight(search, site) || search->program->sites[site].kind == SITE_EXIT;
        EACH (known, *sites)
            skipped |= *known == site;
        if (!skipped)
            arrput(*sites, site);
    }
}

static void include_group(struct search *search, int **sites, struct conflict_group *group)
{
    long count = arrlen(group->conflicts),
         from = (long)random_below(&search->random, (uint64_t)count);
    group->shuffles++;
    for (long i = 0; i < count && i < GROUP_CONFLICTS && arrlen(*sites) < MOST_SITES; i++)
        include(search, sites, &search->conflicts[group->conflicts[(from + i) % count]]);
}

/* Whole groups: some drawn afresh, some because they share a site with those already chosen. */
static int *choose_sites(struct search *search)
{
    struct random *random = &search->random;
    long wanted =
        random_chance(random, 0.35) ? MOST_SITES : (long)search->phases << random_below(random, 5);
    wanted = wanted < MOST_SITES ? wanted : MOST_SITES;
    int *sites = NULL;
    for (int round = 0; round < MOST_GROUPS && arrlen(sites) < wanted; round++) {
        struct conflict_group *group;
        const int *near =
            sites ? search->sites[sites[random_below(random, arrlenu(sites))]].conflicts : NULL;
        if (near && random_chance(random, 0.4)) {
            group =
                &search->groups[search->conflicts[near[random_below(random, arrlenu(near))]].group];
        } else {
            group = conflicts_draw_group(search);
        }
        include_group(search, &sites, group);
    }
    return sites;
}

static void propose(struct search *search, struct trial *trial)
{
    static const enum shuffle kinds[] = {SHUFFLE_BY_VISIT, SHUFFLE_LOCKSTEP,  SHUFFLE_BY_VISIT,
                                         SHUFFLE_BY_SITE,  SHUFFLE_BY_THREAD, SHUFFLE_BY_VISIT};
    struct pause like = pause_like(search);
    /* With threads that spin or poll, many short turns try more than a few long ones. */
    struct pause turn = like;
    if (search->limits_matter && random_chance(&search->random, 0.6))
        turn.limit_us = (uint32_t)(SHORTEST_TURN_US * pow((double)like.limit_us / SHORTEST_TURN_US,
                                                          random_unit(&search->random)));
    int *sites = choose_sites(search);
    EACH (site, sites) {
        const struct site *place = &search->program->sites[*site];
        pause_add(&trial->plan, turn, (struct moment){*site, EVERY_VISIT, false}, WHO_ALL_BUT,
                  NULL);
        /* The end of a window may be in no conflict, or in none of those chosen. */
        bool has_after = place->kind == SITE_CALL ||
                         (place->kind == SITE_INSTRUCTION &&
                          !(place->instruction.flags & (INSTRUCTION_CALLS | INSTRUCTION_JUMPS)));
        if (has_after && arrlen(trial->plan.pauses) + arrlen(sites) < MOST_PAUSES &&
            random_chance(&search->random, 0.3))
            pause_add(&trial->plan, turn, (struct moment){*site, EVERY_VISIT, true}, WHO_ALL_BUT,
                      NULL);
    }
    arrfree(sites);
    trial->plan.shuffle = kinds[random_below(&search->random, COUNT_OF(kinds))];
    trial->plan.seed = (uint32_t)random_next(&search->random);
    pauses_finish(search, trial, like);
    trace_if_cheap(search, trial);
}

const struct strategy shuffle_strategy = {share, propose, NULL};
