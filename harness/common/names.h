/* Looking up what a user typed in a list of names that ends with NULL. */
#pragma once

/* The index, or -1. */
int names_find(const char *const *names, const char *typed);

/* The name that was probably meant, or NULL. */
const char *names_nearest(const char *const *names, const char *typed);

/* `did you mean "x"?`, or else `expected x, y or z`. The caller frees it. */
char *names_advise(const char *const *names, const char *typed);
