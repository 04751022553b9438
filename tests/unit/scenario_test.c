#include "harness/scenario/scenario.h"

#include "harness/common/files.h"
#include "harness/common/memory.h"
#include "harness/common/random.h"
#include "harness/common/text.h"
#include "harness/common/values.h"
#include "harness/scenario/per_trial.h"
#include "harness/scenario/services.h"
#include "harness/scenario/settings.h"

#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

#define FILE_OF(scenarios) "{'format': 1, 'scenarios': [" scenarios "]}"
#define WITH(settings) FILE_OF("{'name': 'a', 'command': 'x', " settings "}")
#define SERVICE(members) WITH("'services': {'command': 's {port}', " members "}")

static struct error error;

/* In these files ' stands for ", to spare the backslashes. */
static struct cell *expand(const char *source)
{
    AUTO_FREE char *text = string_copy(source);
    for (char *quote = text; (quote = strchr(quote, '\''));)
        *quote = '"';
    struct json json;
    error.text[0] = 0;
    struct cell *cells =
        json_parse(&json, "f", text, strlen(text), &error) ? scenario_expand(&json, "/base") : NULL;
    json_close(&json);
    return cells;
}

static void assert_words(char *const *words, int from, const char *expected)
{
    AUTO_FREE char *joined = string_copy("");
    for (int i = from; i < arrlen(words); i++)
        string_append(&joined, "%s%s", i > from ? "|" : "", words[i]);
    assert_string_equal(joined, expected);
}

static const char layered[] =
    "\xef\xbb\xbf{'format': 1, 'defaults': {'env': {'A': 1, 'B': '{variant}'}, 'time': "
    "'1m30s'},\r\n"
    "'scenarios': [{'name': 's', 'library': '{variant}.so', 'threads': [2, 8], 'iterations': 3,\r\n"
    "  'actors': ['f', {'function': 'g', 'threads': 1}], 'placement': ['free', 'single'],\r\n"
    "  'variants': {'lib': {'expect': {'signal': 'segv'}, 'requires': {'file': 'in'}},\r\n"
    "    'cmd': {'command': 'A=2 ./t -j{threads} {other}', 'threads': 4, 'placement': 'packed',\r\n"
    "            'directory': 'work', 'build': 'CC=cc make', 'time': 0.5}}}]}\r\n";

static void settings_are_layered_and_filled_in(void **state)
{
    (void)state;
    struct cell *cells = expand(layered);
    assert_string_equal(error.text, "");
    assert_int_equal(arrlen(cells), 5);
    const struct cell *hosted = &cells[3], *command = &cells[4];
    assert_true(hosted->workload.hosted && hosted->placement == PLACEMENT_SINGLE);
    assert_words(hosted->workload.command, 1,
                 "/base/lib.so|--actor|f:8|--actor|g:1|--iterations|3");
    assert_words(hosted->workload.env, 0, "A=1|B=lib");
    assert_string_equal(hosted->workload.directory, "/base");
    assert_string_equal(hosted->expect.signal, "SIGSEGV");
    assert_string_equal(hosted->requirements->file, "/base/in");
    assert_true(hosted->time == 90 && hosted->expect.fails);
    assert_words(command->workload.command, 0, "/base/t|-j4|{other}");
    assert_words(command->workload.env, 0, "A=2|B=cmd");
    assert_words(command->build, 0, "env|CC=cc|make");
    assert_string_equal(command->workload.directory, "/base/work");
    assert_true(command->time == 0.5 && !command->expect.fails && !command->workload.hosted);
    cells_free(cells);
}

static void services_are_filled_in_but_for_what_each_trial_decides(void **state)
{
    (void)state;
    struct cell *cells = expand(WITH(
        "'directory': 'work', 'threads': [2, 4], 'variants': {'old': {}, 'none': {'services': "
        "null}},"
        "'services': [{'command': 'A=1 ./db_{variant} -t {threads} -p {port}', 'env': {'B': 2}},"
        "  {'name': 'proxy', 'command': 'p', 'directory': '{scratch}', 'stop': 'usr1',"
        "   'ready': {'file': 'up'}}]"));
    assert_string_equal(error.text, "");
    const struct service *db = cells[1].workload.services, *proxy = db + 1;
    assert_words(db->command, 0, "/base/db_old|-t|4|-p|{port}");
    assert_words(db->env, 0, "A=1|B=2");
    assert_string_equal(db->directory, "/base/work");
    assert_string_equal(db->sign, "{port}");
    assert_true(db->ready == READY_PORT && db->stop == SIGTERM);
    assert_string_equal(proxy->directory, "{scratch}");
    assert_true(proxy->ready == READY_FILE && proxy->stop == SIGUSR1);
    assert_true(cells[1].workload.has_placeholders && !cells[1].threads_unused);
    assert_true(!cells[2].workload.services && !cells[2].workload.has_placeholders);
    cells_free(cells);
}

