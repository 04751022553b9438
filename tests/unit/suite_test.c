#include "harness/suite/suite.h"

#include "harness/common/memory.h"
#include "harness/common/text.h"
#include "harness/common/values.h"
#include "harness/suite/arguments.h"
#include "harness/suite/ctest.h"
#include "harness/suite/environment.h"
#include "harness/suite/listing.h"
#include "harness/suite/placeholder.h"

#include <regex.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

static struct error error;

static char **split(const char *line)
{
    char **env = NULL, **words = NULL;
    assert_true(parse_command(line, &env, &words, &error));
    strings_free(env);
    return words;
}

/* Frees the words. */
static void assert_line(char **words, const char *expected)
{
    AUTO_FREE char *line = text_quote_command(words);
    assert_string_equal(line, expected);
    strings_free(words);
}

/* In this JSON ' stands for ", to spare the backslashes. */
static cJSON *parse(const char *source)
{
    AUTO_FREE char *text = string_copy(source);
    for (char *quote = text; (quote = strchr(quote, '\''));)
        *quote = '"';
    cJSON *item = cJSON_Parse(text);
    assert_non_null(item);
    return item;
}

static void runners_are_recognised_by_their_commands(void **state)
{
    (void)state;
    static const struct {
        const char *line;
        bool known;
    } cases[] = {
        {"/opt/bin/ctest -j4", true},
        {"meson test -C b", true},
        {"meson compile", false},
        {"cargo +nightly --offline t", true},
        {"cargo nextest run", false},
        {"cargo", false},
        {"python3 -m pytest x", true},
        {"uv run pytest", true},
        {"echo pytest", false},
        {"./wrapper --gtest_filter=A.*", true},
        {"sh", false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct cell cell = {.workload.command = split(cases[i].line)};
        if (suite_check(&cell, &error) != cases[i].known)
            fail_msg("%s", cases[i].line);
        cell_release(&cell);
    }
}

static void options_are_found_in_each_spelling(void **state)
{
    (void)state;
    char **words = split("x -C a -Cb --dir=c --dirt d -V -VV --dir");
    assert_string_equal(arguments_find(words, OPTIONS("-C=")), "b");
    assert_string_equal(arguments_find(words, OPTIONS("-V")), "");
    assert_null(arguments_find(words, OPTIONS("--di=")));
    assert_line(arguments_pick(words, OPTIONS("-C=", "-V")), "-C a -Cb -V");
    assert_line(arguments_drop(words, OPTIONS("-C=", "--dir=")), "x --dirt d -V -VV");
    strings_free(words);
}

static void only_a_shells_script_gets_a_variable(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"t -c x{test}{test}", "xa'ba'b"},
        {"sh script.sh -c {test}", "a'b"},
        {"sh -c : {test}", "a'b"},
        {"env A=1 /bin/bash -eo pipefail -c 't {test}'",
         "jostle_test='a'\\''b'; t \"$jostle_test\""},
        {"sh -c 't \"\\\"{test}\"'", "jostle_test='a'\\''b'; t \"\\\"${jostle_test}\""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char **words = split(cases[i][0]), **filled = placeholder_fill_command(words, "a'b");
        assert_string_equal(filled[arrlen(filled) - 1], cases[i][1]);
        strings_free(words);
        strings_free(filled);
    }
}

static void tests_are_sorted_and_namesakes_told_apart(void **state)
{
    (void)state;
    static const char *const listed[][2] = {
        {"b", "y"}, {"c", "x"}, {"b", "x"}, {"a", "x"}, {"c", "x"}};
    struct cell suite = {0};
    struct listing listing = {.suite = &suite, .room = COUNT_OF(listed), .error = &error};
    for (size_t i = 0; i < COUNT_OF(listed); i++)
        assert_non_null(listing_add(&listing, listed[i][0], listed[i][1], NULL));
    assert_null(listing_add(&listing, "one too many", NULL, NULL));
    struct cell *tests = listing_take_tests(&listing);
    char **names = NULL;
    EACH (test, tests)
        arguments_add(&names, test->test, NULL);
    assert_line(names, "a 'b (x)' 'b (y)' c 'c #2'");
    cells_free(tests);
    listing_release(&listing);
}

static void cmake_expressions_keep_their_meaning(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        /* patterns, output that matches, output that does not */
        {"['\\\\[  SKIPPED \\\\]']", "[  SKIPPED ]", "S"},
        {"['a{2}', '\\\\d']", "a{2}", "aa 1"},
        {"['no.*GPU']", "no\nGPU", "GPU"},
        {"['[]^.]x']", "^x", "ax"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        cJSON *patterns = parse(cases[i][0]);
        AUTO_FREE char *posix = ctest_translate_patterns(patterns);
        regex_t compiled;
        assert_int_equal(regcomp(&compiled, posix ?: "(", REG_EXTENDED | REG_NEWLINE), 0);
        assert_int_equal(regexec(&compiled, cases[i][1], 0, NULL, 0), 0);
        assert_int_equal(regexec(&compiled, cases[i][2], 0, NULL, 0), REG_NOMATCH);
        regfree(&compiled);
        cJSON_Delete(patterns);
    }
    cJSON *anchored = parse("['fine', '^SKIP']");
    assert_null(ctest_translate_patterns(anchored));
    cJSON_Delete(anchored);
}

static void ctest_modifies_inherited_variables(void **state)
{
    (void)state;
    cJSON *test = parse("{'properties': [{'name': 'ENVIRONMENT_MODIFICATION', 'value': ["
                        "'OUTER=cmake_list_append:b:c', 'ABSENT=path_list_append:d', 'E=set:']}]}");
    cJSON *unsets =
        parse("{'properties': [{'name': 'ENVIRONMENT_MODIFICATION', 'value': ['A=unset:']}]}");
    char **env = NULL;
    setenv("OUTER", "a", 1);
    unsetenv("ABSENT");
    assert_true(ctest_apply_environment(test, &env));
    assert_false(ctest_apply_environment(unsets, &env));
    assert_line(env, "'OUTER=a;b:c' ABSENT=d E=");
    cJSON_Delete(test);
    cJSON_Delete(unsets);
}

static void only_a_runners_own_variables_are_adopted(void **state)
{
    (void)state;
    static const char *const seen[] = {"SAME=1", "CHANGED=2", "NEW=a=b", "TMPDIR=/gone", "odd"};
    char **env = NULL;
    setenv("SAME", "1", 1);
    setenv("CHANGED", "1", 1);
    unsetenv("NEW");
    for (size_t i = 0; i < COUNT_OF(seen); i++)
        environment_adopt(&env, seen[i]);
    assert_line(env, "CHANGED=2 NEW=a=b");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(runners_are_recognised_by_their_commands),
        cmocka_unit_test(options_are_found_in_each_spelling),
        cmocka_unit_test(only_a_shells_script_gets_a_variable),
        cmocka_unit_test(tests_are_sorted_and_namesakes_told_apart),
        cmocka_unit_test(cmake_expressions_keep_their_meaning),
        cmocka_unit_test(ctest_modifies_inherited_variables),
        cmocka_unit_test(only_a_runners_own_variables_are_adopted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
