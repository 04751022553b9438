/* Clean text as XML or HTML. `before` and `after` are markup, and are written as they are. */
#pragma once

#include <stdio.h>

/* Fit for an element or an attribute in double quotes. NULL writes nothing. */
void write_markup(FILE *out, const char *text);

/* Writes nothing if `text` is NULL or empty. */
void write_between(FILE *out, const char *before, const char *text, const char *after);

/* The same for a string made for the purpose, which it frees. */
void write_made(FILE *out, const char *before, char *text, const char *after);

/* The same for each of an stb_ds array. */
void write_each(FILE *out, const char *before, char *const *texts, const char *after);

/* `name` is one of our own words, and also its class. */
void write_badge(FILE *out, const char *name);

/* What a trial printed, under a heading; only its ends if it is long. */
void write_output(FILE *out, const char *title, const char *text);
