/* What the files for CTest share. Tests are items of the JSON that ctest --show-only prints. */
#pragma once

#include "harness/scenario/scenario.h"

/* A property's value, or NULL. */
const cJSON *ctest_property(const cJSON *test, const char *name);

/* Makes a test run with its ENVIRONMENT and its ENVIRONMENT_MODIFICATION. False if it cannot. */
bool ctest_apply_environment(const cJSON *test, char ***env);

/* A list of CMake's expressions as one POSIX expression, or NULL if none means the same. */
char *ctest_translate_patterns(const cJSON *patterns);

/* An stb_ds array of the tests that set up or clean up a fixture, among `tests`. */
struct fixture_test *ctest_fixtures_find(const cJSON *tests);
void ctest_fixtures_free(struct fixture_test *fixture_tests);
bool ctest_is_fixture(const cJSON *test);

/* Appends to two stb_ds arrays the names of those that `test` needs, in the order to run them. */
void ctest_fixtures_plan(struct fixture_test *fixture_tests, const cJSON *test,
                         const char ***setups, const char ***cleanups);
