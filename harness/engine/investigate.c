/* Looking into a new failure: shrinking it, explaining it, measuring its recipe and saving that. */
#include "harness/engine/session.h"

#include "harness/common/clock.h"
#include "harness/common/files.h"
#include "harness/common/memory.h"
#include "harness/recipe/recipe.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

enum { REPLAYS = 20, CONTROLS = 500, TRACED_TRIES = 6, MOST_SYMPTOMS = 16, NAME_BYTES = 80 };
static const double LEAST_TIME_ASIDE = 30;

/* A run of the plan that logs all it can, as long as it still fails that way. */
static bool observe(struct session *session, const struct question *question,
                    struct outcome *observed)
{
    const struct plan *plan = question->plan;
    session_set_activity(session, "explaining");
    double deadline = clock_seconds() + fmax(2, 8 * session->runner.usual_seconds);
    bool may_trace = session->cell->perturb != PERTURB_NONE;
    for (int attempt = 0; attempt < 8 * TRACED_TRIES && clock_seconds() < deadline; attempt++) {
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
        bool kept = outcome_shows(&outcome, question->sought) && (held || !observed->kind);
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
    question.deadline = clock_seconds() + fmin(fmax(4, 30 * usual), 60);
    finding->replay = estimate(&session->source, &question);
    question.plan = &(struct plan){.variables = plan->variables};
    question.timeout = short_timeout;
    question.trials = CONTROLS;
    question.deadline = clock_seconds() + fmin(fmax(0.25, 4 * usual), 10);
    if (plan_length(plan) || plan->poison)
        finding->control = estimate(&session->source, &question);
}

static char *file_name_of(struct session *session)
{
    const struct cell *cell = session->cell;
    char *name = string_format("%.*s%s%.*s", NAME_BYTES, cell->scenario, cell->variant ? "-" : "",
                               NAME_BYTES, cell->variant ? cell->variant : "");
    for (char *letter = name; *letter; letter++)
        if (!isalnum((unsigned char)*letter) && (letter == name || !strchr("-.", *letter)))
            *letter = '_';
    string_append(&name, "-%d", ++session->engine->findings_saved);
    return name;
}

static bool save(struct session *session, const struct plan *plan, const struct outcome *shown,
                 struct finding *finding, struct error *error)
{
    const char *out = session->engine->options.out;
    AUTO_FREE char *name = file_name_of(session);
    AUTO_FREE char *recipes = path_join(out, "recipes"), *logs = path_join(out, "logs");
    AUTO_FREE char *recipe_path = string_format("%s/%s.json", recipes, name);
    AUTO_FREE char *log_path = string_format("%s/%s.log", logs, name);
    struct recipe recipe = recipe_make(session->cell, plan, &session->runner.program, finding);
    recipe.identity = shown->failures[0];
    bool saved = folder_create(recipes, error) && recipe_write(&recipe, recipe_path, error);
    recipe_release(&recipe);
    if (!saved)
        return false;
    finding->recipe = string_format("recipes/%s.json", name);
    if (!shown->output || !*shown->output)
        return true;
    if (!folder_create(logs, error) ||
        !file_replace(log_path, shown->output, strlen(shown->output), error))
        return false;
    finding->log = string_format("logs/%s.log", name);
    return true;
}

void session_save(struct session *session, const struct plan *plan, const struct outcome *shown,
                  struct finding *finding)
{
    struct error error;
    if (!save(session, plan, shown, finding, &error))
        session_fail(session, NULL, "%s", error.text);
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
    question.deadline = clock_seconds() + 1;
    estimate(&session->source, &question);
    return example;
}

/* `alike` is a finding with the same identity, or -1. */
int session_investigate(struct session *session, const struct outcome *outcome, int alike)
{
    struct program *program = &session->runner.program;
    bool at_leisure = session_has_time_aside(session, 1) && !runner_interrupted(&session->runner);
    bool shrinks = at_leisure && !session->engine->options.no_shrink && !session->replayed;
    bool explains =
        shrinks || (at_leisure && (session->replayed || session->cell->expect.diagnosis));
    struct shrunk shrunk = shrinks ? session_shrink(session, outcome)
                                   : (struct shrunk){.plan = plan_copy(&outcome->trial.plan),
                                                     .circumstances.pauses_unproven = !explains};
    if (!shrinks)
        shrunk.plan.variables = outcome->reply.variables;
    struct known_failure known = {
        .plan = shrunk.plan,
        .sought = {.takes_stand_ins = plan_length(&shrunk.plan), .unrelated = shrunk.unrelated}};
    sought_add(&known.sought, outcome->failures);
    struct question question = {.plan = &known.plan,
                                .sought = &known.sought,
                                .timeout = session_short_timeout(session, outcome)};
    struct outcome example = explains ? find_example(session, question) : (struct outcome){0};
    const struct outcome *shown = example.kind ? &example : outcome;
    struct finding finding = {0};
    explain_symptom(program, shown, &finding);
    known.cause_keys = explain_cause(program, shown, &shrunk.circumstances, &finding);
    sought_add(&known.sought, shown->failures);

    int index = finding_with_cause(session, known.cause_keys, &finding);
    if (index < 0 && alike >= 0 && (!known.cause_keys || !session->known[alike].cause_keys))
        index = alike;
    bool explains_at_last =
        index >= 0 && finding.diagnosis && !session->result->findings[index].diagnosis;
    if (index >= 0 && !explains_at_last) {
        EACH (key, known.cause_keys)
            arrput(session->known[index].cause_keys, *key);
        known_failure_release(&known);
        finding_release(&finding);
    } else {
        if (shrinks)
            measure(session, question, &finding);
        session_save(session, &known.plan, shown, &finding);
        index = store(session, index, finding, known);
    }
    uint64_t shown_key = identity_key(shown->failures);
    outcome_release(&example);
    session_recognise(session, shown_key, index);
    if (shown_key != identity_key(outcome->failures) || index < arrlen(session->known) - 1 ||
        session->result->findings[index].count)
        add_symptom(session, &session->result->findings[index], outcome);
    return index;
}
