#include "harness/result/schema.h"

#include "harness/common/memory.h"
#include "harness/result/result.h"

#include <string.h>

/* FIELD(member, type, more...) describes a member of the struct that OWNER names. */
#define FIELD(member, kind, ...)                                                                   \
    {                                                                                              \
        .name = #member, .offset = offsetof(OWNER, member), .type = FIELD_##kind, __VA_ARGS__      \
    }
#define LIST(member, of) FIELD(member, LIST, .record = &of##_record)
#define PART(member, of) FIELD(member, RECORD, .record = &of##_record)
#define RECORD(...)                                                                                \
    {                                                                                              \
        sizeof(OWNER), (const struct field[]){__VA_ARGS__},                                        \
            COUNT_OF(((const struct field[]){__VA_ARGS__}))                                        \
    }

#define OWNER char *
const struct record text_record = RECORD({.type = FIELD_TEXT});
#undef OWNER

#define OWNER struct frame
const struct record frame_record =
    RECORD(FIELD(function, TEXT), FIELD(file, TEXT), FIELD(line, INT, .nullable = true),
           FIELD(module, TEXT), FIELD(offset, OFFSET), FIELD(source, TEXT), FIELD(inlined, FLAG),
           FIELD(system, FLAG));
#undef OWNER

#define OWNER struct titled_stack
static const struct record stack_record = RECORD(FIELD(title, TEXT), LIST(frames, frame));
#undef OWNER

#define OWNER struct reported_pause
const struct record pause_record =
    RECORD({.offset = offsetof(OWNER, at), .type = FIELD_RECORD, .record = &frame_record},
           FIELD(thread, TEXT), FIELD(description, TEXT), FIELD(found, FLAG), FIELD(fired, LONG),
           LIST(stack, frame));
#undef OWNER

#define OWNER struct step
static const struct record step_record =
    RECORD(FIELD(kind, ENUM, .names = step_kind_names), FIELD(thread, TEXT), FIELD(text, TEXT));
#undef OWNER

#define OWNER struct tally
static const struct record tally_record = RECORD(FIELD(trials, LONG), FIELD(failed, LONG));
#undef OWNER

#define OWNER struct night
const struct record night_record =
    RECORD(FIELD(started, TEXT), FIELD(commit, TEXT), FIELD(count, LONG));
#undef OWNER

#define OWNER struct finding
const struct record finding_record =
    RECORD(FIELD(id, TEXT), FIELD(kind, ENUM, .names = finding_kind_names, .required = true),
           FIELD(test, TEXT), FIELD(signal, TEXT), FIELD(exit_status, INT, .nullable = true),
           FIELD(stall, REAL, .zero_is_null = true), FIELD(count, LONG), FIELD(summary, TEXT),
           FIELD(message, TEXT), FIELD(diagnosis, TEXT), LIST(cause, text), LIST(symptoms, text),
           LIST(stack, frame), LIST(other_stacks, stack), LIST(pauses, pause), LIST(steps, step),
           PART(replay, tally), PART(control, tally), FIELD(output, TEXT), FIELD(recipe, TEXT),
           FIELD(log, TEXT), FIELD(novelty, ENUM, .names = novelty_names), FIELD(accepted, FLAG),
           LIST(tests, text), LIST(nights, night));
#undef OWNER

#define OWNER struct past_finding
const struct record past_record =
    RECORD(FIELD(scenario, TEXT), FIELD(variant, TEXT), FIELD(test, TEXT), FIELD(id, TEXT),
           FIELD(kind, ENUM, .names = finding_kind_names), FIELD(summary, TEXT),
           FIELD(recipe, TEXT), PART(replay, tally), FIELD(in_this_run, FLAG), LIST(nights, night));
#undef OWNER

#define OWNER struct conflict_counts
static const struct record conflicts_record = RECORD(FIELD(found, LONG), FIELD(tried, LONG));
#undef OWNER

#define OWNER struct coverage
static const struct record coverage_record =
    RECORD(FIELD(threads, INT), FIELD(processes, INT), PART(conflicts, conflicts),
           FIELD(only_repeated, FLAG), FIELD(more_time_helps, FLAG), LIST(gaps, text));
#undef OWNER

