/*
 * Properties of random results, made by walking the schema, and what only a terminal or a deep
 * stack shows. It writes files into the current folder.
 */
#include "harness/common/files.h"
#include "harness/common/memory.h"
#include "harness/common/text.h"
#include "harness/result/schema.h"
#include "reports/reports.h"
#include "reports/wording.h"

#include <pty.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

static unsigned seed;

static int below(int limit)
{
    return rand_r(&seed) % limit;
}

static char *random_text(void)
{
    static const char *const pieces[] = {"name", " ",  "\n",     "\033[2J", "\033]0;", "\xff",
                                         "\a",   "\"", "\\",     "<tag>",   "]]>",     "```",
                                         "|",    "%n", "\u691c", "\xe6\xa4"};
    char *text = string_copy("");
    for (int i = below(8) ? below(4) : below(200); i > 0; i--)
        string_append(&text, "%s", pieces[below(COUNT_OF(pieces))]);
    return text;
}

static void fill(const struct record *record, void *object)
{
    for (size_t i = 0; i < record->count; i++) {
        const struct field *field = &record->fields[i];
        void *member = (char *)object + field->offset;
        int last = 0;
        switch (field->type) {
        case FIELD_TEXT:
            *(char **)member = record == &text_record || below(4) ? random_text() : NULL;
            break;
        case FIELD_FLAG:
            *(bool *)member = below(2);
            break;
        case FIELD_INT:
            *(int *)member = below(4);
            break;
        case FIELD_LONG:
            *(long *)member = (long)below(3) << below(40);
            break;
        case FIELD_REAL:
            *(double *)member = field->nullable && below(2) ? -1 : below(1000) / 64.0;
            break;
        case FIELD_OFFSET:
            *(uint64_t *)member = UINT64_MAX - below(1000);
            break;
        case FIELD_ENUM:
            while (field->names[last + 1])
                last++;
            *(int *)member = below(last + 1);
            break;
        case FIELD_RECORD:
            fill(field->record, member);
            break;
        case FIELD_POINTER:
            if (below(2))
                fill(field->record, *(void **)member = allocate(field->record->size));
            break;
        case FIELD_LIST:
            for (int count = below(4); count > 0; count--)
                fill(field->record, record_append(field->record, member));
        }
    }
}

static struct result random_result(unsigned number)
{
    struct result result = {0};
    seed = number;
    fill(&result_record, &result);
    result.shard.index = result.shard.count;
    return result;
}

static void assert_same(const struct record *record, const void *left, const void *right)
{
    static const size_t sizes[] = {[FIELD_FLAG] = sizeof(bool),       [FIELD_INT] = sizeof(int),
                                   [FIELD_LONG] = sizeof(long),       [FIELD_REAL] = sizeof(double),
                                   [FIELD_OFFSET] = sizeof(uint64_t), [FIELD_ENUM] = sizeof(int)};
    for (size_t i = 0; i < record->count; i++) {
        const struct field *field = &record->fields[i];
        const void *one = (const char *)left + field->offset;
        const void *other = (const char *)right + field->offset;
        char *const *a = one, *const *b = other;
        if (field->type == FIELD_TEXT) {
            assert_true(string_equal(*a, *b));
        } else if (field->type == FIELD_RECORD) {
            assert_same(field->record, one, other);
        } else if (field->type == FIELD_POINTER) {
            assert_true(!*a == !*b);
            if (*a && *b)
                assert_same(field->record, *a, *b);
        } else if (field->type == FIELD_LIST) {
            assert_int_equal(arrlen(*a), arrlen(*b));
            for (long j = 0; j < arrlen(*a) && j < arrlen(*b); j++)
                assert_same(field->record, *a + j * field->record->size,
                            *b + j * field->record->size);
        } else {
            assert_memory_equal(one, other, sizes[field->type]);
        }
    }
}

