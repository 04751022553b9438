/* Names for variables, and for what threads wait on. */
#include "harness/explain/scene.h"

#include <inttypes.h>

/* `user` is code that uses the variable, and so has its type; without it, the whole is named. */
static const char *say_static(struct scene *scene, struct place place, uint64_t size,
                              const struct frame *user)
{
    if (place.module == NO_MODULE)
        return NULL;
    const char *module = scene->program->modules[place.module]->name;
    struct symbols *symbols = program_symbols(scene->program, place.module);
    uint64_t start;
    AUTO_FREE char *name = symbols_variable(symbols, place.offset, &start);
    if (!name)
        return say(scene, "`%s+0x%" PRIx64 "`", module, place.offset);
    AUTO_FREE char *part = user && string_equal(user->module, module)
                               ? symbols_part(symbols, user->offset, start, place.offset, size)
                               : NULL;
    return say(scene, "`%s%s`", name, part ? part : "");
}

const char *say_variable(struct scene *scene, struct place place)
{
    return say_static(scene, place, 0, NULL);
}

const char *say_operand(struct scene *scene, const struct site *site)
{
    if (!site || site->kind != SITE_INSTRUCTION || site->instruction.flags & INSTRUCTION_NAMED)
        return NULL;
    const struct instruction *code = &site->instruction;
    const struct frame *stack = stack_at_site(scene, (int)(site - scene->program->sites));
    uint64_t relative = (uint64_t)((int64_t)code->offset + code->length + code->displacement);
    if (code->base == REGISTER_NEXT_PC)
        return say_static(scene, (struct place){site->module, relative}, code->size, stack);
    AUTO_FREE char *member =
        stack_has_user(stack) ? symbols_operand(program_symbols(scene->program, site->module), code)
                              : NULL;
    return member ? say(scene, "`%s`", member) : NULL;
}

const char *say_object(struct scene *scene, const struct event *event, uint64_t address,
                       uint64_t size)
{
    struct place place = log_place(scene->log, event, address);
    return place.module == NO_MODULE
               ? say_operand(scene, site_of(scene, event))
               : say_static(scene, place, size, frames_culprit(stack_of(scene, event)));
}

const char *say_file(struct scene *scene, uint64_t hash)
{
    EACH (event, scene->log->events) {
        char *name = event->kind == EVENT_FILE && event->file.hash == hash
                         ? log_text(scene->log, event)
                         : NULL;
        if (name)
            return say(scene, "the file `%s`", scene_keep(scene, name));
    }
    return "a file";
}

const char *say_wait(struct scene *scene, const struct event *stuck)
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
    if (stuck->stuck.call == CALL_JOIN) {
        const struct stuck *known = stuck_of(scene, stuck);
        return known && known->blocker
                   ? say(scene, "waits for thread %s to end", name_of(scene, known->blocker->event))
                   : "waits for a thread to end";
    }
    if (stuck->stuck.call >= CALL_KINDS || !waits[stuck->stuck.call].verb)
        return scene->outcome->kind == FAILURE_DEADLOCK ? "is blocked" : "was still";
    const char *variable = say_object(scene, stuck, stuck->stuck.object, 1);
    const char *verb = waits[stuck->stuck.call].verb, *noun = waits[stuck->stuck.call].noun;
    return variable ? say(scene, "%s the %s %s", verb, noun, variable)
                    : say(scene, "%s a %s", verb, noun);
}
