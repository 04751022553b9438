#include "reports/history.h"

#include "harness/common/memory.h"
#include "harness/result/schema.h"
#include "reports/attachments.h"

#include <string.h>
#include <time.h>

enum {
    MAX_NIGHTS = 60,       /* of a finding; it is forgotten once none of them saw it */
    MAX_ABSENT_DAYS = 365, /* for one whose test is seldom searched, or no longer there */
};

static char *key_of(const struct past_finding *past)
{
    return result_key(past->scenario, past->variant, past->id ?: past->summary);
}

struct history_place *history_index(const struct past_finding *history)
{
    struct history_place *places = NULL;
    sh_new_arena(places);
    shdefault(places, -1);
    EACH (past, history) {
        AUTO_FREE char *key = key_of(past);
        shput(places, key, past - history);
    }
    return places;
}

long history_find(struct history_place *places, struct instance instance)
{
    AUTO_FREE char *key = result_key(instance.cell->scenario, instance.cell->variant,
                                     instance.finding->id ?: instance.finding->summary);
    return shget(places, key);
}

/*
 * Only a shrunk recipe has been replayed. The grades are coarse, so that a recipe for today's code
 * replaces an older one that was only a little better.
 */
static int recipe_grade(const struct past_finding *past)
{
    if (!past->recipe)
        return 0;
    if (!past->replay.failed)
        return 1;
    return 2 * past->replay.failed < past->replay.trials ? 2 : 3;
}

/* An entry without nights, which borrows its strings. */
static struct past_finding entry_for(struct instance instance)
{
    const struct finding *finding = instance.finding;
    return (struct past_finding){.scenario = instance.cell->scenario,
                                 .variant = instance.cell->variant,
                                 .test = instance.cell->test,
                                 .id = finding->id,
                                 .summary = finding->summary,
                                 .kind = finding->kind,
                                 .recipe = finding->recipe,
                                 .replay = finding->replay};
}

/* Makes `past` a copy of `better` in all but its nights. */
static void take_recipe(struct past_finding *past, struct past_finding better)
{
    struct night *nights = past->nights;
    past->nights = better.nights = NULL;
    record_release(&past_record, past);
    record_copy(&past_record, past, &better);
    past->nights = nights;
}

static void add_night(struct past_finding *past, const struct result *result, long count)
{
    struct night night = {string_copy(result->started), string_copy(result->commit), count};
    arrput(past->nights, night);
    past->in_this_run = true;
    long excess = arrlen(past->nights) > MAX_NIGHTS ? arrlen(past->nights) - MAX_NIGHTS : 0;
    for (long i = 0; i < excess; i++)
        record_release(&night_record, &past->nights[i]);
    arrdeln(past->nights, 0, excess);
}

static void add_sighting(struct past_finding *past, const struct result *result,
                         const struct topic *topic)
{
    struct past_finding best = entry_for(topic->shown);
    long count = 0;
    EACH (instance, topic->instances) {
        struct past_finding other = entry_for(*instance);
        best = recipe_grade(&other) > recipe_grade(&best) ? other : best;
        count += instance->finding->count ?: 1;
    }
    if (recipe_grade(&best) >= recipe_grade(past))
        take_recipe(past, best);
    add_night(past, result, count);
}

/* Adds an empty night to each finding that did not show although its test was searched. */
static void add_absences(struct result *result)
{
    struct history_place *searched = NULL;
    sh_new_arena(searched);
    EACH (cell, result->history ? result->cells : NULL) {
        AUTO_FREE char *key = result_key(cell->scenario, cell->variant, cell->test);
        if (cell_was_searched(cell))
            shput(searched, key, 0);
    }
    EACH (past, result->history) {
        AUTO_FREE char *key = result_key(past->scenario, past->variant, past->test);
        if (!past->in_this_run && shgeti(searched, key) >= 0)
            add_night(past, result, 0);
    }
    shfree(searched);
}

/* 0 if either time is unknown. */
static double days_between(const char *earlier, const char *later)
{
    struct tm from = {0}, to = {0};
    if (!earlier || !later || !strptime(earlier, "%F", &from) || !strptime(later, "%F", &to))
        return 0;
    return difftime(timegm(&to), timegm(&from)) / (24 * 60 * 60);
}

static bool is_remembered(const struct past_finding *past, const char *now)
{
    for (long i = arrlen(past->nights) - 1; i >= 0; i--)
        if (past->nights[i].count)
            return days_between(past->nights[i].started, now) <= MAX_ABSENT_DAYS;
    return false;
}

void history_add_run(struct result *result, const struct topics *topics)
{
    struct history_place *places = history_index(result->history);
    EACH (past, result->history)
        past->in_this_run = false;
    EACH (topic, topics->list) {
        if (!topic_is_finding(topic))
            continue;
        long at = history_find(places, topic->shown);
        add_sighting(at < 0 ? record_append(&past_record, &result->history) : &result->history[at],
                     result, topic);
    }
    shfree(places);
    add_absences(result);

    long kept = 0;
    EACH (past, result->history)
        if (is_remembered(past, result->started))
            result->history[kept++] = *past;
        else
            record_release(&past_record, past);
    arrsetlen(result->history, kept);
}

/* Shards may have had different baselines. The one that reaches furthest is believed. */
static bool reaches_further(const struct night *nights, const struct night *others)
{
    if (!arrlen(others))
        return true;
    int order = strcmp(arrlast(nights).started ?: "", arrlast(others).started ?: "");
    return order ? order > 0 : arrlen(nights) > arrlen(others);
}

bool history_merge(struct result *result, struct result *part, const char *from, const char *out,
                   struct error *error)
{
    struct history_place *places = history_index(result->history);
    bool in_place = attachments_same_folder(from, out), ok = true;
    EACH (past, part->history) {
        if (past->in_this_run && arrlen(past->nights))
            record_release(&night_record, &past->nights[--stbds_header(past->nights)->length]);
        if (!arrlen(past->nights))
            continue;
        AUTO_FREE char *key = key_of(past);
        long at = shget(places, key);
        struct past_finding *merged =
            at < 0 ? record_append(&past_record, &result->history) : &result->history[at];
        if (at < 0 || recipe_grade(past) > recipe_grade(merged)) {
            ok = ok && (in_place || attachments_keep(past, from, out, error));
            if (at < 0 || past->recipe)
                take_recipe(merged, *past);
        }
        if (reaches_further(past->nights, merged->nights)) {
            record_release_list(&night_record, &merged->nights);
            merged->nights = past->nights;
            past->nights = NULL;
        }
    }
    shfree(places);
    return ok;
}

bool history_keep_recipes(struct result *result, const char *from, const char *out,
                          struct error *error)
{
    EACH (past, result->history)
        if (!attachments_keep(past, from, out, error))
            return false;
    return true;
}
