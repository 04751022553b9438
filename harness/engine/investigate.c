/* Looking into a new failure: shrinking it, explaining it, measuring its recipe and saving that. */
#include "harness/engine/session.h"

#include "harness/common/clock.h"
#include "harness/common/memory.h"

#include <math.h>

enum { REPLAYS = 20, CONTROLS = 500, TRACED_TRIES = 6, MOST_SYMPTOMS = 16 };
static const double LEAST_TIME_ASIDE = 30;
/* With time for fewer trials than these, shrinking gets nowhere, or a traced trial does not end. */
static const double TRIALS_TO_SHRINK = 30, TRIALS_TO_LOOK = 3;
/* Where the verdict depends on the cause, there is always so much time for it. */
static const double LEAST_TIME_FOR_VERDICT = 4;

static double deadline_in(const struct session *session, double seconds)
{
    return fmin(clock_seconds() + seconds, session->explaining_ends);
}

/* A run of the plan that logs all it can, as long as it still fails that way. */
static bool observe(struct session *session, const struct question *question,
                    struct outcome *observed)
{
    const struct plan *plan = question->plan;
    session_set_activity(session, "explaining");
    double deadline = deadline_in(session, fmax(2, 8 * session->runner.usual_seconds));
    bool may_trace = session->cell->perturb != PERTURB_NONE;
    for (int attempt = 0; attempt < 8 * TRACED_TRIES && (!attempt || clock_seconds() < deadline);
         attempt++) {
        struct trial trial = {.plan = plan_copy(plan),
                              .fresh = true,
                              .orders = ORDER_DETAIL,
                              .timeout = question->timeout};
        bool traced = may_trace && attempt < TRACED_TRIES;
        if (traced)
            search_trace(session->search, &trial);
        /* Logging slows the threads that a pause waits for. */
        EACH (pause, trial.plan.pauses)
            pause->limit_us = (uint32_t)fmin(pause->limit_us * 4.0, UINT32_MAX);
        struct outcome outcome;
        if (!session_run(session, trial, &outcome))
            break;
        /* Logging alone can bring the failure about, and then no pause points to its cause. */
        bool held = !plan_length(plan) || outcome.log.facts & FACT_PAUSED;
        enum match match = outcome_shows(&outcome, question->sought);
        if (match == MATCH_STAND_IN && session_warn_of_late_use(session, &outcome))
            match = MATCH_NONE;
        bool kept = match && (held || !observed->kind);
        outcome_release(kept ? observed : &outcome);
        if (kept)
            *observed = outcome;
        bool last_trace = !traced || attempt == TRACED_TRIES - 1;
        if (observed->kind &&
            (last_trace || (kept && held && !search_is_learning(session->search))))
            break;
    }
    return observed->kind;
}

static void measure(struct session *session, struct question question, struct finding *finding)
{
    const struct plan *plan = question.plan;
    double usual = session->runner.usual_seconds, short_timeout = question.timeout;
    session_set_activity(session, "replaying");
    question.fresh = true;
    question.timeout = 0;
    question.trials = REPLAYS;
    question.deadline = deadline_in(session, fmin(fmax(4, 30 * usual), 60));
    finding->replay = estimate(&session->source, &question);
    question.plan = &(struct plan){.variables = plan->variables};
    question.timeout = short_timeout;
    question.trials = CONTROLS;
    question.deadline = deadline_in(session, fmin(fmax(0.25, 4 * usual), 10));
    if (plan_length(plan) || plan->poison)
        finding->control = estimate(&session->source, &question);
}

/* Two failing tests are two findings, whatever their causes share. */
static int finding_with_cause(const struct session *session, const uint64_t *keys,
                              const struct finding *finding)
{
    for (int i = 0; i < arrlen(session->known); i++) {
        if (!string_equal(finding->test, session->result->findings[i].test))
            continue;
        EACH (known, session->known[i].cause_keys)
            EACH (key, keys)
                if (*key == *known)
                    return i;
        if (string_equal(finding->id, session->result->findings[i].id))
            return i;
    }
    return -1;
}

