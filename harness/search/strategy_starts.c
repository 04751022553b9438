/* Changes who starts first: one thread first or last, a child before its creator, or all at once.
 */
#include "harness/search/knowledge.h"

static double share(const struct search *search)
{
    return search->surveys_done ? 0.12 : 0.01;
}

static int some_creation(struct search *search)
{
    int chosen = NO_SITE;
    uint64_t count = 0;
    EACH (site, search->seen) {
        enum call call = search->program->sites[*site].call;
        if ((call == CALL_CREATE || call == CALL_FORK) && !random_below(&search->random, ++count))
            chosen = *site;
    }
    return chosen;
}

static void propose(struct search *search, struct trial *trial)
{
    struct pause like = pause_like(search);
    struct plan *plan = &trial->plan;
    struct moment start = {program_site_of_life(search->program, SITE_THREAD_START), 1, false};
    long count = arrlen(search->threads), kind = search->starts_tried++ % 4;
    struct thread_name some = {"1"}, last = some;
    if (count) {
        some = search->threads[random_below(&search->random, (uint64_t)count)];
        last = arrlast(search->threads);
    }
    int creation = kind == 0 ? some_creation(search) : NO_SITE;
    if (creation != NO_SITE) {
        const struct visitor *creator = &search->sites[creation].visitors[0];
        uint32_t visit = 1 + (uint32_t)random_below(&search->random, creator->visits);
        pause_add(plan, like, (struct moment){creation, visit, true}, WHO_THREAD, &creator->thread);
    } else if (kind == 1) {
        pause_add(plan, like, start, WHO_THREAD, &some);
    } else if (kind == 2) {
        pause_add(plan, like, start, WHO_ALL_BUT, search->starts_tried % 8 < 4 ? &last : &some);
    } else {
        pause_add(plan, like, start, WHO_ALL_BUT, &last)->until = 1;
        pause_add(plan, like, start, WHO_THREAD, &last)->limit_us = 0;
    }
    pauses_finish(search, trial, like);
}

const struct strategy starts_strategy = {share, propose, NULL};
