#include "harness/evidence/verdict.h"

#include "harness/common/memory.h"

static bool fails_strictly(const struct cell_result *result, const struct cell *cell)
{
    EACH (warning, result->warnings)
        if (cell->strict && warning->kind != WARNING_UNFINISHED && !warning->accepted)
            return true;
    return false;
}

bool verdict_is_decided(const struct cell_result *result, const struct cell *cell)
{
    EACH (finding, result->findings)
        if (expectation_is_met(&cell->expect, finding) ||
            (!finding->accepted && !expectation_is_open(&cell->expect, finding)))
            return true;
    return fails_strictly(result, cell);
}

/* Takes over `reason`. One that is there already stays. */
static void decide(struct cell_result *result, enum verdict verdict, char *reason)
{
    result->verdict = verdict;
    if (result->reason)
        free(reason);
    else
        result->reason = reason;
}

void verdict_give(struct cell_result *result, const struct cell *cell,
                  const struct coverage_record *coverage, bool interrupted)
{
    const struct expectation *expect = &cell->expect;
    bool unexpected = false, met = false, open = false;
    EACH (finding, result->findings) {
        bool expected = expectation_is_met(expect, finding);
        met |= expected;
        if (!expected && !finding->accepted)
            *(expectation_is_open(expect, finding) ? &open : &unexpected) = true;
    }
    char *untested = NULL;
    if (unexpected || (open && !met))
        decide(result, VERDICT_FAIL,
               string_copy(expect->fails ? "it failed, but not in the way expected" : NULL));
    else if (fails_strictly(result, cell))
        decide(result, VERDICT_FAIL, string_copy("it has a warning, and `strict` is set"));
    else if (result->verdict == VERDICT_ERROR || result->verdict == VERDICT_SKIP)
        return;
    else if (met)
        decide(result, VERDICT_REPRODUCED, NULL);
    else if (interrupted && (expect->fails || !result->trials))
        decide(result, VERDICT_SKIP, string_copy("interrupted"));
    else if ((untested = coverage_why_untested(coverage, cell)))
        decide(result, VERDICT_UNTESTED, untested);
    else
        decide(result, expect->fails ? VERDICT_MISSED : VERDICT_PASS, NULL);
}
