/* What becomes of a failed trial: a known finding, a new one, a warning, or nothing. */
#include "harness/engine/session.h"

#include "harness/common/memory.h"

enum { INVESTIGATIONS_PER_IDENTITY = 8, MOST_FINDINGS = 100, MOST_RECOGNISED = 100000 };
static const double SHARE_FOR_SECOND_LOOKS = 0.3;

/* Tells apart the ways in which one symptom was brought about, where the plan is that specific. */
static uint64_t provocation_of(const struct session *session, const struct outcome *outcome)
{
    const struct plan *plan = &outcome->trial.plan;
    uint64_t sites = 0, key = identity_key(outcome->failures);
    for (int i = 0; i < arrlen(plan->pauses) && !plan_is_shuffle(plan); i++) {
        int site = outcome_site_held(outcome, &session->runner.program, i);
        if (site != NO_SITE)
            sites |= UINT64_C(1) << hash_mix((uint64_t)site, 0) % 64;
    }
    return sites ? hash_mix(key, sites) : key;
}

void session_recognise(struct session *session, uint64_t key, int finding)
{
    if (hmgeti(session->recognised, key) < 0 && hmlen(session->recognised) < MOST_RECOGNISED)
        hmputs(session->recognised, ((struct recognised){key, finding, 0}));
}

bool session_finding_is_asked(const struct session *session, long index)
{
    EACH (identity, session->known[index].sought.identities)
        if (sought_match(&session->asked, identity))
            return true;
    return session->asked_id &&
           string_equal(session->asked_id, session->result->findings[index].id);
}

/* The finding that the first failure goes to without a look, or -1. */
static int known_finding(struct session *session, uint64_t key, uint64_t provocation)
{
    const struct recognised *exact = hmgetp_null(session->recognised, provocation);
    struct recognised *alike = hmgetp_null(session->recognised, key);
    if (exact)
        return exact->finding;
    /* The same symptom from other pauses may be another bug, but looking takes time. */
    if (alike && (session->engine->options.no_shrink || session->replayed ||
                  !session_has_time_aside(session, SHARE_FOR_SECOND_LOOKS) ||
                  alike->investigations++ >= INVESTIGATIONS_PER_IDENTITY))
        return alike->finding;
    if (arrlen(session->known) < MOST_FINDINGS)
        return -1;
    coverage_add_gap(&session->coverage,
                     "more than %d distinct failures: the rest are counted under the last",
                     MOST_FINDINGS);
    return MOST_FINDINGS - 1;
}

enum fate { FATE_OUR_DOING, FATE_WARNING, FATE_FINDING };

/* Decides whose fault a failure is, and says at once if it is the test's. */
static enum fate confirm(struct session *session, const struct outcome *outcome, bool seen_before)
{
    const struct engine_options *options = &session->engine->options;
    uint64_t key = identity_key(outcome->failures);
    bool warned = hmgeti(session->warned, key) >= 0;
    if (!seen_before && !warned && session_is_to_blame(session, outcome))
        return FATE_OUR_DOING;
    struct finding symptom = {0};
    explain_symptom(&session->runner.program, outcome, &symptom);
    bool wanted = expectation_fits_symptom(&session->cell->expect, &symptom) ||
                  sought_match(&session->asked, outcome->failures);
    bool is_warning = !wanted && (session_warn_of_child(session, outcome) ||
                                  (!seen_before && (session_warn_of_late_use(session, outcome) ||
                                                    session_blames_poison(session, outcome) ||
                                                    session_warn_of_tracing(session, outcome))) ||
                                  session_warn_of_timing(session, outcome) ||
                                  (!seen_before && session_blames_neighbours(session, outcome)));
    enum fate fate = is_warning ? FATE_WARNING : FATE_FINDING;
    if (fate == FATE_FINDING && !seen_before && !wanted && !session->replayed &&
        options->on_failure)
        options->on_failure(session->result, &symptom, options->context);
    finding_release(&symptom);
    return fate;
}

static enum fate take_first_failure(struct session *session, const struct outcome *outcome)
{
    uint64_t key = identity_key(outcome->failures), provocation = provocation_of(session, outcome);
    int index = known_finding(session, key, provocation);
    if (index < 0) {
        const struct recognised *recognised = hmgetp_null(session->recognised, key);
        int alike = recognised ? recognised->finding : -1;
        const char *activity = session->activity;
        /* A warning that comes often would otherwise cut short every other trial. */
        bool was_borne = hmgeti(session->warned, key) >= 0 ||
                         (alike >= 0 && session->result->findings[alike].accepted);
        session_settle(session, session->keep_going || was_borne);
        enum fate fate = confirm(session, outcome, alike >= 0);
        if (fate == FATE_FINDING) {
            session_step_aside(session);
            index = session_investigate(session, outcome, alike);
            session_step_back(session);
        }
        session_set_activity(session, activity);
        if (fate != FATE_FINDING)
            return fate;
    }
    session_recognise(session, key, index);
    session_recognise(session, provocation, index);
    sought_add(&session->known[index].sought, outcome->failures);
    session->result->findings[index].count++;
    return FATE_FINDING;
}

static void take_failure(struct session *session, struct outcome *outcome)
{
    struct cell_result *result = session->result;
    enum fate worst = FATE_OUR_DOING;
    EACH (failure, outcome->failures) {
        struct identity first = outcome->failures[0];
        outcome->failures[0] = *failure;
        *failure = first;
        enum fate fate = take_first_failure(session, outcome);
        worst = fate > worst ? fate : worst;
    }
    result->trials -= worst == FATE_OUR_DOING;
    session->excused += worst == FATE_OUR_DOING;
    if (worst != FATE_FINDING && --result->failed == 0) {
        result->first_failure_seconds = -1;
        result->first_failure_trial = 0;
    }
}

void session_take_pending(struct session *session)
{
    while (arrlen(session->pending)) {
        struct outcome outcome = session->pending[0];
        arrdel(session->pending, 0);
        take_failure(session, &outcome);
        outcome_release(&outcome);
    }
}
