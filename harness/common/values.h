/* Values as users type them, in options and in files. An error says what would have been right. */
#pragma once

#include "harness/common/error.h"

#define SHORTEST_DURATION 1e-6
#define LONGEST_DURATION (366 * 86400.0)

/* "250ms", "5s", "2m", "1h", "1m30s" or bare seconds. More than zero, and at most a year. */
bool parse_duration(const char *text, double *seconds, struct error *error);

/* "512KB", "2MB", "1GiB" or bare bytes; each unit is 1024 of the last. From 1 byte to 1 TB. */
bool parse_bytes(const char *text, long *bytes, struct error *error);

bool parse_count(const char *text, long low, long high, long *count, struct error *error);

/* Whether this compiles as a POSIX extended expression. */
bool check_pattern(const char *pattern, struct error *error);

/* ^ and $ match at each line. A NULL text matches nothing. */
bool pattern_matches(const char *pattern, const char *text);

/*
 * Splits a command as a shell would, but expands nothing and refuses unquoted operators such as |.
 * Appends heap strings to the stb_ds arrays: leading NAME=value words to `env`, and the rest, of
 * which there is at least one, to `words`. On failure, too, the caller frees both.
 */
bool parse_command(const char *text, char ***env, char ***words, struct error *error);