static void a_trial_fills_in_only_its_own_placeholders(void **state)
{
    (void)state;
    const char *text = "{port}:{port3} {scratch}/{{port}} ${port} {port9} {ports";
    struct per_trial values = {.ports = {11, 0, 33}, .scratch = "/{port}"};
    AUTO_FREE char *filled = per_trial_fill(text, &values);
    assert_string_equal(filled, "11:33 /{port}/{11} ${port} {port9} {ports");
    assert_int_equal(per_trial_in_text(text), 1 | 4 | USES_SCRATCH);
}

static void mistakes_are_named_with_their_place(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {" ", "f:1:2: the file is empty"},
        {"{'format': 1,\n 'scenarios': [],\n}", "f:2:17: JSON allows no comma"},
        {"{'format': 1} x", "f:1:15: syntax error"},
        {"{// note\n}", "f:1:2: JSON has no comments"},
        {"{'format': NaN}", "f:1:12: syntax error: text in JSON needs double quotes"},
        {"{'format': 1 'a': 2}", "is a comma, quote or bracket missing"},
        {"{'format': 01}", "malformed number"},
        {"{'format': 2, 'new': 1}", "f:1:2: format: format 2 is newer"},
        {"{'scenarios': []}", "lacks \"format\""},
        {FILE_OF(""), "scenarios: the list is empty"},
        {FILE_OF("{'command': 'x'}"), "scenarios[0]: \"name\" is missing"},
        {FILE_OF("{'name': 'a'}"), "nothing to run"},
        {FILE_OF("{'name': 'a', 'command': 'x'}, {'name': 'a'}"), "[1].name: an earlier scenario"},
        {FILE_OF("{'name': 'a', 'command': 'x | y'}"), "needs a shell"},
        {FILE_OF("{'name': 'a', 'command': ['x', null]}"), "command[1]: expected a string"},
        {FILE_OF("{'name': 'a', 'library': 'l', 'actors': 'f', 'max_growth': 9}"), "warm-up"},
        {WITH("\n  'treads': 2"),
         "f:2:3: scenarios[0].treads: unknown key; did you mean \"threads"},
        {WITH("'time': 1, 'time': 2"), "time: this key is repeated"},
        {WITH("'services': ['x']"), "services[0]: expected an object"},
        {WITH("'services': {'stop': 'INT'}"), "services: \"command\" is missing"},
        {WITH("'services': {'command': 's'}"), "\"ready\" must be one of"},
        {SERVICE("'ready': {'port': 1, 'file': 'f'}"), "ready: \"ready\" must be one of"},
        {SERVICE("'ready': {'prot': 1}"), "did you mean \"port"},
        {SERVICE("'ready': {'port': 65536}"), "ready.port: expected \"{port}\""},
        {SERVICE("'ready': {'port': null}"), "ready.port: expected a string"},
        {SERVICE("'ready': {'output': '('}"), "ready.output: "},
        {SERVICE("'ready': {'file': ''}"), "ready.file: this cannot be empty"},
        {SERVICE("'stop': 'SIGNONE'"), "is not a signal"},
        {SERVICE("'stop': 'SIGSEGV'"), "SIGSEGV is no clean end"},
        {SERVICE("'env': {'A': '{variant}'}"), "services: {variant} is used"},
        {WITH("'time': '5 parsecs'"), "not a duration"},
        {WITH("'threads': [1,\n1025]"), "f:2:1: scenarios[0].threads[1]: 1025 is not between"},
        {WITH("'threads': [2, 2]"), "value is repeated"},
        {WITH("'trials': 1.5"), "not a whole number"},
        {WITH("'trials': 1e999"), "not between"},
        {WITH("'env': {'A': '{threads}'}"), "env: {threads} is used in a scenario that has no"},
        {WITH("'env': {'A': 'a\\u0000b'}"), "cannot hold"},
        {WITH("'env': {'A': '\\uZZZZ'}"), "unknown escape"},
        {WITH("'failure': '('"), "not a POSIX extended expression"},
        {WITH("'expect': {'signal': 'SIGOOPS'}"), "not a signal"},
        {WITH("'requires': {'file': 'a', 'program': 'b'}"), "exactly one"},
        {WITH("'library': 'l'"), "not both"},
        {WITH("'tests': 'all'"), "expected \"auto\" or"},
        {WITH("'tests': {}"), "\"list\" is missing"},
        {FILE_OF("{'name': 'a', 'library': 'l', 'actors': 'f', 'tests': 'auto'}"), "not a library"},
        {WITH("'iterations': 5"), "not a command"},
        {WITH("'variants': {'v': {'placement': 'spred'}}"), "did you mean \"spread\""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_null(expand(cases[i][0]));
        if (!strstr(error.text, cases[i][1]))
            assert_string_equal(error.text, cases[i][1]);
    }
}

static struct cell *expand_grid(int scenarios)
{
    AUTO_FREE char *text = string_copy("{'format': 1, 'defaults': {'command': 'x', 'threads': [1");
    for (int i = 2; i <= 1000; i++)
        string_append(&text, ",%d", i);
    string_append(&text, "]}, 'scenarios': [");
    for (int i = 1; i <= scenarios; i++)
        string_append(&text, "{'name': '%d'}%s", i, i < scenarios ? "," : "]}");
    return expand(text);
}

