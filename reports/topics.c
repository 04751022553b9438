#include "reports/topics.h"

#include "harness/common/memory.h"
#include "harness/common/text.h"

/* Up to this many cells in trouble are told one by one, since each has its own output. */
enum { FEW_TROUBLES = 5 };

struct topic_of_finding {
    const struct finding *key;
    const struct topic *value;
};

struct gathering {
    struct topic *list;
    struct {
        char *key;
        long value;
    } * places; /* in `list` */
};

static double replay_rate(const struct finding *finding)
{
    return finding->recipe ? (double)finding->replay.failed / (double)(finding->replay.trials + 1)
                           : -1;
}

bool finding_explains_better(const struct finding *one, const struct finding *other)
{
    if (!one->diagnosis != !other->diagnosis)
        return one->diagnosis;
    return replay_rate(one) > replay_rate(other);
}

bool result_is_suite(const struct result *result)
{
    return !result->comparison &&
           (arrlen(result->cells) != 1 || !result->mode || string_equal(result->mode, "run"));
}

const struct finding *cell_open_finding(const struct cell_result *cell)
{
    EACH (finding, cell->findings)
        if (!finding->accepted)
            return finding;
    return NULL;
}

bool verdict_is_unexpected(enum verdict verdict)
{
    return verdict == VERDICT_FAIL || verdict == VERDICT_MISSED || verdict == VERDICT_ERROR ||
           verdict == VERDICT_UNTESTED;
}

bool cell_was_searched(const struct cell_result *cell)
{
    return cell->trials && cell->verdict != VERDICT_SKIP && cell->verdict != VERDICT_ERROR &&
           cell->verdict != VERDICT_UNTESTED;
}

bool topic_is_finding(const struct topic *topic)
{
    return topic->kind == TOPIC_FAILURE || topic->kind == TOPIC_ACCEPTED ||
           topic->kind == TOPIC_EXPECTED;
}

/* Takes over `key`. A finding that fails any of its cells is told as a failure. */
static void add(struct gathering *gathering, char *key, enum topic_kind kind,
                struct instance instance, const char *text)
{
    long place = shget(gathering->places, key);
    if (place < 0 || !gathering->list) {
        place = arrlen(gathering->list);
        shput(gathering->places, key, place);
        arrput(gathering->list, ((struct topic){.kind = kind, .shown = instance, .text = text}));
    }
    struct topic *topic = &gathering->list[place];
    free(key);
    if (kind < topic->kind || (kind == topic->kind && instance.finding &&
                               finding_explains_better(instance.finding, topic->shown.finding))) {
        topic->kind = kind;
        topic->shown = instance;
    }
    topic->cells += !topic->instances || arrlast(topic->instances).cell != instance.cell;
    arrput(topic->instances, instance);
}

static void add_findings(struct gathering *gathering, struct cell_result *cell,
                         struct finding *findings, enum topic_kind list)
{
    EACH (finding, findings) {
        AUTO_FREE char *key =
            result_key(cell->scenario, cell->variant, finding->id ?: finding->summary);
        enum topic_kind kind = list != TOPIC_FAILURE                  ? list
                               : finding->accepted                    ? TOPIC_ACCEPTED
                               : verdict_is_unexpected(cell->verdict) ? TOPIC_FAILURE
                                                                      : TOPIC_EXPECTED;
        add(gathering, string_format("%d %s", list, key), kind, (struct instance){cell, finding},
            NULL);
    }
}

/* Cells share a topic if their `text` and `distinction` are the same. */
static void add_reason(struct gathering *gathering, struct cell_result *cell, enum topic_kind kind,
                       long distinction, const char *text)
{
    add(gathering, string_format("%d %ld %s", kind, distinction, text ?: ""), kind,
        (struct instance){cell, NULL}, text);
}

static bool is_in_trouble(const struct cell_result *cell)
{
    return cell->verdict == VERDICT_ERROR || cell->verdict == VERDICT_MISSED ||
           (cell->verdict == VERDICT_FAIL && !cell_open_finding(cell));
}

static long urgency(const struct topic *topic)
{
    return topic->shown.finding ? topic->shown.finding->novelty == NOVELTY_NEW : topic->cells;
}

static int compare_topics(const void *a, const void *b)
{
    const struct topic *left = a, *right = b;
    if (left->kind != right->kind)
        return left->kind < right->kind ? -1 : 1;
    if (urgency(left) != urgency(right))
        return urgency(left) > urgency(right) ? -1 : 1;
    const struct instance *one = &left->shown, *other = &right->shown;
    if (one->cell != other->cell)
        return one->cell < other->cell ? -1 : 1;
    return (one->finding > other->finding) - (one->finding < other->finding);
}

struct topics topics_gather(const struct result *result)
{
    struct gathering gathering = {0};
    sh_new_arena(gathering.places);
    shdefault(gathering.places, -1);
    long troubles = 0;
    EACH (cell, result->cells)
        troubles += is_in_trouble(cell);
    EACH (cell, result->cells) {
        add_findings(&gathering, cell, cell->findings, TOPIC_FAILURE);
        add_findings(&gathering, cell, cell->warnings, TOPIC_WARNING);
        add_findings(&gathering, cell, cell->gone, TOPIC_GONE);
        if (is_in_trouble(cell))
            add_reason(&gathering, cell, TOPIC_TROUBLE,
                       troubles <= FEW_TROUBLES ? cell - result->cells : cell->verdict,
                       cell->reason);
        if (cell->verdict == VERDICT_UNTESTED)
            add_reason(&gathering, cell, TOPIC_UNTESTED, 0, cell->reason);
        if (cell->verdict == VERDICT_SKIP)
            add_reason(&gathering, cell, TOPIC_SKIP, 0, cell->reason);
        EACH (note, cell->notes)
            add_reason(&gathering, cell, TOPIC_NOTE, 0, *note);
    }
    shfree(gathering.places);

    struct topics topics = {.list = gathering.list};
    EACH (cell, result->cells)
        topics.verdicts[cell->verdict]++;
    if (topics.list)
        qsort(topics.list, arrlen(topics.list), sizeof *topics.list, compare_topics);
    EACH (topic, topics.list) {
        topics.counts[topic->kind]++;
        EACH (instance, topic->instances)
            if (instance->finding)
                hmput(topics.index, instance->finding, topic);
    }
    return topics;
}

void topics_release(struct topics *topics)
{
    EACH (topic, topics->list)
        arrfree(topic->instances);
    arrfree(topics->list);
    hmfree(topics->index);
}

const struct topic *topics_find(const struct topics *topics, const struct finding *finding)
{
    struct topic_of_finding *index = topics->index; /* stb_ds assigns to it */
    return hmget(index, finding);
}
