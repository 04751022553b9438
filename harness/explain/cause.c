#include "harness/explain/scene.h"

uint64_t *explain_cause(struct program *program, const struct outcome *outcome,
                        const struct circumstances *circumstances, struct finding *finding)
{
    struct scene scene = scene_open(program, outcome);
    struct hold *holds = holds_find(&scene);
    bool told[PLAN_MAX_PAUSES] = {0};
    finding->id = string_format("%08x", (uint32_t)scene_signature(&scene));
    EACH (hold, holds) {
        if (told[hold->index])
            continue;
        told[hold->index] = true;
        arrput(finding->pauses, pause_report(&scene, &outcome->trial.plan, hold->index, hold));
        arrput(finding->cause, string_format("thread %s was paused %s",
                                             name_of(&scene, hold->pause), say_hold(&scene, hold)));
    }
    if (circumstances->needs_no_pause)
        arrput(finding->cause, string_copy("it fails without any pause"));
    arrfree(holds);
    scene_close(&scene);
    return NULL;
}
