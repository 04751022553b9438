/* Names for variables, and for what threads wait on. */
#include "harness/explain/scene.h"

#include <inttypes.h>

const char *say_variable(struct scene *scene, struct place place)
{
    if (place.module == NO_MODULE)
        return NULL;
    AUTO_FREE char *name =
        symbols_variable(program_symbols(scene->program, place.module), place.offset, NULL);
    return name ? say(scene, "`%s`", name)
                : say(scene, "`%s+0x%" PRIx64 "`", scene->program->modules[place.module]->name,
                      place.offset);
}

const char *say_object(struct scene *scene, const struct event *event, uint64_t address,
                       const char *otherwise)
{
    const char *variable = say_variable(scene, log_place(scene->log, event, address));
    return variable ? variable : otherwise;
}

const char *say_wait(struct scene *scene, const struct event *stall)
{
    static const struct {
        const char *verb, *noun;
    } waits[CALL_KINDS] = {
        [CALL_LOCK] = {"waits for", "mutex"},
        [CALL_READ_LOCK] = {"waits to read-lock", "lock"},
        [CALL_WRITE_LOCK] = {"waits to write-lock", "lock"},
        [CALL_WAIT] = {"waits on", "condition variable"},
        [CALL_SEMAPHORE_WAIT] = {"waits on", "semaphore"},
        [CALL_FUTEX_WAIT] = {"waits on", "futex"},
        [CALL_BARRIER] = {"waits at", "barrier"},
    };
    if (stall->call == CALL_JOIN) {
        const struct stall *known = stall_of(scene, stall);
        return known && known->blocker
                   ? say(scene, "waits for thread %s to end", name_of(scene, known->blocker->event))
                   : "waits for a thread to end";
    }
    if (stall->call >= CALL_KINDS || !waits[stall->call].verb)
        return scene->outcome->kind == FAILURE_DEADLOCK ? "is blocked" : "was still";
    const char *variable = say_object(scene, stall, stall->address, NULL);
    const char *verb = waits[stall->call].verb, *noun = waits[stall->call].noun;
    return variable ? say(scene, "%s the %s %s", verb, noun, variable)
                    : say(scene, "%s a %s", verb, noun);
}

struct place site_operand(const struct site *site)
{
    const struct instruction *code = &site->instruction;
    if (site->kind != SITE_INSTRUCTION || code->flags & INSTRUCTION_NAMED ||
        code->base != REGISTER_NEXT_PC)
        return (struct place){NO_MODULE, 0};
    return (struct place){site->module,
                          (uint64_t)((int64_t)code->offset + code->length + code->displacement)};
}