static void add_symptom(struct session *session, struct finding *finding,
                        const struct outcome *outcome)
{
    struct finding seen = {0};
    if (arrlen(finding->symptoms) < MOST_SYMPTOMS)
        explain_symptom(&session->runner.program, outcome, &seen);
    AUTO_FREE char *symptom =
        seen.summary ? string_format("%s: %s", finding_kind_names[seen.kind], seen.summary) : NULL;
    bool known = !symptom || string_equal(seen.summary, finding->summary);
    EACH (other, finding->symptoms)
        known |= string_equal(*other, symptom);
    if (!known)
        arrput(finding->symptoms, string_copy(symptom));
    finding_release(&seen);
}

void known_failure_release(struct known_failure *known)
{
    sought_release(&known->sought);
    arrfree(known->cause_keys);
    plan_release(&known->plan);
}

/* As a new finding if `index` is negative, and otherwise in place of one that explained less. */
static int store(struct session *session, int index, struct finding finding,
                 struct known_failure known)
{
    if (index < 0) {
        arrput(session->known, known);
        arrput(session->result->findings, finding);
        return (int)arrlen(session->known) - 1;
    }
    struct finding *old = &session->result->findings[index];
    finding.count = old->count;
    finding.symptoms = old->symptoms;
    old->symptoms = NULL;
    finding_release(old);
    *old = finding;
    EACH (identity, session->known[index].sought.identities)
        sought_add(&known.sought, identity);
    known_failure_release(&session->known[index]);
    session->known[index] = known;
    return index;
}

bool session_has_time_aside(const struct session *session, double share)
{
    return !session->result->findings ||
           session->seconds_aside < share * fmax(LEAST_TIME_ASIDE, session->cell->time);
}

/* A failed trial of the plan that tells more than the one that was seen, if one can be had. */
static struct outcome find_example(struct session *session, struct question question)
{
    struct outcome example = {0};
    if (observe(session, &question, &example))
        return example;
    question.trials = REPLAYS;
    question.failures = 1;
    question.example = &example;
    question.deadline = deadline_in(session, 1);
    estimate(&session->source, &question);
    return example;
}

enum depth { DEPTH_SYMPTOM, DEPTH_LOOK, DEPTH_SHRINK };

static enum depth choose_depth(struct session *session)
{
    const struct cell *cell = session->cell;
    const struct sharing *sharing = session->sharing;
    bool decides_verdict = cell->expect.diagnosis || cell->accept;
    double seconds = sharing ? sharing->time_to_explain(sharing->context) : INFINITY;
    if (decides_verdict)
        seconds = fmax(seconds, LEAST_TIME_FOR_VERDICT);
    session->explaining_ends = clock_seconds() + seconds;
    double trials = seconds / fmax(session->runner.usual_seconds, 1e-3);
    if (!session_has_time_aside(session, 1) || runner_interrupted(&session->runner))
        return DEPTH_SYMPTOM;
    if (session->engine->options.no_shrink)
        return session->replayed || decides_verdict ? DEPTH_LOOK : DEPTH_SYMPTOM;
    if (trials >= TRIALS_TO_SHRINK && !session->replayed)
        return DEPTH_SHRINK;
    return trials >= TRIALS_TO_LOOK || decides_verdict ? DEPTH_LOOK : DEPTH_SYMPTOM;
}

/* What was learnt of a failure. */
struct inquest {
    enum depth depth;
    struct finding finding;
    struct known_failure known;
    struct outcome example; /* a trial that tells more than the first, if its kind is set */
    bool proven;            /* the pauses were shown to have a part in it */
    bool is_known_bug;      /* from another cell or night, or by being accepted */
};

static struct question question_of(const struct session *session, const struct inquest *inquest,
                                   const struct outcome *outcome)
{
    return (struct question){.plan = &inquest->known.plan,
                             .sought = &inquest->known.sought,
                             .timeout = session_short_timeout(session, outcome)};
}