static void a_stored_result_reads_back_whole(void **state)
{
    (void)state;
    for (unsigned number = 0; number < 100; number++) {
        struct result result = random_result(number), clean, back;
        struct error error;
        record_convert(&result_record, &clean, &result, text_clean);
        assert_true(reports_write(&result, ".", &error));
        assert_string_equal(reports_read(".", &back, &error) ? "" : error.text, "");
        assert_same(&result_record, &clean, &back);
        result_release(&result);
        result_release(&clean);
        result_release(&back);
    }
}

static void assert_clean(const char *text)
{
    AUTO_FREE char *clean = text_clean(text);
    assert_string_equal(text, clean);
}

static void no_byte_from_a_trial_gets_out_raw(void **state)
{
    (void)state;
    static const char *const files[] = {"junit.xml", "report.html", "summary.md", "result.json"};
    for (unsigned number = 100; number < 200; number++) {
        struct result result = random_result(number);
        struct error error;
        size_t length;
        AUTO_FREE char *printed = NULL;
        FILE *out = open_memstream(&printed, &length);
        reports_print(out, &result, "a\033[2J folder");
        fclose(out);
        assert_clean(printed);
        assert_true(reports_write(&result, ".", &error));
        for (size_t i = 0; i < COUNT_OF(files); i++) {
            AUTO_FREE char *content = file_read(files[i], 1 << 26, &length, &error);
            assert_clean(content);
            if (i < 2)
                assert_null(strstr(content, "<tag"));
        }
        result_release(&result);
    }
}

/* A frame for each letter of `shape`, where s is a system frame. */
static void assert_folds(const char *shape, int limit, const char *expected)
{
    struct frame *frames = NULL;
    for (const char *letter = shape; *letter; letter++)
        arrput(frames, (struct frame){.system = *letter == 's'});
    struct stack_line *lines = stack_fold(frames, limit);
    AUTO_FREE char *shown = NULL;
    EACH (line, lines)
        if (line->frame)
            string_append(&shown, "%td|", line->frame - frames);
        else
            string_append(&shown, "%s|", line->folded.text);
    assert_string_equal(shown, expected);
    arrfree(lines);
    arrfree(frames);
}

static void stacks_fold_where_they_say_least(void **state)
{
    (void)state;
    assert_folds("sssssuuss", 14, "0|... 3 system frames|4|5|6|... 2 system frames|");
    assert_folds("ssss", 14, "0|1|2|3|");
    assert_folds("uuuuuuuuuuuuuuuuuuuu", 7, "0|1|2|... 14 more frames|17|18|19|");
}

static void the_live_line_fits_the_terminal(void **state)
{
    (void)state;
    int screen, terminal, saved = dup(STDERR_FILENO);
    assert_int_equal(openpty(&screen, &terminal, NULL, NULL, &(struct winsize){.ws_col = 44}), 0);
    setenv("TERM", "xterm", 1);
    dup2(terminal, STDERR_FILENO);
    struct progress_line line = {0};
    struct progress_values values = {
        .scenario = "a-very-long-name", .cell = 2, .cells = 9, .trials = 1234, .seconds = 3};
    progress_line_update(&line, &values);
    dup2(saved, STDERR_FILENO);
    char shown[200] = {0};
    assert_true(read(screen, shown, sizeof shown - 1) > 0);
    assert_string_equal(shown, "\r[2/9] a-very-l: 1,234 trials, 0 failed, 3 s\033[K");
}

static void assert_shortfall(double seconds_needed, const char *words)
{
    AUTO_FREE char *text = NULL;
    size_t length;
    FILE *out = open_memstream(&text, &length);
    progress_tell_of_shortfall(out, seconds_needed, 150);
    fclose(out);
    assert_non_null(strstr(text, words));
}

static void a_close_forecast_is_not_told_as_certain(void **state)
{
    (void)state;
    assert_shortfall(150.2, "150 s may not cover all tests");
    assert_shortfall(200, "150 s cannot cover all tests");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_stored_result_reads_back_whole),
        cmocka_unit_test(no_byte_from_a_trial_gets_out_raw),
        cmocka_unit_test(stacks_fold_where_they_say_least),
        cmocka_unit_test(the_live_line_fits_the_terminal),
        cmocka_unit_test(a_close_forecast_is_not_told_as_certain),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
