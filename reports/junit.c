/* junit.xml: a test case for each cell, such that a CI server agrees with the exit status. */
#include "harness/common/memory.h"
#include "harness/common/text.h"
#include "reports/formats.h"
#include "reports/markup.h"
#include "reports/plain.h"
#include "reports/wording.h"

enum outcome { PASSED, FAILED, ERRED, SKIPPED, OUTCOMES };

struct suite {
    FILE *cases;
    struct topics topics;
    long counts[OUTCOMES];
    double seconds;
    struct {
        char *key;
        int value;
    } * uses; /* of each class and name */
};

struct test_case {
    const char *class, *name, *type, *message, *text;
    enum outcome outcome;
    double seconds;
};

static void write_attribute(FILE *out, const char *name, const char *value)
{
    AUTO_FREE char *line = text_clean_line(value);
    fprintf(out, " %s=\"", name);
    write_markup(out, line);
    fputc('"', out);
}

static void add_case(struct suite *suite, struct test_case test)
{
    static const char *const elements[] = {"system-out", "failure", "error", "skipped"};
    /* Servers drop or mix up cases of the same name, and cleaning can make two names alike. */
    AUTO_FREE char *class = text_clean_line(test.class);
    AUTO_FREE char *name = text_clean_line(test.name);
    AUTO_FREE char *key = string_format("%s\n%s", class, name);
    int use = shget(suite->uses, key) + 1;
    shput(suite->uses, key, use);
    if (use > 1)
        string_append(&name, " #%d", use);

    FILE *out = suite->cases;
    fputs("  <testcase", out);
    write_attribute(out, "classname", class);
    write_attribute(out, "name", name);
    fprintf(out, " time=\"%.3f\">\n   <%s", test.seconds, elements[test.outcome]);
    if (test.outcome == FAILED || test.outcome == ERRED)
        write_attribute(out, "type", test.type);
    if (test.outcome != PASSED)
        write_attribute(out, "message", test.message);
    fputc('>', out);
    write_markup(out, test.text);
    fprintf(out, "</%s>\n  </testcase>\n", elements[test.outcome]);
    suite->counts[test.outcome]++;
    suite->seconds += test.seconds;
}

static void add_cell(struct suite *suite, const struct result *result,
                     const struct cell_result *cell, const char *folder)
{
    static const enum outcome outcomes[] = {
        [VERDICT_PASS] = PASSED,   [VERDICT_FAIL] = FAILED,  [VERDICT_REPRODUCED] = PASSED,
        [VERDICT_MISSED] = FAILED, [VERDICT_SKIP] = SKIPPED, [VERDICT_ERROR] = ERRED,
        [VERDICT_UNTESTED] = ERRED};
    static const enum outcome of_comparison[] = {[COMPARISON_FIXED] = PASSED,
                                                 [COMPARISON_STILL_FAILS] = FAILED,
                                                 [COMPARISON_INCONCLUSIVE] = ERRED};
    /* A suite's test goes by its own name, and its class says where it ran. */
    struct cell_result setting = *cell;
    setting.test = NULL;
    AUTO_FREE char *name = say_cell(&setting);
    AUTO_FREE char *effort = cell->verdict == VERDICT_PASS ? NULL : say_effort(cell);
    AUTO_FREE char *text = plain_cell_text(cell, &suite->topics, folder);
    const struct finding *finding = cell_open_finding(cell);
    AUTO_FREE char *summary = finding ? say_summary(finding) : NULL;
    struct test_case test = {.class = cell->test ? name : cell->scenario ?: "jostle",
                             .name = cell->test ?: name,
                             .type = verdict_names[cell->verdict],
                             .message = cell->reason ? cell->reason : effort,
                             .text = text,
                             .outcome = outcomes[cell->verdict],
                             .seconds = cell->seconds};
    if (cell->verdict == VERDICT_FAIL && finding) {
        test.type = finding_kind_names[finding->kind];
        test.message = summary;
    }
    /* In a comparison the old build is meant to fail, and the new one carries the verdict. */
    if (result->comparison && cell == &arrlast(result->cells)) {
        test.outcome = of_comparison[result->comparison->verdict];
        test.type = comparison_verdict_names[result->comparison->verdict];
        test.message = result->comparison->reason;
    } else if (result->comparison && test.outcome == FAILED) {
        test.outcome = PASSED;
    }
    add_case(suite, test);
}

static void add_problem(struct suite *suite, const char *name, const char *problem)
{
    add_case(suite, (struct test_case){.class = "jostle",
                                       .name = name,
                                       .type = "incomplete",
                                       .message = problem,
                                       .text = problem,
                                       .outcome = ERRED});
}

void write_junit(FILE *out, const struct result *result, const char *folder)
{
    AUTO_FREE char *cases = NULL;
    size_t length;
    struct suite suite = {.cases = open_memstream(&cases, &length),
                          .topics = topics_gather(result)};
    sh_new_strdup(suite.uses);
    EACH (cell, result->cells)
        add_cell(&suite, result, cell, folder);
    EACH (problem, result->problems)
        add_problem(&suite, "the run is complete", *problem);
    if (result->interrupted)
        add_problem(&suite, "the run was not interrupted", result->interrupted);
    fclose(suite.cases);
    shfree(suite.uses);
    topics_release(&suite.topics);

    const long *counts = suite.counts;
    fputs("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n", out);
    fprintf(out,
            " <testsuite name=\"jostle\" tests=\"%ld\" failures=\"%ld\" errors=\"%ld\""
            " skipped=\"%ld\" time=\"%.3f\"",
            counts[PASSED] + counts[FAILED] + counts[ERRED] + counts[SKIPPED], counts[FAILED],
            counts[ERRED], counts[SKIPPED], suite.seconds);
    if (result->started)
        write_attribute(out, "timestamp", result->started);
    if (result->machine.host)
        write_attribute(out, "hostname", result->machine.host);
    fprintf(out, ">\n%s </testsuite>\n</testsuites>\n", cases);
}
