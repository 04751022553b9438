/* A data race in words: the variable, the two threads and their stacks. */
#include "harness/explain/race_code.h"
#include "harness/program/demangle.h"
#include "harness/program/values.h"

#include <string.h>

struct party {
    const struct intent *intent;
    const struct site *site;
    const struct frame *stack;
    const char *thread, *verb, *place;
};

struct object {
    const char *name;     /* "`table[2].size`", or NULL */
    const char *variable; /* the static one that holds it or points to it, or NULL */
};

static const char *verb_of_call(const struct intent *intent)
{
    if (intent->space == SPACE_DESCRIPTORS && intent->writes)
        return "close";
    return intent->space != SPACE_MEMORY ? "use" : intent->writes ? "write" : "read";
}

static struct party party_of(struct scene *scene, const struct race_instance *instance, int side)
{
    const struct intent *intent = &instance->collision->sides[side];
    struct party party = {.intent = intent,
                          .site = &scene->program->sites[intent->site],
                          .stack = instance->outcome ? stack_of(scene, intent->pause) : NULL,
                          .thread = instance->threads[side].text};
    if (!arrlen(party.stack))
        party.stack = stack_at_site(scene, intent->site);
    party.verb = intent->is_call                                     ? verb_of_call(intent)
                 : !intent->writes                                   ? "read"
                 : party.site->instruction.flags & INSTRUCTION_READS ? "update"
                                                                     : "write";
    party.place = say_place(scene, party.stack);
    return party;
}

static const char *variable_at(struct scene *scene, struct place place)
{
    if (place.module == NO_MODULE || !place.offset)
        return NULL;
    struct symbols *symbols = program_symbols(scene->program, place.module);
    return scene_keep(scene, symbols_variable(symbols, place.offset, NULL));
}

static struct object object_from_code(struct scene *scene, const struct site *site)
{
    struct operation *operations = operations_around(scene->program, site);
    const struct operation *access = operations_at(operations, site->instruction.offset);
    const struct elf_file *file = symbols_file(program_symbols(scene->program, site->module));
    struct origin origin = access ? values_origin(file, operations, access) : (struct origin){0};
    arrfree(operations);
    const char *variable = variable_at(scene, (struct place){site->module, origin.variable});
    if (!variable)
        return (struct object){0};
    return (struct object){say(scene, "%s`%s`", origin.points ? "the contents of " : "", variable),
                           variable};
}

static struct object object_of(struct scene *scene, const struct race_instance *instance,
                               const struct party *parties, const char *target)
{
    const struct intent *write = parties->intent;
    struct object object = {0};
    if (write->space == SPACE_DESCRIPTORS)
        return (struct object){.name = say(scene, "descriptor %d", (int)write->address)};
    if (write->space == SPACE_HIDDEN)
        return (struct object){
            say(scene, "the static state of `%s`", program_callee(scene->program, parties->site)),
            NULL};
    if (instance->outcome)
        object.variable = variable_at(scene, log_place(scene->log, write->pause, write->address));
    if (object.variable)
        object.name = say_object(scene, write->pause, write->address, write->size);
    else if (target)
        object.name = say(scene, "`%s`", target);
    for (int i = 0; i < 2 && !object.name; i++)
        if (!parties[i].intent->is_call)
            object = object_from_code(scene, parties[i].site);
    for (int i = 0; i < 2 && !object.name; i++)
        object.name = say_operand(scene, parties[i].site);
    return object;
}

/* The tests of a suite share their ids, and many of their programs have a `count`. */
static char *id_of(const struct program *program, uint64_t key, int site, bool in_suite)
{
    const char *module = in_suite ? program->modules[program->sites[site].module]->name : NULL;
    return explain_id(hash_mix(hash_mix(hash_text("data-race"), key), hash_text(module)));
}

char *data_race_id(const struct program *program, const struct collision *collision,
                   const struct race_proof *proof, const char *test_of_suite)
{
    return proof->key
               ? id_of(program, proof->key, collision->sides[proof->side].site, test_of_suite)
               : NULL;
}

static uint64_t key_of(struct scene *scene, const struct party *parties, struct object object)
{
    if (object.variable)
        return hash_text(unqualified(object.variable));
    uint64_t key = frame_identity(scene, frames_culprit(parties[0].stack));
    uint64_t other = frame_identity(scene, frames_culprit(parties[1].stack));
    return parties[1].intent->writes && other < key ? other : key;
}

static void add_party(const struct party *party, const char *object, struct finding *warning)
{
    arrput(warning->other_stacks,
           ((struct titled_stack){
               string_format("thread %s is about to %s %s", party->thread, party->verb, object),
               stack_copy(party->stack)}));
    arrput(warning->steps, ((struct step){STEP_PAUSE, string_copy(party->thread),
                                          string_format("about to %s %s in %s", party->verb, object,
                                                        party->place)}));
}

static void tell_race(const struct party *parties, const char *object, const char *reason,
                      struct finding *warning)
{
    const struct party *writer = &parties[0], *other = &parties[1];
    warning->summary =
        string_equal(writer->place, other->place)
            ? string_format("two threads at %s in %s", object, writer->place)
            : string_format("two threads at %s, in %s and %s", object, writer->place, other->place);
    arrput(warning->cause, string_format("thread %s was about to %s %s in %s", writer->thread,
                                         writer->verb, object, writer->place));
    arrput(warning->cause, string_format("at the same moment thread %s was about to %s it in %s",
                                         other->thread, other->verb, other->place));
    if (reason)
        arrput(warning->cause, string_format("thread %s's %s is not atomic: %s", writer->thread,
                                             writer->verb, reason));
    add_party(writer, object, warning);
    add_party(other, object, warning);
}

bool data_race_describe(struct program *program, const struct race_instance *instance,
                        const struct race_proof *proof, const char *test_of_suite,
                        struct finding *warning, char **variable)
{
    const struct outcome none = {0};
    struct scene scene = scene_open(program, instance->outcome ?: &none);
    const struct party parties[] = {party_of(&scene, instance, proof->side),
                                    party_of(&scene, instance, !proof->side)};
    /* A guard may be in a caller, so a read cannot be judged without its stack. */
    bool is_race =
        parties[1].intent->writes || parties[1].intent->space != SPACE_MEMORY ||
        (instance->outcome && !read_is_optimistic(program, parties[1].stack, parties[0].stack));
    if (is_race) {
        struct object object = object_of(&scene, instance, parties, proof->target);
        tell_race(parties, object.name ?: "shared memory", proof->reason, warning);
        warning->id = id_of(program, proof->key ?: key_of(&scene, parties, object),
                            parties->intent->site, test_of_suite);
        *variable = string_copy(object.name);
    }
    scene_close(&scene);
    return is_race;
}
