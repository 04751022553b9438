#include "harness/common/memory.h"
#include "harness/common/text.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

static void cleaning_keeps_text_and_drops_the_rest(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {NULL, ""},
        {"caf\u00e9\t\u691c\U0001F3AF\n", "caf\u00e9\t\u691c\U0001F3AF\n"},
        {"\033[1;31mred\033[0m", "red"},
        {"a\r\nb\rc", "a\nb\nc"},
        {"\033]0;title\a", "\uFFFD]0;title\uFFFD"},
        {"\033[", "\uFFFD["},
        {"\xc2\x9b", "\uFFFD"},                       /* the one-character form of ESC [ */
        {"\xe6\xa4", "\uFFFD\uFFFD"},                 /* cut short */
        {"\xc0\xaf", "\uFFFD\uFFFD"},                 /* overlong */
        {"\xed\xa0\x80", "\uFFFD\uFFFD\uFFFD"},       /* a surrogate */
        {"\xef\xbf\xbf\xef\xbf\xbe", "\uFFFD\uFFFD"}, /* XML forbids these */
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *clean = text_clean(cases[i][0]);
        assert_string_equal(clean, cases[i][1]);
    }
}

static void a_shell_reads_quoted_words_back(void **state)
{
    (void)state;
    unsigned seed = 1;
    char **words = NULL;
    arrput(words, string_copy("printf"));
    arrput(words, string_copy("%s/"));
    AUTO_FREE char *expected = NULL;
    for (int i = 0; i < 300; i++) {
        static const char awkward[] = "a '\"\\$`*~#;!";
        char word[8] = {0};
        for (int j = rand_r(&seed) % 8; j-- > 0;)
            word[j] = i % 2 ? awkward[rand_r(&seed) % strlen(awkward)] : 1 + rand_r(&seed) % 255;
        arrput(words, string_copy(word));
        string_append(&expected, "%s/", word);
    }
    AUTO_FREE char *line = text_quote_command(words);
    AUTO_FREE char *clean = text_clean_line(line);
    assert_string_equal(line, clean);
    strings_free(words);

    setenv("LINE", line, 1);
    FILE *shell = popen("bash -c \"$LINE\"", "r");
    char printed[4096] = {0};
    assert_true(fread(printed, 1, sizeof printed - 1, shell) > 0);
    assert_int_equal(pclose(shell), 0);
    assert_string_equal(printed, expected);
}

static void width_counts_columns(void **state)
{
    (void)state;
    assert_int_equal(text_width("e\u0301\u691c"), 3);
    assert_int_equal(text_fit("a\u691cb", 2), 1);
    assert_int_equal(text_fit("a\u691cb", 3), 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cleaning_keeps_text_and_drops_the_rest),
        cmocka_unit_test(a_shell_reads_quoted_words_back),
        cmocka_unit_test(width_counts_columns),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
