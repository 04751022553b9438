#include "reports/totals.h"

#include "harness/common/memory.h"
#include "reports/wording.h"

static void add_findings(char **text, const struct topics *topics)
{
    long unknown = 0;
    EACH (topic, topics->list)
        unknown += topic->kind == TOPIC_FAILURE && topic->shown.finding->novelty == NOVELTY_NEW;
    string_append(text, " (%s", say_count(topics->counts[TOPIC_FAILURE], "finding").text);
    if (unknown)
        string_append(text, ", %s new", say_number(unknown).text);
    string_append(text, ")");
}

/* "12 fail (2 findings), 1 error", or NULL. */
static char *list_verdicts(const struct topics *topics, bool unexpected)
{
    char *list = NULL;
    for (int verdict = 0; verdict < VERDICTS; verdict++) {
        if (!topics->verdicts[verdict] || verdict_is_unexpected(verdict) != unexpected)
            continue;
        string_append(&list, "%s%s %s", list ? ", " : "",
                      say_number(topics->verdicts[verdict]).text, verdict_names[verdict]);
        if (verdict == VERDICT_FAIL && topics->counts[TOPIC_FAILURE])
            add_findings(&list, topics);
    }
    return list;
}

char *say_outcome(const struct result *result, const struct topics *topics)
{
    if (result->comparison)
        return string_format("Verdict: %s", comparison_verdict_names[result->comparison->verdict]);
    AUTO_FREE char *bad = list_verdicts(topics, true), *rest = list_verdicts(topics, false);
    int status = result_exit_status(result);
    char *text;
    if (status == 0) {
        text = string_format("As expected: %s", rest);
    } else {
        const char *otherwise = result->problems || result->interrupted ? "the run is incomplete"
                                                                        : "no cell was tested";
        text = string_format("%s: %s", status == 1 ? "Not as expected" : "Not fully tested",
                             bad ?: otherwise);
        if (rest)
            string_append(&text, "; %s%s", bad ? "the rest: " : "", rest);
    }
    if (topics->counts[TOPIC_ACCEPTED])
        string_append(&text, "; %s",
                      say_count(topics->counts[TOPIC_ACCEPTED], "accepted finding").text);
    if (topics->counts[TOPIC_WARNING])
        string_append(&text, "; %s", say_count(topics->counts[TOPIC_WARNING], "warning").text);
    return text;
}

enum basis { DISTURBED, RUN_ONCE, NO_CONCURRENCY, NOT_DISTURBED, BASES };

static enum basis basis_of(const struct cell_result *cell)
{
    if (!cell->coverage)
        return cell->perturbed ? DISTURBED : NOT_DISTURBED;
    if (!cell->coverage->only_repeated)
        return DISTURBED;
    return cell->coverage->threads > 1 ? NOT_DISTURBED
           : cell->trials == 1         ? RUN_ONCE
                                       : NO_CONCURRENCY;
}

char **say_passes(const struct result *result)
{
    static const char *const words[] = {
        [DISTURBED] = "disturbed",
        [RUN_ONCE] = "with no concurrency, only run once",
        [NO_CONCURRENCY] = "with no concurrency, only repeated",
        [NOT_DISTURBED] = "only repeated, with no thread paused",
    };
    long counts[BASES] = {0}, would_gain = 0;
    EACH (cell, result->cells)
        if (cell->verdict == VERDICT_PASS) {
            counts[basis_of(cell)]++;
            would_gain += cell->coverage && cell->coverage->more_time_helps;
        }
    char **lines = NULL;
    for (int basis = 0; basis < BASES; basis++) {
        if (!counts[basis])
            continue;
        arrput(lines, string_format("%s %s", say_number(counts[basis]).text, words[basis]));
        if (basis == DISTURBED)
            string_append(&arrlast(lines), ", of which %s would gain from more time",
                          would_gain ? say_number(would_gain).text : "none");
    }
    return lines;
}
