/* Turning failed trials into findings: recognising known ones, and looking into new ones. */
#include "harness/engine/session.h"

#include "harness/common/clock.h"
#include "harness/common/files.h"
#include "harness/common/memory.h"
#include "harness/recipe/recipe.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

enum {
    REPLAYS = 20,
    CONTROLS = 500,
    TRACED_TRIES = 6,
    INVESTIGATIONS_PER_SIGNATURE = 8,
    MOST_FINDINGS = 100,
    MOST_SYMPTOMS = 16,
    MOST_RECOGNISED = 100000,
    NAME_BYTES = 80,
};
static const double LEAST_TIME_ASIDE = 30, SHARE_FOR_SECOND_LOOKS = 0.3;

/* Tells apart the ways in which one symptom was brought about, where the plan is that specific. */
static uint64_t provocation_of(const struct session *session, const struct outcome *outcome,
                               uint64_t signature)
{
    const struct plan *plan = &outcome->trial.plan;
    const struct program *program = &session->runner.program;
    uint64_t sites = 0;
    for (int i = 0; i < arrlen(plan->pauses) && !plan_is_shuffle(plan); i++) {
        int site = plan->pauses[i].site;
        if (site != NO_SITE && program->sites[site].module != NO_MODULE &&
            log_fired(&outcome->log, i))
            sites |= UINT64_C(1) << hash_mix((uint64_t)site, 0) % 64;
    }
    return sites ? hash_mix(signature, sites) : signature;
}

static void recognise(struct session *session, uint64_t key, int finding)
{
    if (hmgeti(session->recognised, key) < 0 && hmlen(session->recognised) < MOST_RECOGNISED)
        hmputs(session->recognised, ((struct recognised){key, finding, 0}));
}

