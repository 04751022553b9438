/* Making untrusted bytes fit to show. The caller frees each string returned; none is NULL. */
#pragma once

/*
 * Valid UTF-8 with no control character but tab and newline. Colour and cursor sequences are
 * dropped, and whatever else is unfit becomes U+FFFD. NULL gives "".
 */
char *text_clean(const char *bytes);

/* The same on one line: tabs and newlines become spaces. */
char *text_clean_line(const char *bytes);

/* One word that a shell reads back as the same bytes. The quoted form is itself clean. */
char *text_quote_word(const char *word);

/* An stb_ds array of words as a line to paste into a shell. */
char *text_quote_command(char *const *words);

/* With each `old`, which is not empty, replaced. */
char *text_replace(const char *text, const char *old, const char *new);

/* The terminal columns that clean text takes. */
int text_width(const char *text);

/* How many bytes of clean text fit in so many columns. */
int text_fit(const char *text, int columns);
