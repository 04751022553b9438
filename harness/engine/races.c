/*
 * From collisions to `data-race` warnings. A trial's collisions are only noted. Judging them reads
 * debug information, and their stacks take a trial more, so that is put off: a search that soon
 * finds a failure never pays for it.
 */
#include "harness/engine/session.h"

#include "harness/common/clock.h"
#include "harness/common/memory.h"
#include "harness/explain/data_race.h"

#include <math.h>
#include <string.h>

enum {
    MOST_PAIRS = 4096, /* each keeps its plan until it is judged */
    MOST_RACES = 20,   /* more than anyone mends in one sitting */
    SHORT_PLAN_TRIES = 2,
    TRIES = 5,
    /* Logging stacks slows the thread that a pause waits for. */
    SLOWDOWN = 4,
    LEAST_LIMIT_US = 20000,
};
/* Nearly all failures of small tests come sooner. From then on the interval doubles. */
static const double FIRST_DUE = 2;
/* For the trials that get stacks: seconds, or this share of the search if that is more. */
static const double LEAST_ALLOWANCE = 2, SHARE_OF_SEARCH = 0.25;

struct race_candidate {
    uint64_t key;
    struct collision collision; /* without its events */
    struct pause pauses[2];     /* that hold the same two threads on the same visits */
    struct plan plan;           /* of the trial; empty once the pair is judged */
    long count;                 /* of the trials that had it */
    char *id, *variable;        /* of its warning, if it has one */
};

static struct race_candidate candidate_of(const struct outcome *outcome,
                                          const struct collision *collision)
{
    struct race_candidate pair = {.key = collision_key(collision),
                                  .collision = *collision,
                                  .plan = plan_copy(&outcome->trial.plan)};
    pair.plan.variables = outcome->reply.variables;
    for (int i = 0; i < 2; i++) {
        const struct event *event = collision->sides[i].pause;
        struct pause *pause = &pair.pauses[i];
        *pause = pair.plan.pauses[event->pause.index];
        pause->who = WHO_THREAD;
        pause->thread = outcome->log.threads[event->thread].name;
        pause->visit = event->pause.visit ?: 1;
        pause->until = !i;
        pause->patient = true;
        pair.collision.sides[i].pause = NULL;
    }
    return pair;
}

void session_note_collisions(struct session *session, const struct outcome *outcome)
{
    struct races *races = &session->races;
    struct collision *collisions =
        collisions_find(&outcome->log, &outcome->trial.plan, &session->runner.program);
    EACH (collision, collisions) {
        const struct intent *a = &collision->sides[0], *b = &collision->sides[1];
        uint64_t key = collision_key(collision);
        if ((!a->writes || a->locked) && (!b->writes || b->locked))
            continue;
        if (hmgeti(races->pairs, key) < 0 && hmlen(races->pairs) < MOST_PAIRS) {
            struct race_candidate pair = candidate_of(outcome, collision);
            hmputs(races->pairs, pair);
        }
        struct race_candidate *pair = hmgetp_null(races->pairs, key);
        if (pair)
            pair->count++;
    }
    arrfree(collisions);
}

/* The two pauses alone make the better recipe, but the threads may need the rest to get there. */
static struct plan plan_to_try(const struct race_candidate *pair, int try)
{
    struct plan plan = plan_without_pauses(&pair->plan);
    if (try < SHORT_PLAN_TRIES)
        memcpy(arraddnptr(plan.pauses, 2), pair->pauses, sizeof pair->pauses);
    else
        plan_append(&plan, &pair->plan, 0, (int)arrlen(pair->plan.pauses));
    EACH (pause, plan.pauses) {
        double least = try < SHORT_PLAN_TRIES ? LEAST_LIMIT_US : 0;
        pause->limit_us =
            (uint32_t)fmin(fmax((double)pause->limit_us * SLOWDOWN, least), UINT32_MAX);
    }
    return plan;
}

static bool has_time_for_trial(const struct session *session)
{
    double usual = session->runner.usual_seconds, spent = session->races.seconds;
    double allowance = fmax(LEAST_ALLOWANCE, SHARE_OF_SEARCH * session_seconds(session));
    return (!spent || spent + usual < allowance) && clock_seconds() + usual < session->deadline &&
           session->result->verdict != VERDICT_ERROR;
}

/* A trial that has the collision again, with stacks. If it fails, it counts as any other. */
static bool collide_again(struct session *session, const struct race_candidate *pair,
                          struct outcome *outcome, struct collision *seen)
{
    for (int try = 0; try < TRIES && has_time_for_trial(session); try++) {
        struct trial trial = {
            .plan = plan_to_try(pair, try), .fresh = true, .orders = ORDER_DETAIL | ORDER_MODULES};
        if (!session_run(session, trial, outcome))
            break;
        session->races.seconds += outcome->reply.seconds;
        struct collision *collisions =
            collisions_find(&outcome->log, &outcome->trial.plan, &session->runner.program);
        EACH (collision, collisions)
            if (collision_key(collision) == pair->key && !outcome->spoiled)
                *seen = *collision;
        arrfree(collisions);
        if (seen->sides->pause)
            return true;
        if (outcome->kind)
            session_count(session, outcome);
        else
            outcome_release(outcome);
    }
    return false;
}

static struct finding *warning_with(const struct session *session, const char *id)
{
    EACH (warning, id ? session->result->warnings : NULL)
        if (warning->kind == WARNING_DATA_RACE && string_equal(warning->id, id))
            return warning;
    return NULL;
}

