/*
 * Stops every thread at every visit of a few related sites, and lets them go one at a time in a
 * random order. One trial tries many meetings, and chains of pauses that aiming cannot foresee.
 */
#include "harness/search/knowledge.h"

enum { MOST_SITES = 100 };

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

/* Grows outwards from one conflict, and jumps to another when that leads nowhere new. */
static int *choose_sites(struct search *search)
{
    struct random *random = &search->random;
    long wanted = (long)4 << random_below(random, 5), count = arrlen(search->conflicts);
    int *sites = NULL;
    include(search, &sites, &search->conflicts[conflicts_draw(search)]);
    for (long tries = 0; sites && tries < 8 * wanted && arrlen(sites) < wanted; tries++) {
        const int *near = search->sites[sites[random_below(random, arrlenu(sites))]].conflicts;
        long index = random_chance(random, 0.2) ? (long)random_below(random, (uint64_t)count)
                                                : near[random_below(random, arrlenu(near))];
        include(search, &sites, &search->conflicts[index]);
    }
    return sites;
}

static void propose(struct search *search, struct trial *trial)
{
    static const enum shuffle kinds[] = {SHUFFLE_BY_VISIT, SHUFFLE_LOCKSTEP,  SHUFFLE_BY_VISIT,
                                         SHUFFLE_BY_SITE,  SHUFFLE_BY_THREAD, SHUFFLE_BY_VISIT};
    struct pause like = pause_like(search);
    int *sites = choose_sites(search);
    EACH (site, sites) {
        const struct site *place = &search->program->sites[*site];
        pause_add(&trial->plan, like, (struct moment){*site, EVERY_VISIT, false}, WHO_ALL_BUT,
                  NULL);
        /* The end of a window may be in no conflict, or in none of those chosen. */
        bool has_after = place->kind == SITE_CALL ||
                         (place->kind == SITE_INSTRUCTION &&
                          !(place->instruction.flags & (INSTRUCTION_CALLS | INSTRUCTION_JUMPS)));
        if (has_after && arrlen(trial->plan.pauses) + arrlen(sites) < MOST_SITES &&
            random_chance(&search->random, 0.3))
            pause_add(&trial->plan, like, (struct moment){*site, EVERY_VISIT, true}, WHO_ALL_BUT,
                      NULL);
    }
    arrfree(sites);
    trial->plan.shuffle = kinds[random_below(&search->random, COUNT_OF(kinds))];
    trial->plan.seed = (uint32_t)random_next(&search->random);
    pauses_finish(search, trial, like);
}

const struct strategy shuffle_strategy = {share, propose, NULL};
