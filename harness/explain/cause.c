/* Trying each diagnosis in turn, and giving the finding its identity. */
#include "harness/explain/inquiry.h"

/* The first that fits wins, so the more particular come first. */
static const struct {
    const char *name;
    diagnosis *fits;
} diagnoses[] = {
    {"missing-fence", diagnose_missing_fence},
    {"torn-copy", diagnose_torn_copy},
    {"lock-cycle", diagnose_lock_cycle},
    {"lock-lost-in-fork", diagnose_lock_lost_in_fork},
    {"environment-race", diagnose_environment_race},
    {"unloaded-library", diagnose_unloaded_library},
    {"exit-race", diagnose_exit_race},
    {"double-free", diagnose_double_free},
    {"use-after-free", diagnose_use_after_free},
    {"abandoned-lock", diagnose_abandoned_lock},
    {"lost-wakeup", diagnose_lost_wakeup},
    {"replaced-handler", diagnose_replaced_handler},
    {"uninitialised-memory", diagnose_uninitialised_memory},
    {"timing-assumption", diagnose_timing_assumption},
    {"race", diagnose_race},
};

static const struct hold *hold_to_show(const struct inquiry *inquiry, int index)
{
    EACH (conflict, inquiry->conflicts)
        if (conflict->hold && conflict->hold->index == index)
            return conflict->hold;
    EACH (hold, inquiry->holds)
        if (hold->index == index)
            return hold;
    return NULL;
}

/* Those that only order the starts of threads tell the least, and come last. */
static void report_pauses(struct inquiry *inquiry, bool at_starts)
{
    const struct plan *plan = &inquiry->scene->outcome->trial.plan;
    for (int i = 0; i < arrlen(plan->pauses); i++) {
        const struct hold *hold = hold_to_show(inquiry, i);
        if (hold && plan->pauses[i].limit_us &&
            pause_is_at_start(inquiry->scene->program, &plan->pauses[i]) == at_starts)
            arrput(inquiry->finding->pauses, pause_report(inquiry->scene, plan, i, hold));
    }
}

static void tell_circumstances(struct inquiry *inquiry)
{
    const struct circumstances *known = inquiry->circumstances;
    const struct finding *finding = inquiry->finding;
    bool doubtful = known->pauses_unproven && arrlen(inquiry->holds);
    if (known->needs_no_pause)
        tell(inquiry, "it fails without any pause%s",
             known->needs_poison ? ", once new and freed blocks are filled with junk" : "");
    else if (doubtful && !finding->cause)
        tell(inquiry,
             "not isolated: the pauses below were in force, but may have had no part in it");
    else if (doubtful)
        tell(inquiry, "this was seen, but the pauses were not shown to bring it back");
    else if (!finding->cause && !finding->diagnosis)
        tell(inquiry, "not isolated: it was seen with no thread paused, and no pause was shown to "
                      "bring it back");
}

uint64_t *explain_cause(struct program *program, const struct outcome *outcome,
                        const struct circumstances *circumstances, struct finding *finding)
{
    struct scene scene = scene_open(program, outcome);
    struct inquiry inquiry = {.scene = &scene, .circumstances = circumstances, .finding = finding};
    /* First, since it adds sites, and holds point at those. */
    struct trace trace = trace_read(program, &outcome->log);
    inquiry.holds = holds_find(&scene);
    inquiry.touches = touches_choose(&scene, &trace, inquiry.holds);
    trace_release(&trace);
    inquiry.conflicts = conflicts_find(&inquiry);
    for (size_t i = 0; i < COUNT_OF(diagnoses) && !finding->diagnosis; i++)
        if (diagnoses[i].fits(&inquiry))
            finding->diagnosis = string_copy(diagnoses[i].name);
    if (outcome->kind != FAILURE_LEAK)
        tell_circumstances(&inquiry);
    finish_story(&inquiry);
    report_pauses(&inquiry, false);
    report_pauses(&inquiry, true);
    /* Pauses that nothing ties to this test may have been meant for another case of its suite. */
    if (circumstances->pauses_unproven && outcome->failures->test)
        arrfree(inquiry.keys);
    finding->id = explain_id(
        inquiry.keys && !circumstances->pauses_unproven
            ? inquiry.keys[0]
            : explain_key_of_symptom(outcome->failures, finding, circumstances->test_of_suite));
    arrfree(inquiry.holds);
    arrfree(inquiry.touches);
    arrfree(inquiry.conflicts);
    scene_close(&scene);
    return inquiry.keys;
}