#define OWNER struct cell_result
const struct record cell_record =
    RECORD(FIELD(index, INT), FIELD(scenario, TEXT), FIELD(variant, TEXT), FIELD(test, TEXT),
           FIELD(threads, INT, .nullable = true), FIELD(placement, TEXT), LIST(command, text),
           FIELD(verdict, ENUM, .names = verdict_names, .required = true), FIELD(broken, FLAG),
           FIELD(reason, TEXT), FIELD(output, TEXT), LIST(notes, text), FIELD(trials, LONG),
           FIELD(failed, LONG), FIELD(perturbed, LONG), FIELD(seconds, REAL),
           FIELD(first_failure_seconds, REAL, .nullable = true),
           FIELD(first_failure_trial, LONG, .nullable = true),
           FIELD(coverage, POINTER, .record = &coverage_record), FIELD(build, TEXT),
           FIELD(perturbed_before, LONG), FIELD(ledger, TEXT), LIST(findings, finding),
           LIST(warnings, finding), LIST(gone, finding), LIST(pauses, pause));
#undef OWNER

#define OWNER struct estimate
static const struct record estimate_record =
    RECORD(FIELD(value, REAL), FIELD(low, REAL), FIELD(high, REAL));
#undef OWNER

#define OWNER struct cost
static const struct record cost_record =
    RECORD(FIELD(name, TEXT), FIELD(unit, TEXT), FIELD(old_value, REAL), FIELD(new_value, REAL),
           PART(ratio, estimate));
#undef OWNER

#define OWNER struct comparison
static const struct record comparison_record = RECORD(
    FIELD(verdict, ENUM, .names = comparison_verdict_names, .required = true), FIELD(reason, TEXT),
    PART(old_tally, tally), PART(new_tally, tally), PART(old_rate, estimate),
    PART(new_rate, estimate), FIELD(p_value, REAL, .nullable = true), PART(fresh_hunt, tally),
    FIELD(plans, INT), LIST(not_carried_over, text), LIST(costs, cost));
#undef OWNER

#define OWNER struct machine
static const struct record machine_record =
    RECORD(FIELD(host, TEXT), FIELD(kernel, TEXT), FIELD(cpu, TEXT), FIELD(libc, TEXT),
           FIELD(packages, INT), FIELD(numa_nodes, INT), FIELD(cores, INT), FIELD(cpus, INT));
#undef OWNER

#define OWNER struct shard
static const struct record shard_record =
    RECORD(FIELD(index, INT), FIELD(count, INT), FIELD(cells, INT), FIELD(suite, TEXT));
#undef OWNER

#define OWNER struct result
const struct record result_record = RECORD(
    FIELD(version, TEXT), FIELD(mode, TEXT), FIELD(started, TEXT), FIELD(commit, TEXT),
    FIELD(seed, TEXT), FIELD(interrupted, TEXT), LIST(problems, text), PART(machine, machine),
    PART(shard, shard), FIELD(cells, LIST, .record = &cell_record, .required = true),
    FIELD(comparison, POINTER, .record = &comparison_record), LIST(history, past));
#undef OWNER

void record_release(const struct record *record, void *object)
{
    for (const struct field *field = record->fields; field < record->fields + record->count;
         field++) {
        void *member = (char *)object + field->offset;
        char **pointer = member;
        if (field->type == FIELD_RECORD)
            record_release(field->record, member);
        if (field->type == FIELD_POINTER && *pointer)
            record_release(field->record, *pointer);
        if (field->type == FIELD_POINTER || field->type == FIELD_TEXT)
            free(*pointer);
        if (field->type == FIELD_LIST)
            record_release_list(field->record, member);
    }
    memset(object, 0, record->size);
}

void *record_append(const struct record *record, void *list)
{
    char **elements = list;
    *elements = stbds_arrgrowf(*elements, record->size, 1, 0);
    return memset(*elements + stbds_header(*elements)->length++ * record->size, 0, record->size);
}

void record_release_list(const struct record *record, void *list)
{
    char **elements = list;
    for (ptrdiff_t i = 0; i < arrlen(*elements); i++)
        record_release(record, *elements + i * record->size);
    arrfree(*elements);
}

void record_convert(const struct record *record, void *copy, const void *object,
                    char *(*convert)(const char *text))
{
    memcpy(copy, object, record->size);
    for (const struct field *field = record->fields; field < record->fields + record->count;
         field++) {
        const struct record *inner = field->record;
        void *target = (char *)copy + field->offset;
        const void *source = (const char *)object + field->offset;
        char **to = target, *const *from = source;
        if (field->type == FIELD_RECORD)
            record_convert(inner, target, source, convert);
        if (field->type == FIELD_TEXT && *from)
            *to = convert(*from);
        if (field->type == FIELD_POINTER && *from)
            record_convert(inner, *to = allocate(inner->size), *from, convert);
        if (field->type == FIELD_LIST) {
            *to = NULL;
            for (ptrdiff_t i = 0; i < arrlen(*from); i++)
                record_convert(inner, record_append(inner, to), *from + i * inner->size, convert);
        }
    }
}

void record_copy(const struct record *record, void *copy, const void *object)
{
    record_convert(record, copy, object, string_copy);
}
