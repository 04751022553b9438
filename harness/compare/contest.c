#include "harness/compare/contest.h"

#include "harness/common/memory.h"

struct session *contest_turn(struct contest *contest, enum side side)
{
    struct session *session = &contest->sessions[side];
    session->engine->current = session;
    return session;
}

void contest_set_activity(struct contest *contest, const char *activity)
{
    for (enum side side = OLD; side < SIDES; side++)
        session_set_activity(contest_turn(contest, side), activity);
}

bool contest_can_go_on(const struct contest *contest)
{
    return contest->results[OLD].verdict != VERDICT_ERROR &&
           contest->results[NEW].verdict != VERDICT_ERROR &&
           !engine_interruption(contest->sessions[OLD].engine);
}

void contest_take_failure(struct contest *contest, struct outcome *outcome)
{
    if (!outcome->kind) {
        outcome_release(outcome);
        return;
    }
    struct session *session = contest_turn(contest, NEW);
    long excused = session->excused;
    if (!outcome->failures)
        explain_identify(&session->runner.program, outcome);
    session_count(session, outcome);
    session_take_pending(session);
    if (session->excused > excused && !contest->doubt)
        contest->doubt = string_copy("the new build failed, but a control run blames jostle");
}

const struct finding *contest_finding(const struct contest *contest, enum side side)
{
    const struct session *session = &contest->sessions[side];
    for (long i = 0; i < arrlen(session->known); i++)
        if (!contest->recipe || session_finding_is_asked(session, i))
            return &contest->results[side].findings[i];
    return NULL;
}
