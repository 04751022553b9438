#include "harness/compare/comparer.h"

#include "harness/common/memory.h"

struct session *comparer_turn(struct comparer *comparer, enum version version)
{
    struct session *session = &comparer->sessions[version];
    session->engine->current = session;
    return session;
}

void comparer_set_activity(struct comparer *comparer, const char *activity)
{
    for (enum version version = OLD; version < VERSIONS; version++)
        session_set_activity(comparer_turn(comparer, version), activity);
}

bool comparer_can_go_on(const struct comparer *comparer)
{
    return comparer->results[OLD].verdict != VERDICT_ERROR &&
           comparer->results[NEW].verdict != VERDICT_ERROR &&
           !engine_interruption(comparer->sessions[OLD].engine);
}

void comparer_take_failure(struct comparer *comparer, struct outcome *outcome)
{
    if (!outcome->kind) {
        outcome_release(outcome);
        return;
    }
    struct session *session = comparer_turn(comparer, NEW);
    long excused = session->excused;
    if (!outcome->failures)
        explain_identify(&session->runner.program, outcome);
    session_count(session, outcome);
    session_take_pending(session);
    if (session->excused > excused && !comparer->doubt)
        comparer->doubt = string_copy("the new build failed, but a control run blames jostle");
}

const struct finding *comparer_finding(const struct comparer *comparer, enum version version)
{
    const struct session *session = &comparer->sessions[version];
    for (long i = 0; i < arrlen(session->known); i++)
        if (!comparer->recipe || session_finding_is_asked(session, i))
            return &comparer->results[version].findings[i];
    return NULL;
}
