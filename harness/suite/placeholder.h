/* Putting a test's name where a command has {test}. The caller frees what is returned. */
#pragma once

#include <stdbool.h>

/* `words` is an stb_ds array. */
bool placeholder_is_in(char *const *words);

char *placeholder_fill(const char *text, const char *name);

/* In the script of `sh -c` the name is a variable's value, so the shell never reads it as code. */
char **placeholder_fill_command(char *const *words, const char *name);
