/* Pressing on the code around a failure, to find it again. */
#include "harness/search/knowledge.h"

static const double PREFERRED_WEIGHT = 100, SUSPECT_WEIGHT = 40;
enum { SUSPECT_FRAMES = 3 };

static bool is_suspect(struct search *search, int site)
{
    EACH (function, search->suspects)
        if (*function == site_function(search, site))
            return true;
    return false;
}

/* Appends the innermost functions of the user's in which it crashed. */
static void add_crash_functions(struct search *search, const struct log *log, uint64_t **functions)
{
    EACH (event, log->events) {
        size_t depth = 0;
        const uint64_t *stack = event->kind == EVENT_CRASH ? log_words(log, event, &depth) : NULL;
        for (size_t i = 0, wanted = SUSPECT_FRAMES; i < depth && wanted; i++) {
            struct place place = log_place(log, event, stack[i]);
            const struct module *module =
                place.module == NO_MODULE ? NULL : search->program->modules[place.module];
            if (module && !module->ours && !module_is_system(module->path)) {
                arrput(*functions, function_at(search, place));
                wanted--;
            }
        }
    }
}

void search_prefer(struct search *search, const struct plan *plan, const struct outcome *failure)
{
    EACH (site, search->sites)
        site->preferred = false;
    for (long i = 0; plan && i < arrlen(plan->pauses); i++) {
        int site = plan->pauses[i].site;
        if (site != NO_SITE && search->program->sites[site].module != NO_MODULE)
            site_knowledge(search, site)->preferred = true;
    }
    arrfree(search->suspects);
    if (!failure)
        return;
    add_crash_functions(search, &failure->log, &search->suspects);
    const struct plan *failed = &failure->trial.plan;
    for (int i = 0;
         i < arrlen(failed->pauses) && !plan_is_shuffle(failed) && failure->trial.aim_count <= 1;
         i++)
        if (outcome_site_held(failure, search->program, i) != NO_SITE)
            arrput(search->suspects, site_function(search, failed->pauses[i].site));
}

bool search_is_near(struct search *search, const struct outcome *outcome)
{
    bool near = false;
    for (int i = 0; i < arrlen(outcome->trial.plan.pauses); i++) {
        int site = outcome_site_held(outcome, search->program, i);
        near |= site != NO_SITE && is_suspect(search, site);
    }
    uint64_t *functions = NULL;
    add_crash_functions(search, &outcome->log, &functions);
    EACH (function, functions)
        near |= search->suspects && *function == search->suspects[0];
    arrfree(functions);
    return near;
}

double preference_for(struct search *search, int site)
{
    if (!search->pressing)
        return 1;
    return search->sites[site].preferred ? PREFERRED_WEIGHT
           : is_suspect(search, site)    ? SUSPECT_WEIGHT
                                         : 1;
}
