/*
 * Writes result.json by walking the tables of harness/result/schema.c. It goes straight to the
 * stream, since a cJSON tree of a large run would take longer than all the other reports together.
 */
#include "harness/common/json.h"
#include "harness/common/memory.h"
#include "harness/result/schema.h"
#include "reports/formats.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* An object of so few plain values, or a list of strings of so few bytes, stands on one line. */
enum { FEW_FIELDS = 3, FEW_BYTES = 64 };

enum { ON_ONE_LINE = -1 };

/* The inside of a list or an object. */
struct brackets {
    FILE *out;
    int depth; /* of its members' lines, or ON_ONE_LINE */
    long members;
};

static void start_line(FILE *out, int depth)
{
    putc_unlocked('\n', out);
    for (int i = 0; i < 2 * depth; i++)
        putc_unlocked(' ', out);
}

static void start_member(struct brackets *brackets)
{
    if (brackets->members++)
        fputs_unlocked(brackets->depth == ON_ONE_LINE ? ", " : ",", brackets->out);
    if (brackets->depth != ON_ONE_LINE)
        start_line(brackets->out, brackets->depth);
}

static void close_with(const struct brackets *brackets, char bracket)
{
    if (brackets->members && brackets->depth != ON_ONE_LINE)
        start_line(brackets->out, brackets->depth - 1);
    putc_unlocked(bracket, brackets->out);
}

/* Clean text has no other control characters than these two. */
static void write_string(FILE *out, const char *text)
{
    putc_unlocked('"', out);
    for (; *text; text++) {
        if (*text == '"' || *text == '\\' || *text == '\n' || *text == '\t')
            putc_unlocked('\\', out);
        putc_unlocked(*text == '\n' ? 'n' : *text == '\t' ? 't' : *text, out);
    }
    putc_unlocked('"', out);
}

/* With the fewest digits that read back as the same value. */
static void write_real(FILE *out, double value)
{
    char digits[32];
    snprintf(digits, sizeof digits, "%.15g", value);
    if (strtod(digits, NULL) != value)
        snprintf(digits, sizeof digits, "%.17g", value);
    fputs_unlocked(digits, out);
}

static bool is_null(const struct field *field, const void *member)
{
    switch (field->type) {
    case FIELD_TEXT:
    case FIELD_POINTER:
        return !*(char *const *)member;
    case FIELD_INT:
        return field->nullable && !*(const int *)member;
    case FIELD_LONG:
        return field->nullable && !*(const long *)member;
    case FIELD_REAL: {
        double value = *(const double *)member;
        return !isfinite(value) || (field->nullable && value < 0) ||
               (field->zero_is_null && value == 0);
    }
    default:
        return false;
    }
}

static void write_record(FILE *out, const struct record *record, const void *object, int depth);

static void write_list(FILE *out, const struct record *record, char *elements, int depth)
{
    size_t bytes = record == &text_record ? 0 : SIZE_MAX;
    for (ptrdiff_t i = 0; i < arrlen(elements) && bytes <= FEW_BYTES; i++)
        bytes += strlen(((char **)elements)[i] ?: "") + strlen("\"\", ");
    struct brackets list = {out, bytes <= FEW_BYTES ? ON_ONE_LINE : depth + 1, 0};
    putc_unlocked('[', out);
    for (ptrdiff_t i = 0; i < arrlen(elements); i++) {
        start_member(&list);
        write_record(out, record, elements + i * record->size, depth + 1);
    }
    close_with(&list, ']');
}

static void write_value(FILE *out, const struct field *field, const void *member, int depth)
{
    char *const *pointer = member;
    if (is_null(field, member)) {
        fputs_unlocked("null", out);
        return;
    }
    switch (field->type) {
    case FIELD_TEXT:
        write_string(out, *pointer);
        break;
    case FIELD_FLAG:
        fputs_unlocked(*(const bool *)member ? "true" : "false", out);
        break;
    case FIELD_INT:
        fprintf(out, "%d", *(const int *)member);
        break;
    case FIELD_LONG:
        fprintf(out, "%ld", *(const long *)member);
        break;
    case FIELD_REAL:
        write_real(out, *(const double *)member);
        break;
    case FIELD_OFFSET:
        fprintf(out, "\"0x%" PRIx64 "\"", *(const uint64_t *)member);
        break;
    case FIELD_ENUM:
        write_string(out, field->names[*(const int *)member]);
        break;
    case FIELD_RECORD:
    case FIELD_POINTER:
        write_record(out, field->record, field->type == FIELD_RECORD ? member : *pointer, depth);
        break;
    case FIELD_LIST:
        write_list(out, field->record, *pointer, depth);
    }
}

static void write_fields(struct brackets *holder, const struct record *record, const void *object)
{
    for (size_t i = 0; i < record->count; i++) {
        const struct field *field = &record->fields[i];
        const void *member = (const char *)object + field->offset;
        if (!field->name) {
            write_fields(holder, field->record, member);
            continue;
        }
        start_member(holder);
        write_string(holder->out, field->name);
        fputs_unlocked(": ", holder->out);
        write_value(holder->out, field, member, holder->depth);
    }
}

static void write_record(FILE *out, const struct record *record, const void *object, int depth)
{
    if (record == &text_record) {
        write_value(out, record->fields, object, depth);
        return;
    }
    bool is_short = record->count <= FEW_FIELDS;
    for (size_t i = 0; is_short && i < record->count; i++)
        is_short = record->fields[i].type < FIELD_RECORD; /* the types from there on nest */
    struct brackets holder = {out, is_short ? ON_ONE_LINE : depth + 1, 0};
    putc_unlocked('{', out);
    write_fields(&holder, record, object);
    close_with(&holder, '}');
}

void write_json(FILE *out, const struct result *result, const char *folder)
{
    (void)folder;
    struct brackets root = {out, 1, 0};
    putc_unlocked('{', out);
    start_member(&root);
    fprintf(out, "\"format\": %d", JSON_FORMAT);
    write_fields(&root, &result_record, result);
    close_with(&root, '}');
    putc_unlocked('\n', out);
}
