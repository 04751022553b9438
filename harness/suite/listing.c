#include "harness/suite/listing.h"

#include "harness/common/files.h"
#include "harness/common/memory.h"
#include "harness/common/text.h"
#include "harness/program/elf_file.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define SAVED_OUTPUT "stdout"
enum { SHOWN_BYTES = 4096 };
/* A quick listing does little more than a trial does, so a limit on trials scales its own. */
static const double QUICK_TIMEOUT = 60, QUICK_TIMEOUT_IN_TRIALS = 10;

struct listed_test {
    struct cell cell;
    char *origin;
    long position;
};

/* The caller frees it. */
static char *read_tail(const char *path)
{
    char *tail = allocate(SHOWN_BYTES + 1);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return tail;
    off_t size = lseek(file, 0, SEEK_END);
    if (pread(file, tail, SHOWN_BYTES, size > SHOWN_BYTES ? size - SHOWN_BYTES : 0) < 0)
        *tail = '\0';
    close(file);
    return tail;
}

char *listing_run(struct listing *listing, const struct workload *place, char **command,
                  enum listing_speed speed)
{
    AUTO_FREE char *saved = path_join(listing->scratch, SAVED_OUTPUT);
    AUTO_FREE char *shown = text_quote_command(command);
    double for_trials = listing->suite->timeout;
    double quick = for_trials > 0 ? QUICK_TIMEOUT_IN_TRIALS * for_trials : QUICK_TIMEOUT;
    struct chore chore = {
        .workload = {.command = command,
                     .env = place->env,
                     .directory = place->directory,
                     .has_placeholders = place->has_placeholders},
        .timeout = speed == LISTING_QUICK ? quick : CHORE_BUILD_TIMEOUT,
        .save_to = saved,
    };
    struct chore_end end = chore_run(listing->supervisor, &chore);
    strings_free(command);
    free(listing->output);
    listing->output = end.ok ? NULL : read_tail(saved);
    string_append(&listing->output, "%s", end.output);
    free(end.output);
    listing->ending = end.ending;
    if (!end.ok) {
        fail(listing->error, "the listing of tests %s: %s", end.how.text, shown);
        return NULL;
    }
    size_t length;
    char *text = listing_read(listing, SAVED_OUTPUT, &length);
    if (!text || strlen(text) == length)
        return text;
    free(text);
    fail(listing->error, "the listing of tests has a NUL byte, so it is not text: %s", shown);
    return NULL;
}

char *listing_read(struct listing *listing, const char *name, size_t *length)
{
    AUTO_FREE char *path = path_join(listing->scratch, name);
    return file_read(path, CHORE_MAX_SAVED_BYTES, length, listing->error);
}

const char *listed_text(const cJSON *object, const char *key)
{
    return cJSON_GetStringValue(json_get(object, key)) ?: "";
}

struct cell *listing_add(struct listing *listing, const char *name, const char *origin,
                         char **command)
{
    if (arrlen(listing->tests) >= listing->room) {
        strings_free(command);
        fail(listing->error, "the tests make more than the limit of %d cells", SCENARIO_MAX_CELLS);
        return NULL;
    }
    /* The suite's requirements and build step have been seen to, once for all of its tests. */
    struct cell model = *listing->suite;
    model.requirements = NULL;
    model.build = model.workload.command = NULL;
    model.tests = (struct test_source){0};
    struct listed_test test = {cell_copy(&model), string_copy(origin), arrlen(listing->tests)};
    test.cell.test = string_copy(name);
    test.cell.workload.command = command;
    arrput(listing->tests, test);
    return &arrlast(listing->tests).cell;
}

static int compare_tests(const void *first, const void *second)
{
    const struct listed_test *a = first, *b = second;
    return strcmp(a->cell.test, b->cell.test)
               ?: strcmp(a->origin ?: "", b->origin ?: "") ?: (int)(a->position - b->position);
}

/* Makes "name (origin)" of each of these namesakes, and numbers those that share an origin too. */
static void tell_apart(struct listed_test *tests, long count)
{
    bool origins_differ = !string_equal(tests[0].origin, tests[count - 1].origin);
    for (long i = 0, number = 0; i < count; i++) {
        number = i && string_equal(tests[i].origin, tests[i - 1].origin) ? number + 1 : 1;
        if (origins_differ && tests[i].origin)
            string_append(&tests[i].cell.test, " (%s)", tests[i].origin);
        if (number > 1)
            string_append(&tests[i].cell.test, " #%ld", number);
    }
}

/* A runner's own order may differ from machine to machine, and shards must agree on one. */
struct cell *listing_take_tests(struct listing *listing)
{
    struct listed_test *tests = listing->tests;
    long count = arrlen(tests);
    if (!tests)
        return NULL;
    qsort(tests, count, sizeof *tests, compare_tests);
    for (long first = 0, end = 0; first < count; first = end) {
        while (end < count && string_equal(tests[end].cell.test, tests[first].cell.test))
            end++;
        tell_apart(&tests[first], end - first);
    }
    struct cell *cells = NULL;
    EACH (test, tests) {
        arrput(cells, test->cell);
        test->cell = (struct cell){0};
    }
    return cells;
}

void listing_release(struct listing *listing)
{
    EACH (test, listing->tests) {
        cell_release(&test->cell);
        free(test->origin);
    }
    arrfree(listing->tests);
    free(listing->scratch);
    free(listing->output);
}

char *workload_path(const struct workload *workload, const char *path)
{
    AUTO_FREE char *joined = path_join(workload->directory ?: ".", path);
    return realpath(joined, NULL) ?: string_copy(joined);
}

void workload_move(struct workload *workload, const char *directory)
{
    free(workload->directory);
    workload->directory = string_copy(directory);
}

bool program_holds(const char *path, const char *section, const char *text)
{
    struct elf_file *file = elf_file_open(path);
    if (!file)
        return false;
    struct span span = elf_file_read_section(file, elf_file_section(file, section));
    bool found = span.bytes && memmem(span.bytes, span.size, text, strlen(text));
    free(span.bytes);
    elf_file_close(file);
    return found;
}
