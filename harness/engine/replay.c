/* Running recipes: the one that the user named, or those that a scenario keeps. */
#include "harness/engine/session.h"

#include "harness/common/files.h"
#include "harness/common/memory.h"
#include "harness/common/text.h"
#include "harness/recipe/recipe.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <string.h>

enum { STORED_TRIALS = 3, DEBUG_TRIES = 200 };

void session_run_plan(struct session *session, const struct plan *plan, struct budget budget,
                      bool keep_going)
{
    memset(session->fired, 0, sizeof session->fired);
    session->replayed = plan;
    session_search(session, budget, keep_going);
    session->replayed = NULL;
}

void session_ask_about(struct session *session, const struct recipe *recipe)
{
    sought_release(&session->asked);
    free(session->asked_id);
    session->asked = (struct sought){.takes_stand_ins = true};
    session->asked_id = string_copy(recipe ? recipe->finding : NULL);
    /* A recipe that names no failure is about any. */
    for (enum failure_kind kind = FAILURE_CRASH; recipe && kind <= FAILURE_LEAK; kind++) {
        struct identity identity = recipe->identity;
        identity.kind = kind;
        if (kind == recipe->kind || !recipe->kind)
            sought_add(&session->asked, &identity);
    }
}

/* A pause with no address, such as one at exit, fires in any program, so it proves less. */
static bool applied(const struct session *session, const struct plan *plan)
{
    bool fired = false, addressed = false, addressed_fired = false;
    for (int i = 0; i < arrlen(plan->pauses); i++) {
        const struct pause *pause = &plan->pauses[i];
        if (!pause->limit_us)
            continue;
        bool has_address = pause->site == NO_SITE ||
                           session->runner.program.sites[pause->site].module != NO_MODULE;
        fired |= session->fired[i] > 0;
        addressed |= has_address;
        addressed_fired |= has_address && session->fired[i] > 0;
    }
    return !plan_length(plan) || (addressed ? addressed_fired : fired);
}

static bool is_for(const struct recipe *recipe, const struct cell *cell)
{
    const struct workload *its = &recipe->cell.workload, *ours = &cell->workload;
    return string_equal(recipe->cell.scenario, cell->scenario) ||
           (!its->hosted && string_equal(basename(its->command[0]), basename(ours->command[0])));
}

/* `is_past` if it is that of an earlier night, which the user has not chosen to keep. */
static void run_stored(struct session *session, const char *path, bool is_past)
{
    const struct cell *cell = session->cell;
    struct recipe recipe;
    struct error error;
    if (!recipe_read(path, &recipe, &error)) {
        if (is_past)
            runner_note(&session->runner, "an earlier recipe was not run: %s", error.text);
        else
            session_fail(session, NULL, "%s", error.text);
        return;
    }
    /* In a suite, all tests may be in one program, and then each recipe fits them all. */
    if (!is_past && cell->test && recipe.cell.test && !string_equal(cell->test, recipe.cell.test)) {
        recipe_release(&recipe);
        return;
    }
    struct plan plan;
    recipe_plan(&recipe, &session->runner.program, &plan, NULL);
    bool complete = true;
    EACH (pause, plan.pauses)
        complete &= pause->site != NO_SITE;
    long before = session->result->trials, trials = before + STORED_TRIALS;
    /* A folder may be shared between scenarios; another's recipe runs only if all of it fits. */
    bool own = is_past || is_for(&recipe, cell);
    long failed = session->result->failed, known = arrlen(session->result->findings);
    struct budget budget = {.seconds = cell->time,
                            .trials =
                                cell->trials && cell->trials < trials ? cell->trials : trials};
    session_ask_about(session, &recipe);
    if (own || complete)
        session_run_plan(session, &plan, budget, session->engine->options.keep_going);
    session_ask_about(session, NULL);
    for (long i = known; i < arrlen(session->result->findings); i++) {
        struct finding *finding = &session->result->findings[i];
        finding->replay = (struct tally){session->result->trials - before, finding->count};
    }
    if (session->result->failed > failed)
        runner_note(&session->runner, "failed under the %s recipe %s",
                    is_past ? "earlier" : "stored", basename(path));
    else if (own && !is_past && session->result->trials > before && !applied(session, &plan))
        runner_note(&session->runner, "stale recipe %s: its pauses %s", basename(path),
                    complete ? "never fired" : "were not found");
    plan_release(&plan);
    recipe_release(&recipe);
}

static int is_recipe_name(const struct dirent *entry)
{
    return fnmatch("*.json", entry->d_name, FNM_PERIOD) == 0;
}

static void run_folder(struct session *session, const char *folder)
{
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, is_recipe_name, alphasort);
    /* Git keeps no empty folder, so before the first catch there may be none. */
    if (count < 0)
        runner_note(&session->runner, "no recipes ran: %s: %s", folder, strerror(errno));
    for (int i = 0; i < count; i++) {
        AUTO_FREE char *path = path_join(folder, entries[i]->d_name);
        run_stored(session, path, false);
        free(entries[i]);
    }
    free(entries);
}