static struct inquest inquire(struct session *session, const struct outcome *outcome,
                              enum depth depth)
{
    struct program *program = &session->runner.program;
    struct shrunk shrunk = {0};
    if (depth == DEPTH_SHRINK) {
        shrunk = session_shrink(session, outcome);
    } else {
        shrunk.plan = plan_copy(&outcome->trial.plan);
        shrunk.plan.variables = outcome->reply.variables;
    }
    struct inquest inquest = {.depth = depth,
                              .known.plan = shrunk.plan,
                              .known.sought = {.takes_stand_ins = plan_length(&shrunk.plan),
                                               .unrelated = shrunk.unrelated}};
    sought_add(&inquest.known.sought, outcome->failures);
    if (depth > DEPTH_SYMPTOM)
        inquest.example = find_example(session, question_of(session, &inquest, outcome));
    struct circumstances *circumstances = &shrunk.circumstances;
    circumstances->test_of_suite = session->cell->test;
    if (depth != DEPTH_SHRINK) {
        /* A plan with one aim that fails twice is nearly as telling as a shrunk one. */
        bool aimed = outcome->trial.aim_count == 1 && inquest.example.kind;
        circumstances->pauses_unproven =
            depth == DEPTH_SYMPTOM ||
            !(aimed || session->replayed || session->cell->expect.diagnosis);
    }
    const struct outcome *shown = inquest.example.kind ? &inquest.example : outcome;
    explain_symptom(program, shown, &inquest.finding);
    inquest.known.cause_keys = explain_cause(program, shown, circumstances, &inquest.finding);
    sought_add(&inquest.known.sought, shown->failures);
    inquest.proven = !circumstances->pauses_unproven;
    inquest.is_known_bug =
        session_name_finding(session, outcome->failures,
                             inquest.proven ? inquest.known.cause_keys : NULL, &inquest.finding);
    return inquest;
}

static void inquest_release(struct inquest *inquest)
{
    known_failure_release(&inquest->known);
    finding_release(&inquest->finding);
    outcome_release(&inquest->example);
}

/* One bug may fail hundreds of a suite's tests, and is shrunk in only one of them. */
static struct inquest inquire_as_needed(struct session *session, const struct outcome *outcome)
{
    enum depth depth = choose_depth(session);
    if (depth == DEPTH_SHRINK && session->cell->test && session->engine->aliases &&
        outcome->trial.aim_count == 1) {
        struct inquest look = inquire(session, outcome, DEPTH_LOOK);
        if (look.is_known_bug)
            return look;
        inquest_release(&look);
    }
    return inquire(session, outcome, depth);
}

/* `alike` is a finding with the same identity, or -1. */
int session_investigate(struct session *session, const struct outcome *outcome, int alike)
{
    double began = clock_seconds();
    struct inquest inquest = inquire_as_needed(session, outcome);
    struct finding *finding = &inquest.finding;
    const uint64_t *keys = inquest.known.cause_keys;
    const struct outcome *shown = inquest.example.kind ? &inquest.example : outcome;
    uint64_t shown_key = identity_key(shown->failures);
    int index = finding_with_cause(session, keys, finding);
    if (index < 0 && alike >= 0 && (!keys || !session->known[alike].cause_keys))
        index = alike;
    bool explains_at_last =
        index >= 0 && finding->diagnosis && !session->result->findings[index].diagnosis;
    if (index >= 0 && !explains_at_last) {
        EACH (key, keys)
            arrput(session->known[index].cause_keys, *key);
    } else {
        if (inquest.depth == DEPTH_SHRINK)
            measure(session, question_of(session, &inquest, outcome), finding);
        session_save(session, &inquest.known.plan, shown, finding);
        session_record_id(session, inquest.proven ? keys : NULL, finding->id);
        index = store(session, index, *finding, inquest.known);
        inquest = (struct inquest){.example = inquest.example};
    }
    inquest_release(&inquest);
    session_recognise(session, shown_key, index);
    if (shown_key != identity_key(outcome->failures) || index < arrlen(session->known) - 1 ||
        session->result->findings[index].count)
        add_symptom(session, &session->result->findings[index], outcome);
    if (session->sharing)
        session->sharing->note_explaining(session->sharing->context, clock_seconds() - began);
    return index;
}