static void the_limit_on_cells_is_exact(void **state)
{
    (void)state;
    struct cell *cells = expand_grid(SCENARIO_MAX_CELLS / 1000);
    assert_int_equal(arrlen(cells), SCENARIO_MAX_CELLS);
    cells_free(cells);
    assert_null(expand_grid(SCENARIO_MAX_CELLS / 1000 + 1));
    assert_non_null(strstr(error.text, "limit of 100000 cells"));
}

static void a_damaged_file_gives_whole_cells_or_a_placed_error(void **state)
{
    (void)state;
    static const char alphabet[] = "{}[],:'\\ 0-9ex/\xff";
    struct random random = {1};
    for (int round = 0; round < 5000; round++) {
        AUTO_FREE char *text = string_copy(layered);
        for (int edits = 1 + round % 2; edits--;)
            text[random_below(&random, sizeof layered - 1)] =
                alphabet[random_below(&random, sizeof alphabet)];
        struct cell *cells = expand(text);
        assert_true(cells ? !*error.text : !strncmp(error.text, "f:", 2));
        EACH (cell, cells)
            assert_true(cell->scenario && cell->workload.command && *cell->workload.command);
        cells_free(cells);
    }
}

static void durations_and_sizes_mean_what_they_say(void **state)
{
    (void)state;
    static const char *const wrong[] = {"",     "0",  "-1",   "nan", "1e3",
                                        "0x10", "5x", "1m30", "1 2", "s"};
    struct random random = {2};
    double seconds;
    long bytes;
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        assert_false(parse_duration(wrong[i], &seconds, &error) ||
                     parse_bytes(wrong[i], &bytes, &error));
    for (int round = 0; round < 1000; round++) {
        int a = (int)random_below(&random, 100), b = 1 + (int)random_below(&random, 999);
        AUTO_FREE char *time = string_format("%dh%dm %d ms", a, b, b);
        AUTO_FREE char *size = string_format("%dMB", b);
        assert_true(parse_duration(time, &seconds, &error) && parse_bytes(size, &bytes, &error));
        assert_int_equal((long)(seconds * 1000 + 0.25), a * 3600000L + b * 60001L);
        assert_int_equal(bytes, (long)b << 20);
    }
}

static void quoted_words_split_back_into_themselves(void **state)
{
    (void)state;
    static const char alphabet[] = "ab '\"\\$|=*;";
    struct random random = {3};
    for (int round = 0; round < 2000; round++) {
        char word[8] = "", **env = NULL, **words = NULL;
        for (size_t i = 0; i + 1 < sizeof word; i++)
            word[i] = alphabet[random_below(&random, sizeof alphabet)];
        AUTO_FREE char *quoted = text_quote_word(word);
        AUTO_FREE char *line = string_format("V=\"a \\\"b\" x %s W=1", quoted);
        AUTO_FREE char *expected = string_format("x|%s|W=1", word);
        assert_true(parse_command(line, &env, &words, &error));
        assert_words(env, 0, "V=a \"b");
        assert_words(words, 0, expected);
        strings_free(env);
        strings_free(words);
    }
}

static void the_schema_lists_what_the_reader_accepts(void **state)
{
    (void)state;
    const char **keys = settings_keys(NULL);
    const struct {
        const char *definition, *const *names;
    } lists[] = {
        {"settings", keys},
        {"expect", expect_keys},
        {"requirement", requirement_keys},
        {"actor", actor_keys},
        {"service", service_keys},
        {"ready", readiness_keys},
        {"placement", placement_names},
        {"perturb", perturb_names},
        {"kind", failure_kind_names + 1},
    };
    AUTO_FREE char *path = path_join(getenv("ROOT") ?: ".", "share/jostle.schema.json");
    struct json schema;
    assert_true(json_open(&schema, path, 1 << 20, &error));
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        const cJSON *definition = json_get(json_get(schema.root, "$defs"), lists[i].definition);
        const cJSON *members = json_get(definition, "properties") ?: json_get(definition, "enum");
        int count = 0, index;
        while (lists[i].names[count])
            count++;
        assert_int_equal(cJSON_GetArraySize(members), count);
        if (cJSON_IsObject(members))
            json_object(&schema, members, lists[i].names);
        else
            JSON_EACH (name, members)
                json_choice(&schema, name, lists[i].names, &index);
        assert_string_equal(schema.failed ? error.text : "", "");
    }
    json_close(&schema);
    arrfree(keys);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(settings_are_layered_and_filled_in),
        cmocka_unit_test(services_are_filled_in_but_for_what_each_trial_decides),
        cmocka_unit_test(a_trial_fills_in_only_its_own_placeholders),
        cmocka_unit_test(mistakes_are_named_with_their_place),
        cmocka_unit_test(the_limit_on_cells_is_exact),
        cmocka_unit_test(a_damaged_file_gives_whole_cells_or_a_placed_error),
        cmocka_unit_test(durations_and_sizes_mean_what_they_say),
        cmocka_unit_test(quoted_words_split_back_into_themselves),
        cmocka_unit_test(the_schema_lists_what_the_reader_accepts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