void session_run_stored_recipes(struct session *session)
{
    const struct cell *cell = session->cell;
    if (cell->perturb == PERTURB_NONE)
        return;
    if (cell->recipes)
        run_folder(session, cell->recipes);
    EACH (path, cell->past.recipes)
        run_stored(session, *path, true);
}

static void report_pauses(struct session *session, const struct recipe *recipe,
                          const struct plan *plan)
{
    for (int i = 0; i < arrlen(plan->pauses); i++) {
        if (!plan->pauses[i].limit_us)
            continue;
        struct reported_pause pause = explain_pause(&session->runner.program, plan, i);
        pause.found = plan->pauses[i].site != NO_SITE;
        pause.fired = session->fired[i];
        if (!pause.found) {
            frame_release(&pause.at);
            pause.at = recipe_describe_pause(recipe, i);
        }
        arrput(session->result->pauses, pause);
    }
}

/* A gdb command that goes to the failure's first frame outside the standard library. */
static char *frame_command(struct session *session, const struct outcome *outcome)
{
    struct finding seen = {0};
    explain_symptom(&session->runner.program, outcome, &seen);
    const struct frame *frame = frames_culprit(seen.stack);
    /* Only a signal makes gdb choose the thread, so otherwise it shows those that are there. */
    const char *threads = outcome->kind == FAILURE_CRASH ? "" : "thread apply all -s ";
    AUTO_FREE char *command =
        frame && frame->file && frame->line
            ? string_format("%sframe function '%s':%d", threads, frame->file, frame->line)
            : string_format("%sbacktrace", threads);
    finding_release(&seen);
    return text_clean_line(command);
}

static void attach_debugger(struct session *session, const struct outcome *outcome)
{
    AUTO_FREE char *pid = string_format("%d", outcome->reply.stuck_pid);
    AUTO_FREE char *show = frame_command(session, outcome);
    /* A parked crash goes on to raise its signal again, where it came from. */
    char *argv[] = {"gdb", "-q",       "-p",  pid,  "-ex", "handle SIGSTOP nostop noprint nopass",
                    "-ex", "continue", "-ex", show, NULL};
    if (outcome->kind != FAILURE_CRASH) {
        argv[5] = show;
        argv[6] = NULL;
    }
    struct error error;
    if (!supervisor_run_attended(session->engine->supervisor, argv, &error))
        runner_note(&session->runner, "%s", error.text);
}

static void debug_failure(struct session *session, const struct plan *plan)
{
    struct outcome outcome;
    bool attached = false;
    for (int i = 0; i < DEBUG_TRIES && !attached; i++) {
        struct trial trial = {.plan = plan_copy(plan), .fresh = true, .orders = ORDER_PARK};
        if (!session_run(session, trial, &outcome))
            return;
        attached = outcome.reply.stuck_pid;
        if (attached)
            attach_debugger(session, &outcome);
        outcome_release(&outcome);
    }
    if (!attached)
        runner_note(&session->runner,
                    "gdb was not opened: no process could be stopped as it failed");
}

/* Another failure is still a finding, but says nothing of the recipe. */
static void count_only_the_asked(struct session *session)
{
    struct cell_result *result = session->result;
    long asked = 0, failed = result->failed;
    EACH (finding, result->findings) {
        finding->replay = (struct tally){result->trials, finding->count};
        asked += session_finding_is_asked(session, finding - result->findings) ? finding->count : 0;
    }
    result->failed = asked < failed ? asked : failed;
    if (result->failed < failed && !result->reason)
        result->reason = string_format("%ld of %ld trials failed, but not in the way of the recipe",
                                       failed - result->failed, result->trials);
}

static void replay(struct session *session, const struct recipe *recipe, bool debug)
{
    struct cell_result *result = session->result;
    /* The first trial showed which modules there are. It is no replay, and counts only if failed.
     */
    result->trials = result->failed;
    struct plan plan;
    recipe_plan(recipe, &session->runner.program, &plan, NULL);
    session_run_plan(session, &plan, budget_of(session->cell), true);
    report_pauses(session, recipe, &plan);
    count_only_the_asked(session);
    if (!result->findings && !applied(session, &plan) && !runner_interrupted(&session->runner))
        session_fail(session, NULL,
                     "the recipe does not apply to this program: none of its pauses fired");
    if (debug && result->findings)
        debug_failure(session, &plan);
    plan_release(&plan);
}

void engine_replay(struct engine *engine, const struct cell *cell, const struct recipe *recipe,
                   bool debug, struct cell_result *result)
{
    struct session session;
    if (!session_open(&session, engine, cell, result))
        return;
    session.replayed = &(struct plan){0}; /* so that a failure of the first trial is not shrunk */
    session.exit_is_named = recipe->kind == FAILURE_EXIT && !plan_length(&recipe->plan);
    session_ask_about(&session, recipe);
    if (session_begin(&session))
        replay(&session, recipe, debug);
    session.coverage.is_replay = true;
    session_conclude(&session);
    session_close(&session);
}