static bool is_named_in(const struct finding *finding, const char *variable)
{
    EACH (sentence, finding->cause)
        if (strstr(*sentence, variable))
            return true;
    return false;
}

static bool causes_a_finding(const struct session *session, const struct race_candidate *pair)
{
    const struct intent *sides = pair->collision.sides;
    const struct finding *findings = session->result->findings;
    for (long i = 0; findings && i < arrlen(session->known); i++) {
        if (pair->variable && is_named_in(&findings[i], pair->variable))
            return true;
        /* Only a recipe that was replayed has been shrunk to the pauses that matter. */
        EACH (pause, findings[i].replay.failed ? session->known[i].plan.pauses : NULL)
            if (pause->site == sides[0].site || pause->site == sides[1].site)
                return true;
    }
    return false;
}

static void warn(struct session *session, struct race_candidate *pair, struct race_proof *proof)
{
    struct program *program = &session->runner.program;
    struct outcome outcome = {0};
    struct collision seen = {0};
    struct race_instance instance = {
        &pair->collision, {pair->pauses[0].thread, pair->pauses[1].thread}, NULL};
    bool came_again = collide_again(session, pair, &outcome, &seen);
    if (came_again) {
        instance = (struct race_instance){.collision = &seen, .outcome = &outcome};
        for (int i = 0; i < 2; i++)
            instance.threads[i] = outcome.log.threads[seen.sides[i].pause->thread].name;
        proof->side ^= seen.sides[0].site != pair->collision.sides[0].site;
    }
    struct finding warning = {0};
    if (data_race_describe(program, &instance, proof, session->cell->test, &warning,
                           &pair->variable))
        pair->id = string_copy(warning.id);
    if (pair->id && !warning_with(session, pair->id) && !causes_a_finding(session, pair)) {
        /* Its recipe names no failure, so the kind is set afterwards. */
        session_save(session, came_again ? &outcome.trial.plan : &pair->plan, &(struct outcome){0},
                     &warning);
        warning.kind = WARNING_DATA_RACE;
        warning.accepted = session_accepts(session, warning.id);
        arrput(session->result->warnings, warning);
    } else {
        finding_release(&warning);
    }
    if (came_again && outcome.kind)
        session_count(session, &outcome);
    else if (came_again)
        outcome_release(&outcome);
}

static long count_open_races(const struct session *session)
{
    long count = 0;
    EACH (warning, session->result->warnings)
        count += warning->kind == WARNING_DATA_RACE && !warning->accepted;
    return count;
}

/* Trials that end meanwhile add pairs and move the map, so this works on a copy. */
static void judge(struct session *session, struct race_candidate *pair)
{
    struct program *program = &session->runner.program;
    struct race_proof proof;
    if (!data_race_prove(program, &pair->collision, &proof))
        return;
    AUTO_FREE char *id = data_race_id(program, &pair->collision, &proof, session->cell->test);
    if (warning_with(session, id)) {
        pair->id = string_copy(id);
    } else if (count_open_races(session) >= MOST_RACES) {
        coverage_add_gap(&session->coverage, "more than %d data races: the rest are not listed",
                         MOST_RACES);
    } else if (!causes_a_finding(session, pair)) {
        session_settle(session, true);
        session_step_aside(session);
        session_set_activity(session, "explaining");
        warn(session, pair, &proof);
        session_step_back(session);
    }
    race_proof_release(&proof);
}

/* A search that has stopped at a failure reports that, and is not kept waiting. */
static bool is_over(const struct session *session)
{
    return session->result->findings && !session->engine->options.keep_going &&
           verdict_is_decided(session->result, session->cell);
}

void session_warn_of_races(struct session *session)
{
    struct races *races = &session->races;
    const char *activity = session->activity;
    for (; races->judged < hmlen(races->pairs) && !is_over(session); races->judged++) {
        struct race_candidate pair = races->pairs[races->judged];
        judge(session, &pair);
        plan_release(&pair.plan);
        pair.count = races->pairs[races->judged].count;
        races->pairs[races->judged] = pair;
    }
    if (session->activity != activity)
        session_set_activity(session, activity);
    session_take_pending(session);
}

void session_warn_of_races_if_due(struct session *session)
{
    struct races *races = &session->races;
    if (races->judged == hmlen(races->pairs))
        return;
    double seconds = session_seconds(session);
    if (!session->cell->strict && seconds < fmax(FIRST_DUE, races->due))
        return;
    races->due = 2 * seconds;
    session_warn_of_races(session);
}

void session_conclude_races(struct session *session)
{
    session_warn_of_races(session);
    for (long i = 0; i < hmlen(session->races.pairs); i++) {
        const struct race_candidate *pair = &session->races.pairs[i];
        struct finding *warning = warning_with(session, pair->id);
        if (warning && causes_a_finding(session, pair)) {
            finding_release(warning);
            arrdel(session->result->warnings, warning - session->result->warnings);
        } else if (warning && pair->count > warning->count) {
            warning->count = pair->count;
        }
    }
}

void races_release(struct races *races)
{
    for (long i = 0; i < hmlen(races->pairs); i++) {
        plan_release(&races->pairs[i].plan);
        free(races->pairs[i].id);
        free(races->pairs[i].variable);
    }
    hmfree(races->pairs);
}
