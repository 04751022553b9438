/*
 * Holds a thread at any site that ran, for windows that show no conflict: those inside libc, in the
 * kernel or on a stack. Sites are drawn evenly, not moments, because races sit in cold code.
 */
#include "harness/search/knowledge.h"

enum { DRAWN = 64 };

static double share(const struct search *search)
{
    return !arrlen(search->seen) ? 0 : arrlen(search->conflicts) ? 0.3 : 1;
}

static int draw_site(struct search *search)
{
    int best = NO_SITE;
    double best_score = 0;
    for (int i = 0; i < DRAWN; i++) {
        int site = search->seen[random_below(&search->random, arrlenu(search->seen))];
        double score = site_weight(search, site) / (1 + search->sites[site].blind_tries);
        if (score > best_score) {
            best_score = score;
            best = site;
        }
    }
    return best;
}

static void add_guess(struct search *search, struct plan *plan, struct pause like)
{
    struct random *random = &search->random;
    int site = draw_site(search);
    if (site == NO_SITE)
        return;
    struct site_knowledge *known = &search->sites[site];
    const struct visitor *visitor =
        &known->visitors[random_below(random, (uint64_t)known->visitor_count) % VISITORS];
    uint32_t visits[] = {1, visitor->visits, 1 + (uint32_t)random_below(random, visitor->visits)};
    struct moment moment = {site, visits[known->blind_tries++ % COUNT_OF(visits)],
                            search->program->sites[site].kind == SITE_CALL &&
                                random_chance(random, 0.6)};
    /* The others must not be done already when the window opens. */
    if (!arrlen(plan->pauses) && random_chance(random, 0.6))
        pause_add(
            plan, like,
            (struct moment){program_site_of_life(search->program, SITE_THREAD_START), 1, false},
            WHO_ALL_BUT, &visitor->thread)
            ->until = 1;
    pause_add(plan, like, moment, WHO_THREAD, &visitor->thread);
}

void guess(struct search *search, struct trial *trial, struct pause like)
{
    for (int phase = 0; phase < search->phases && phase < MOST_AIMS; phase++)
        add_guess(search, &trial->plan, like);
    for (int more = 0; more < 2 && random_chance(&search->random, 0.3); more++)
        add_guess(search, &trial->plan, like);
    pauses_finish(search, trial, like);
}

static void propose(struct search *search, struct trial *trial)
{
    guess(search, trial, pause_like(search));
}

const struct strategy blind_strategy = {share, propose, NULL};
