/* The settings of one variant: the file's defaults, then its scenario's, then its own. */
#pragma once

#include "harness/scenario/scenario.h"

/* These come first in the table of settings.c; those of a library workload stay together. */
enum setting {
    SETTING_COMMAND,
    SETTING_LIBRARY,
    SETTING_SETUP,
    SETTING_ACTORS,
    SETTING_CHECK,
    SETTING_ITERATIONS,
    SETTING_MAX_GROWTH,
    SETTING_ENV,
    SETTING_BUILD,
    SETTING_RESET,
    SETTING_REQUIRES,
    SETTING_TESTS,
    SETTING_SERVICES,
    SETTINGS_NAMED,
};

enum { ACTOR_THREADS_OR_ONE = 0, ACTOR_THREADS_OF_CELL = -1 };

struct actor {
    char *function;
    int threads;
};

struct settings {
    struct cell cell;   /* what the cells share, with placeholders and paths as written */
    char **command_env; /* from the front of a command string, so it goes when the command does */
    int *threads, *placements;
    char *description;
    char *library, *setup, *check;
    struct actor *actors;
    long iterations, max_growth;
    const cJSON *source[SETTINGS_NAMED]; /* what set each one last, to blame in errors */
};

/* The keys of all settings, then `others`: an stb_ds array ended by NULL. The caller frees it. */
const char **settings_keys(const char *const *others);

/* The keys of the objects inside settings. */
extern const char *const expect_keys[], *const requirement_keys[], *const actor_keys[];

/* Lays the settings in an object, which may be NULL, over those so far, skipping other keys. */
bool settings_read(struct json *json, const cJSON *object, struct settings *settings);

void settings_release(struct settings *settings);

/* The readers that services share. A field is a heap string, or for `env` an stb_ds array of them.
 */
bool settings_read_text(struct json *json, const cJSON *item, void *field);
bool settings_read_env(struct json *json, const cJSON *item, void *field);
bool settings_read_signal(struct json *json, const cJSON *item, char **name);
bool settings_read_words(struct json *json, const cJSON *item, char ***env, char ***words);
char *settings_text_or_number(struct json *json, const cJSON *item);
