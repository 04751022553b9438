#include "harness/recipe/format.h"

#include <limits.h>

static const char *const site_names[] = {"instruction", "call", "thread-start",
                                         "thread-end",  "exit", NULL};
static const char *const call_names[] = {CALLS(CALL_NAME) NULL};
static const char *const access_names[] = {"call", "read", "write", "update", NULL};
static const char *const shuffle_names[] = {"lockstep", "by-visit", "by-thread", "by-site", NULL};
_Static_assert(sizeof shuffle_names / sizeof *shuffle_names == SHUFFLE_KINDS + 1, "name each one");

const char *const when_names[] = {"before", "after", "halfway", NULL};
const char *const pause_keys[] = {"thread",  "when",        "visit", "until", "limit",
                                  "patient", "same_object", "at",    NULL};

#define RECIPE(key, member, kind)                                                                  \
    .name = (key), .offset = offsetof(struct recipe, member), .type = (kind)
#define ANCHOR(key, member, kind)                                                                  \
    .name = (key), .offset = offsetof(struct anchor, member), .type = (kind)
#define OTHER(key) .name = (key), .type = KEY_OTHER

static const struct key identity_keys[] = {
    {RECIPE("place", identity.place, KEY_HEX)},
    {RECIPE("test", identity.test, KEY_HEX)},
    {RECIPE("line", identity.line, KEY_HEX)},
    {RECIPE("assertion", identity.assertion, KEY_HEX)},
    {RECIPE("memory_error", identity.memory_error, KEY_FLAG)},
    {0},
};

static const struct key finding_keys[] = {
    {RECIPE("id", finding, KEY_TEXT)},
    {RECIPE("kind", kind, KEY_CHOICE), .names = failure_kind_names},
    {RECIPE("summary", summary, KEY_TEXT)},
    {.name = "identity", .type = KEY_GROUP, .group = identity_keys},
    {0},
};

const struct key recipe_keys[] = {
    {OTHER("format")},
    {.name = "finding", .type = KEY_GROUP, .group = finding_keys},
    {RECIPE("scenario", cell.scenario, KEY_TEXT)},
    {RECIPE("variant", cell.variant, KEY_TEXT)},
    {RECIPE("test", cell.test, KEY_TEXT)},
    {RECIPE("threads", cell.threads, KEY_INT), .high = INT_MAX},
    {RECIPE("placement", cell.placement, KEY_CHOICE), .names = placement_names, .always = true},
    {RECIPE("jobs", cell.jobs, KEY_INT), .high = CELL_MAX_JOBS},
    {RECIPE("hosted", cell.workload.hosted, KEY_FLAG)},
    {RECIPE("placeholders", cell.workload.has_placeholders, KEY_FLAG)},
    {RECIPE("serial", cell.serial, KEY_FLAG)},
    {RECIPE("failure", cell.failure, KEY_PATTERN)},
    {RECIPE("ignore", cell.ignore, KEY_PATTERN)},
    {RECIPE("variables", plan.variables, KEY_INT), .high = 100000},
    {RECIPE("poison", plan.poison, KEY_FLAG)},
    {RECIPE("shuffle", plan.shuffle, KEY_CHOICE), .names = shuffle_names},
    {OTHER("seed")},
    {OTHER("timeout")},
    {OTHER("command")},
    {OTHER("services")},
    {OTHER("reset")},
    {OTHER("env")},
    {OTHER("directory")},
    {OTHER("stdin")},
    {OTHER("setups")},
    {OTHER("cleanups")},
    {OTHER("root")},
    {OTHER("pauses")},
    {0},
};

static const struct key clue_keys[] = {
    {ANCHOR("key", key, KEY_HEX)},
    {ANCHOR("offset", offset, KEY_HEX)},
    {ANCHOR("symbol", symbol, KEY_HEX)},
    {ANCHOR("cold", cold, KEY_FLAG)},
    {ANCHOR("shape", shape, KEY_HEX)},
    {ANCHOR("function_size", function_size, KEY_INT), .high = INT_MAX},
    {ANCHOR("from_start", from_start, KEY_INT), .high = INT_MAX},
    {ANCHOR("line_in_function", line_in_function, KEY_INT), .high = INT_MAX},
    {ANCHOR("field", field, KEY_INT), .low = INT_MIN, .high = INT_MAX},
    {ANCHOR("size", size, KEY_INT), .high = UINT8_MAX},
    {ANCHOR("alike", alike, KEY_ORDINAL)},
    {ANCHOR("twin", twin, KEY_ORDINAL)},
    {ANCHOR("on_line", on_line, KEY_ORDINAL)},
    {0},
};

const struct key anchor_keys[] = {
    {ANCHOR("site", kind, KEY_CHOICE), .names = site_names, .always = true},
    {ANCHOR("call", call, KEY_CHOICE), .names = call_names},
    {ANCHOR("module", module, KEY_TEXT)},
    {ANCHOR("function", function, KEY_TEXT)},
    {ANCHOR("inlined", inlined, KEY_TEXT)},
    {ANCHOR("file", file, KEY_TEXT)},
    {ANCHOR("line", line, KEY_INT), .high = INT_MAX},
    {ANCHOR("source", source, KEY_TEXT)},
    {ANCHOR("access", access, KEY_CHOICE), .names = access_names},
    {ANCHOR("target", target, KEY_TEXT)},
    {.name = "clues", .type = KEY_GROUP, .group = clue_keys},
    {0},
};
