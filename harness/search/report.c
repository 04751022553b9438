/* What the search has to say to the record of coverage. */
#include "harness/search/knowledge.h"

static long count_tried(const struct search *search, int times)
{
    long count = 0;
    EACH (conflict, search->conflicts)
        count += conflict->completed >= (conflict->one_way ? 1 : times);
    return count;
}

enum prospect search_prospect(const struct search *search)
{
    long found = arrlen(search->conflicts);
    if (!search->pace.can_perturb)
        return PROSPECT_NONE;
    if (!search->surveys_done || search->learning || count_tried(search, 1) < found)
        return PROSPECT_UNTRIED;
    /* Where pauses run into sleeps or limits, the long ones that outlast those are a search too. */
    bool outlasted =
        !(search->limits_matter || search->sleepers_matter) || search->long_trials > found;
    if (count_tried(search, VARIATIONS) < found)
        return PROSPECT_TRIED;
    bool settled = outlasted && search->completed >= 2 * search->newest_conflict_at;
    return settled ? PROSPECT_SETTLED : PROSPECT_VARIED;
}

static void report_unreachable(struct search *search, struct coverage_record *coverage)
{
    for (int i = 0; search->instructions && i < arrlen(search->covered); i++) {
        const struct module *module = search->program->modules[i];
        if (!search->covered[i].opened || module->ours || module_is_system(module->path) ||
            !image_has_unreachable_code(program_image(search->program, i)))
            continue;
        coverage->unwatched = true;
        coverage_add_gap(coverage,
                         "parts of %s were paused only at calls: its functions cannot be found",
                         module->name);
    }
}

void search_report(struct search *search, struct coverage_record *coverage)
{
    const struct cell *cell = search->cell;
    coverage->conflicts =
        (struct conflict_counts){arrlen(search->conflicts), count_tried(search, 1)};
    coverage->conflicts_settled = search_prospect(search) == PROSPECT_SETTLED;
    report_unreachable(search, coverage);
    for (long i = 0; cell->focus && !search->focus_matched && i < arrlen(search->seen); i++)
        site_weight(search, search->seen[i]); /* which holds it against the focus */
    if (cell->focus && search->surveys_done && !search->focus_matched)
        coverage_add_gap(coverage, "the focus matches none of the code that ran");
    if (search->traces_only_calls)
        coverage_add_gap(coverage,
                         "some accesses were not seen: the test cannot bear being traced");
    if (search->table_was_full)
        coverage_add_gap(coverage, "some conflicts were not aimed at: their table was full");
    if (search->tripped && cell->perturb == PERTURB_AUTO) {
        coverage->unwatched = true;
        coverage_add_gap(coverage, "%s: the program blocks or sends SIGTRAP, which probes need",
                         search->instructions ? "some places were not paused at"
                                              : "paused only at calls");
    }
}
