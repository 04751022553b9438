#include "harness/compare/contest.h"

#include "harness/common/clock.h"
#include "harness/common/memory.h"

struct session *contest_turn(struct contest *contest, enum side side, bool searching)
{
    double now = clock_seconds();
    for (enum side each = OLD; each < SIDES; each++) {
        if (contest->idle_since[each] > 0)
            contest->sessions[each].seconds_aside += now - contest->idle_since[each];
        contest->idle_since[each] = searching && each == side ? 0 : now;
    }
    struct session *session = &contest->sessions[side];
    session->engine->current = session;
    return session;
}

void contest_set_activity(struct contest *contest, const char *activity)
{
    for (enum side side = OLD; side < SIDES; side++)
        session_set_activity(contest_turn(contest, side, false), activity);
}

bool contest_can_go_on(const struct contest *contest)
{
    return contest->results[OLD].verdict != VERDICT_ERROR &&
           contest->results[NEW].verdict != VERDICT_ERROR &&
           !engine_interruption(contest->sessions[OLD].engine);
}

void contest_take_failure(struct contest *contest, struct outcome *outcome)
{
    if (outcome->kind) {
        struct session *session = contest_turn(contest, NEW, true);
        if (session_count(session, outcome) && !session_take_failure(session, outcome) &&
            !contest->doubt)
            contest->doubt = string_copy("the new build failed, but a control run blames jostle");
        contest_turn(contest, NEW, false);
    }
    outcome_release(outcome);
}
