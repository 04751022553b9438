/* The keys of a cause. Two failures that share one are one bug, and the first is its id. */
#include "harness/explain/inquiry.h"

#include "harness/program/elf_file.h"

#include <inttypes.h>

/* Unrelated code meets in a test's main, and in lambdas, which have no names of their own. */
static bool is_catch_all(const struct frame *code)
{
    static const char *const catch_alls[] = {"main", "*::main", "operator()", NULL};
    return code && code->function && matches_any(code->function, catch_alls);
}

/* The tests of a suite share their ids, and many of their programs have a `worker`. */
static uint64_t scope_in_suite(const char *test, const struct frame *code)
{
    if (!code || is_catch_all(code))
        return hash_text(test);
    return hash_mix(hash_text(code->function), hash_text(code->file ?: code->module));
}

void add_key(struct inquiry *inquiry, const char *sort, uint64_t value, const struct frame *code)
{
    const char *test = inquiry->circumstances->test_of_suite;
    uint64_t key = hash_mix(hash_text(sort), value);
    arrput(inquiry->keys, test ? hash_mix(key, scope_in_suite(test, code)) : key);
}

void add_code_key(struct inquiry *inquiry, const char *sort, const struct frame *code)
{
    add_key(inquiry, sort, frame_identity(inquiry->scene, code), code);
}

void add_symptom_key(struct inquiry *inquiry)
{
    add_key(inquiry, "symptom", scene_signature(inquiry->scene),
            frames_culprit(inquiry->finding->stack));
}

static int by_value(const void *a, const void *b)
{
    uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;
    return (x > y) - (x < y);
}

static void add_writer(struct inquiry *inquiry, const struct touch *touch)
{
    struct scene *scene = inquiry->scene;
    const struct frame *writer = doer_of(scene, touch->event);
    uint64_t identity = frame_identity(scene, writer);
    const char *variable = touch_variable(scene, touch);
    if (variable && is_catch_all(writer))
        identity = hash_mix(identity, hash_text(variable));
    add_key(inquiry, "writer", identity, writer);
}

static void add_variable(struct inquiry *inquiry, const struct touch *touch)
{
    const char *variable = touch_variable(inquiry->scene, touch);
    const struct frame *writer = doer_of(inquiry->scene, touch->event);
    if (variable)
        add_key(inquiry, "variable", hash_text(variable),
                &(struct frame){.module = writer ? writer->module : NULL});
}

/*
 * A race has many readers, victims and places to pause, but few functions that write. So the least
 * of those names it, and its variables join up the writers that different plans find.
 */
void add_conflict_keys(struct inquiry *inquiry)
{
    long first = arrlen(inquiry->keys);
    const struct touch **writes = NULL;
    EACH (conflict, inquiry->conflicts) {
        const struct touch *touches[] = TOUCHES_OF(conflict);
        for (size_t i = 0; i < COUNT_OF(touches) && !conflict->minor; i++)
            if (touches[i] && touch_changes(touches[i]))
                arrput(writes, touches[i]);
    }
    EACH (write, writes)
        add_writer(inquiry, *write);
    /* The held thread was presumably on its way to write something. */
    EACH (conflict, inquiry->conflicts)
        if (!writes && !conflict->minor)
            add_code_key(inquiry, "writer",
                         frames_culprit(hold_stack(inquiry->scene, conflict->hold)));
    if (arrlen(inquiry->keys) > first)
        qsort(inquiry->keys + first, arrlenu(inquiry->keys) - first, sizeof(uint64_t), by_value);
    EACH (write, writes)
        add_variable(inquiry, *write);
    arrfree(writes);
}

char *explain_id(uint64_t key)
{
    return string_format("%08" PRIx64, key >> 32);
}

/* A stack that ends in a fault or a deadlock tells of the code, and any other of the test. */
uint64_t explain_key_of_symptom(const struct identity *failure, const struct finding *symptom,
                                const char *test_of_suite)
{
    bool of_the_code = failure->memory_error || failure->kind == FAILURE_DEADLOCK ||
                       failure->kind == FAILURE_SANITIZER;
    if (!test_of_suite)
        return identity_key(failure);
    if (!of_the_code)
        return hash_mix(identity_key(failure), hash_text(test_of_suite));
    return hash_mix(failure->place, scope_in_suite(test_of_suite, frames_culprit(symptom->stack)));
}
