#include "harness/common/memory.h"
#include "harness/result/schema.h"
#include "reports/reports.h"
#include "reports/wording.h"

/* A finding is the same at any thread count or placement, but not in another variant or test. */
static char *finding_key(const struct cell_result *cell, const struct finding *finding)
{
    AUTO_FREE char *name = say_cell(&(struct cell_result){
        .scenario = cell->scenario, .variant = cell->variant, .test = cell->test});
    const char *identity = finding->id ? finding->id : finding->summary;
    return string_format("%s\n%s", name, identity ? identity : "");
}

struct member {
    char *key;
    struct cell_result *value;
};

static struct member *index_findings(const struct result *result)
{
    struct member *set = NULL;
    sh_new_arena(set);
    EACH (cell, result->cells)
        EACH (finding, cell->findings) {
            AUTO_FREE char *key = finding_key(cell, finding);
            shput(set, key, cell);
        }
    return set;
}

static bool was_searched(const struct cell_result *cell)
{
    return cell->trials && cell->verdict != VERDICT_SKIP && cell->verdict != VERDICT_ERROR &&
           cell->verdict != VERDICT_UNTESTED;
}

void reports_apply_baseline(struct result *result, const struct result *baseline)
{
    struct member *before = index_findings(baseline), *now = index_findings(result), *ran = NULL;
    sh_new_arena(ran);
    EACH (cell, result->cells) {
        EACH (finding, cell->findings) {
            AUTO_FREE char *key = finding_key(cell, finding);
            finding->novelty = shgeti(before, key) >= 0 ? NOVELTY_KNOWN : NOVELTY_NEW;
        }
        EACH (finding, cell->gone)
            finding_release(finding);
        arrfree(cell->gone);
        AUTO_FREE char *name = say_cell(cell);
        if (was_searched(cell))
            shput(ran, name, cell);
    }
    EACH (old, baseline->cells) {
        AUTO_FREE char *name = say_cell(old);
        struct cell_result *cell = shget(ran, name);
        EACH (finding, old->findings) {
            AUTO_FREE char *key = finding_key(old, finding);
            if (!cell || shgeti(now, key) >= 0)
                continue;
            /* Its recipe and log belong to the baseline's folder. */
            struct finding gone = *finding;
            gone.recipe = gone.log = NULL;
            gone.novelty = NOVELTY_UNKNOWN;
            record_copy(&finding_record, arraddnptr(cell->gone, 1), &gone);
        }
    }
    shfree(before);
    shfree(now);
    shfree(ran);
}
