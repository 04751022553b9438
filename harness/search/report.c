/* What the search has to say to the record of coverage. */
#include "harness/search/knowledge.h"

static void report_conflicts(struct search *search, struct coverage_record *coverage)
{
    /* Where pauses run into sleeps or limits, the long ones that outlast those are a search too. */
    bool all_settled = !(search->limits_matter || search->sleepers_matter) ||
                       search->long_trials > arrlen(search->conflicts);
    coverage->conflicts = (struct conflict_counts){.found = arrlen(search->conflicts)};
    EACH (conflict, search->conflicts) {
        coverage->conflicts.tried += conflict->completed > 0;
        all_settled &= conflict->completed >= (conflict->one_way ? 1 : VARIATIONS);
    }
    coverage->conflicts_settled = all_settled && search->surveys_done && !search->learning &&
                                  search->completed >= 2 * search->newest_conflict_at;
}

void search_report(struct search *search, struct coverage_record *coverage)
{
    const struct cell *cell = search->runner->cell;
    report_conflicts(search, coverage);
    for (long i = 0; cell->focus && !search->focus_matched && i < arrlen(search->seen); i++)
        site_weight(search, search->seen[i]); /* which holds it against the focus */
    if (cell->focus && search->surveys_done && !search->focus_matched)
        coverage_add_gap(coverage, "the focus matches none of the code that ran");
    if (search->table_was_full)
        coverage_add_gap(coverage, "some conflicts were not aimed at: their table was full");
    if (search->tripped && cell->perturb == PERTURB_AUTO) {
        coverage->unwatched = true;
        coverage_add_gap(
            coverage, "%s: the program blocks or sends SIGTRAP, which breakpoints need",
            search->instructions ? "some places were not paused at" : "paused only at calls");
    }
}