/* A run of the plan that logs all it can, as long as it still fails that way. */
static bool observe(struct session *session, const struct plan *plan, const struct outcome *seen,
                    struct outcome *observed)
{
    session_set_activity(session, "explaining");
    double deadline = clock_seconds() + fmax(2, 8 * session->runner.usual_seconds);
    bool may_trace = session->cell->perturb != PERTURB_NONE;
    for (int attempt = 0; attempt < 8 * TRACED_TRIES && clock_seconds() < deadline; attempt++) {
        struct trial trial = {.plan = plan_copy(plan),
                              .fresh = true,
                              .orders = ORDER_DETAIL,
                              .timeout = session_short_timeout(session, seen)};
        bool traced = may_trace && attempt < TRACED_TRIES;
        if (traced)
            search_trace(session->search, &trial);
        /* Logging slows the threads that a pause waits for. */
        EACH (pause, trial.plan.pauses)
            pause->limit_us = (uint32_t)fmin(pause->limit_us * 4.0, UINT32_MAX);
        struct outcome outcome;
        if (!runner_run(&session->runner, trial, &outcome))
            break;
        search_learn(session->search, &outcome);
        /* Logging alone can bring the failure about, and then no pause points to its cause. */
        bool held = !plan_length(plan) || outcome.log.facts & FACT_PAUSED;
        bool kept = outcome.kind == seen->kind && (held || !observed->kind);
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

static void measure(struct session *session, const struct plan *plan, const struct outcome *seen,
                    struct finding *finding)
{
    double usual = session->runner.usual_seconds;
    session_set_activity(session, "replaying");
    finding->replay = session_repeat(
        session, &(struct repetition){.plan = plan,
                                      .fresh = true,
                                      .trials = REPLAYS,
                                      .deadline = clock_seconds() + fmin(fmax(4, 30 * usual), 60)});
    struct plan bare = {.variables = plan->variables};
    if (plan_length(plan) || plan->poison)
        finding->control = session_repeat(
            session,
            &(struct repetition){.plan = &bare,
                                 .fresh = true,
                                 .trials = CONTROLS,
                                 .timeout = session_short_timeout(session, seen),
                                 .deadline = clock_seconds() + fmin(fmax(0.25, 4 * usual), 10)});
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

static bool save(struct session *session, const struct plan *plan, struct finding *finding,
                 struct error *error)
{
    const char *out = session->engine->options.out;
    AUTO_FREE char *name = file_name_of(session);
    AUTO_FREE char *recipes = path_join(out, "recipes"), *logs = path_join(out, "logs");
    AUTO_FREE char *recipe_path = string_format("%s/%s.json", recipes, name);
    AUTO_FREE char *log_path = string_format("%s/%s.log", logs, name);
    struct recipe recipe = recipe_make(session->cell, plan, &session->runner.program, finding);
    bool saved = folder_create(recipes, error) && recipe_write(&recipe, recipe_path, error);
    recipe_release(&recipe);
    if (!saved)
        return false;
    finding->recipe = string_format("recipes/%s.json", name);
    if (!finding->output || !*finding->output)
        return true;
    if (!folder_create(logs, error) ||
        !file_replace(log_path, finding->output, strlen(finding->output), error))
        return false;
    finding->log = string_format("logs/%s.log", name);
    return true;
}

static int finding_with_cause(const struct session *session, const uint64_t *keys, const char *id)
{
    for (int i = 0; i < arrlen(session->known); i++) {
        EACH (known, session->known[i].cause_keys)
            EACH (key, keys)
                if (*key == *known)
                    return i;
        if (id && string_equal(id, session->result->findings[i].id))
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
        seen.summary ? string_format("%s: %s", failure_kind_names[seen.kind], seen.summary) : NULL;
    bool known = !symptom || string_equal(seen.summary, finding->summary);
    EACH (other, finding->symptoms)
        known |= string_equal(*other, symptom);
    if (!known)
        arrput(finding->symptoms, string_copy(symptom));
    finding_release(&seen);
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
    arrfree(session->known[index].cause_keys);
    plan_release(&session->known[index].plan);
    session->known[index] = known;
    return index;
}

static bool has_time_aside(const struct session *session, double share)
{
    return !session->result->findings ||
           session->seconds_aside < share * fmax(LEAST_TIME_ASIDE, session->cell->time);
}

/* Returns the finding that the failure belongs to, which may be new. `alike` has its signature. */
static int investigate(struct session *session, const struct outcome *outcome, int alike)
{
    struct program *program = &session->runner.program;
    bool at_leisure = has_time_aside(session, 1) && !runner_interrupted(&session->runner);
    bool shrinks = at_leisure && !session->engine->options.no_shrink && !session->replayed;
    bool explains =
        shrinks || (at_leisure && (session->replayed || session->cell->expect.diagnosis));
    struct shrunk shrunk =
        shrinks ? session_shrink(session, outcome)
                : (struct shrunk){plan_copy(&outcome->trial.plan), {.pauses_unproven = !explains}};
    if (!shrinks)
        shrunk.plan.variables = outcome->reply.variables;
    struct outcome observed = {0};
    if (explains && !observe(session, &shrunk.plan, outcome, &observed))
        session_repeat(session,
                       &(struct repetition){.plan = &shrunk.plan,
                                            .trials = REPLAYS,
                                            .failures = 1,
                                            .example = &observed,
                                            .timeout = session_short_timeout(session, outcome),
                                            .deadline = clock_seconds() + 1});
    const struct outcome *shown = observed.kind == outcome->kind ? &observed : outcome;
    struct finding finding = {0};
    explain_symptom(program, shown, &finding);
    uint64_t *keys = explain_cause(program, shown, &shrunk.circumstances, &finding);
    uint64_t shown_signature = explain_signature(program, shown);
    outcome_release(&observed);

    int index = finding_with_cause(session, keys, finding.id);
    if (index < 0 && alike >= 0 && (!keys || !session->known[alike].cause_keys))
        index = alike;
    bool explains_at_last =
        index >= 0 && finding.diagnosis && !session->result->findings[index].diagnosis;
    if (index >= 0 && !explains_at_last) {
        EACH (key, keys)
            arrput(session->known[index].cause_keys, *key);
        arrfree(keys);
        finding_release(&finding);
        plan_release(&shrunk.plan);
    } else {
        struct error error;
        if (shrinks)
            measure(session, &shrunk.plan, outcome, &finding);
        if (!save(session, &shrunk.plan, &finding, &error))
            session_fail(session, NULL, "%s", error.text);
        index = store(session, index, finding, (struct known_failure){keys, shrunk.plan});
    }
    recognise(session, shown_signature, index);
    if (shown_signature != explain_signature(program, outcome) ||
        index < arrlen(session->known) - 1 || session->result->findings[index].count)
        add_symptom(session, &session->result->findings[index], outcome);
    return index;
}

static void take_back(struct session *session)
{
    struct cell_result *result = session->result;
    result->trials--;
    if (--result->failed == 0) {
        result->first_failure_seconds = -1;
        result->first_failure_trial = 0;
    }
}

static int known_finding(struct session *session, uint64_t signature, uint64_t provocation)
{
    const struct recognised *exact = hmgetp_null(session->recognised, provocation);
    struct recognised *alike = hmgetp_null(session->recognised, signature);
    if (exact)
        return exact->finding;
    /* The same symptom from other pauses may be another bug, but looking takes time. */
    if (alike && (session->engine->options.no_shrink || session->replayed ||
                  !has_time_aside(session, SHARE_FOR_SECOND_LOOKS) ||
                  alike->investigations++ >= INVESTIGATIONS_PER_SIGNATURE))
        return alike->finding;
    if (arrlen(session->known) < MOST_FINDINGS)
        return -1;
    runner_note(&session->runner, "more than 100 distinct failures: the rest are counted under "
                                  "the last");
    return MOST_FINDINGS - 1;
}

bool session_take_failure(struct session *session, struct outcome *outcome)
{
    uint64_t signature = explain_signature(&session->runner.program, outcome);
    uint64_t provocation = provocation_of(session, outcome, signature);
    int index = known_finding(session, signature, provocation);
    if (index < 0) {
        const struct recognised *alike = hmgetp_null(session->recognised, signature);
        int alike_finding = alike ? alike->finding : -1;
        const char *activity = session->activity;
        double began = clock_seconds();
        session_settle(session);
        bool real = alike_finding >= 0 || !session_is_to_blame(session, outcome);
        bool replaced = explain_signature(&session->runner.program, outcome) != signature;
        if (real && !replaced)
            index = investigate(session, outcome, alike_finding);
        session->seconds_aside += clock_seconds() - began;
        session_set_activity(session, activity);
        if (replaced)
            return session_take_failure(session, outcome);
    }
    if (index < 0) {
        take_back(session);
        return false;
    }
    recognise(session, signature, index);
    recognise(session, provocation, index);
    session->result->findings[index].count++;
    return true;
}
