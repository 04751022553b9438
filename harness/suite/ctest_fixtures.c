/*
 * Which set-ups and clean-ups a CTest test needs. CTest has already turned fixtures into DEPENDS,
 * so the order is that of a depth-first walk over those.
 */
#include "harness/suite/ctest.h"

#include "harness/common/memory.h"
#include "harness/suite/listing.h"

/* An entry of an stb_ds map, by the test's name. */
struct fixture_test {
    const char *key;
    const cJSON *test;
    long *earlier; /* the entries that it depends on */
};

struct plan_walk {
    struct fixture_test *all;
    const cJSON **users; /* the test and its set-ups, whose fixtures need cleaning up */
    struct {
        long key;
        bool value;
    } * visited;
};

bool ctest_is_fixture(const cJSON *test)
{
    return ctest_property(test, "FIXTURES_SETUP") || ctest_property(test, "FIXTURES_CLEANUP");
}

static long *find_earlier(struct fixture_test *all, const cJSON *test)
{
    long *earlier = NULL;
    JSON_EACH (name, ctest_property(test, "DEPENDS")) {
        long index = shgeti(all, cJSON_GetStringValue(name) ?: "");
        if (index >= 0)
            arrput(earlier, index);
    }
    return earlier;
}

struct fixture_test *ctest_fixtures_find(const cJSON *tests)
{
    struct fixture_test *all = NULL;
    JSON_EACH (test, tests) {
        struct fixture_test entry = {.key = listed_text(test, "name"), .test = test};
        if (ctest_is_fixture(test))
            shputs(all, entry);
    }
    for (long i = 0; i < shlen(all); i++)
        all[i].earlier = find_earlier(all, all[i].test);
    return all;
}

void ctest_fixtures_free(struct fixture_test *fixture_tests)
{
    for (long i = 0; i < shlen(fixture_tests); i++)
        arrfree(fixture_tests[i].earlier);
    shfree(fixture_tests);
}

static bool is_first_visit(struct plan_walk *walk, long index)
{
    if (hmgeti(walk->visited, index) >= 0)
        return false;
    hmput(walk->visited, index, true);
    return true;
}

static void add_setup(struct plan_walk *walk, long index, const char ***names)
{
    const struct fixture_test *entry = &walk->all[index];
    if (!ctest_property(entry->test, "FIXTURES_SETUP") || !is_first_visit(walk, index))
        return;
    EACH (earlier, entry->earlier)
        add_setup(walk, *earlier, names);
    arrput(*names, entry->key);
    arrput(walk->users, entry->test);
}

static bool cleans_up_for(const cJSON *cleanup, const cJSON **users)
{
    JSON_EACH (cleaned, ctest_property(cleanup, "FIXTURES_CLEANUP"))
        EACH (user, users)
            JSON_EACH (required, ctest_property(*user, "FIXTURES_REQUIRED"))
                if (cJSON_Compare(cleaned, required, true))
                    return true;
    return false;
}

static void add_cleanup(struct plan_walk *walk, long index, const char ***names)
{
    const struct fixture_test *entry = &walk->all[index];
    if (!cleans_up_for(entry->test, walk->users) || !is_first_visit(walk, index))
        return;
    EACH (earlier, entry->earlier)
        add_cleanup(walk, *earlier, names);
    arrput(*names, entry->key);
}

void ctest_fixtures_plan(struct fixture_test *fixture_tests, const cJSON *test,
                         const char ***setups, const char ***cleanups)
{
    if (!fixture_tests ||
        !(ctest_property(test, "DEPENDS") || ctest_property(test, "FIXTURES_REQUIRED")))
        return;
    struct plan_walk walk = {.all = fixture_tests};
    arrput(walk.users, test);
    long *earlier = find_earlier(fixture_tests, test);
    EACH (index, earlier)
        add_setup(&walk, *index, setups);
    for (long i = 0; i < shlen(fixture_tests); i++)
        add_cleanup(&walk, i, cleanups);
    arrfree(earlier);
    arrfree(walk.users);
    hmfree(walk.visited);
}
