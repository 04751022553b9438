/*
 * What a trial's output says about its tests. Knows GoogleTest, cmocka, Catch2, GLib and other TAP,
 * pytest, unittest, Rust and Go. Any bytes are safe. The caller frees what is returned.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct transcript {
    char **failed; /* an stb_ds array of names, each once, in order */
    char *running; /* the test that had begun and not ended when the output stopped, or NULL */
};

struct transcript transcript_read(const char *output);
void transcript_release(struct transcript *transcript);

/* Whether it says that every test passed, and has no complaint after the last. */
bool transcript_ends_in_pass(const char *output);

/* For a test that skipped itself: the reason that TAP gives, or else its telling line; or NULL. */
char *transcript_skip_reason(const char *output);

/* The output without the lines that belong to other tests. */
char *transcript_of_test(const char *output, const char *test);

/* telling_line.c. The line that best says what went wrong; `text` is NULL if there is none. */
struct telling_line {
    char *text;
    uint64_t words; /* a hash that leaves out numbers, paths and values; 0 if it tells no failure */
};
struct telling_line telling_line_find(const char *output);
