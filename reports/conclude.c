/* What only the whole run and its baseline can say of a finding: its tests, nights and novelty. */
#include "harness/common/memory.h"
#include "harness/result/schema.h"
#include "reports/attachments.h"
#include "reports/history.h"
#include "reports/reports.h"
#include "reports/wording.h"

/* Of more instances, only the shown one gets the lists, which keeps result.json linear in size. */
enum { MAX_INSTANCES_WITH_LISTS = 20 };

bool reports_adopt_baseline(struct result *baseline, const char *baseline_path, const char *out,
                            struct error *error)
{
    if (!baseline_path)
        return true;
    if (!baseline->history) { /* older versions stored none */
        struct topics topics = topics_gather(baseline);
        history_add_run(baseline, &topics);
        topics_release(&topics);
    }
    AUTO_FREE char *from = attachments_folder(baseline_path);
    return !out || history_keep_recipes(baseline, from, out, error);
}

static void inherit_history(struct result *result, const struct result *baseline)
{
    record_release_list(&past_record, &result->history);
    EACH (past, baseline->history)
        record_copy(&past_record, arraddnptr(result->history, 1), past);
    struct history_place *places = history_index(result->history);
    EACH (cell, result->cells)
        EACH (finding, cell->findings) {
            bool known = history_find(places, (struct instance){cell, finding}) >= 0;
            finding->novelty = known ? NOVELTY_KNOWN : NOVELTY_NEW;
        }
    shfree(places);
}

/* Puts each finding of the baseline in `gone` of its cell, for sift_gone to judge. */
static void presume_gone(struct result *result, const struct result *baseline)
{
    struct {
        char *key;
        struct cell_result *value;
    } *cells = NULL;
    sh_new_arena(cells);
    EACH (cell, result->cells) {
        record_release_list(&finding_record, &cell->gone);
        AUTO_FREE char *name = say_cell(cell);
        if (cell_was_searched(cell))
            shput(cells, name, cell);
    }
    EACH (old, baseline->cells) {
        AUTO_FREE char *name = old->findings ? say_cell(old) : NULL;
        struct cell_result *cell = name ? shget(cells, name) : NULL;
        EACH (finding, cell ? old->findings : NULL) {
            /* Its recipe and log belong to the baseline's folder. */
            struct finding gone = *finding;
            gone.recipe = gone.log = NULL;
            gone.novelty = NOVELTY_UNKNOWN;
            record_copy(&finding_record, arraddnptr(cell->gone, 1), &gone);
        }
    }
    shfree(cells);
}

static const struct past_finding *past_of(const struct result *result, struct history_place *places,
                                          struct instance instance)
{
    long at = history_find(places, instance);
    return at < 0 ? NULL : &result->history[at];
}

/* Keeps what no cell saw. This also corrects a shard, which knew only its own cells. */
static void sift_gone(struct result *result, struct history_place *places)
{
    EACH (cell, result->cells) {
        long kept = 0;
        EACH (finding, cell->gone) {
            const struct past_finding *past =
                past_of(result, places, (struct instance){cell, finding});
            bool seen = past && past->in_this_run && arrlast(past->nights).count;
            if (seen || !cell_was_searched(cell))
                finding_release(finding);
            else
                cell->gone[kept++] = *finding;
        }
        arrsetlen(cell->gone, kept);
    }
}

/* An stb_ds array that borrows the names. */
static char **list_tests(const struct topic *topic)
{
    char **tests = NULL;
    struct history_place *listed = NULL;
    EACH (instance, topic->instances) {
        char *test = instance->cell->test ?: instance->finding->test;
        if (test && shgeti(listed, test) < 0) {
            shput(listed, test, 0);
            arrput(tests, test);
        }
    }
    shfree(listed);
    return tests;
}

static void give_lists(const struct topic *topic, const struct past_finding *past)
{
    char **tests = list_tests(topic);
    EACH (instance, topic->instances) {
        struct finding *finding = instance->finding;
        record_release_list(&text_record, &finding->tests);
        record_release_list(&night_record, &finding->nights);
        if (finding != topic->shown.finding && arrlen(topic->instances) > MAX_INSTANCES_WITH_LISTS)
            continue;
        finding->tests = strings_copy(tests);
        EACH (night, past ? past->nights : NULL)
            record_copy(&night_record, arraddnptr(finding->nights, 1), night);
    }
    arrfree(tests);
}

void reports_conclude(struct result *result, const struct result *baseline)
{
    if (baseline) {
        inherit_history(result, baseline);
        presume_gone(result, baseline);
    }
    struct topics topics = topics_gather(result);
    history_add_run(result, &topics);
    topics_release(&topics);

    struct history_place *places = history_index(result->history);
    sift_gone(result, places);
    topics = topics_gather(result); /* again, since gone findings have moved */
    EACH (topic, topics.list)
        if (topic->shown.finding)
            give_lists(topic,
                       topic->kind == TOPIC_WARNING ? NULL : past_of(result, places, topic->shown));
    topics_release(&topics);
    shfree(places);
}
