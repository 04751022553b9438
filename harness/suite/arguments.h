/*
 * A runner's command line, as an stb_ds array of heap strings. Options are named in a list that
 * ends with NULL. A name such as "--jobs=" takes a value, which follows the = or is the next word,
 * or is joined to a name of one letter.
 */
#pragma once

#define OPTIONS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* The value of the last of these options, "" if it takes none, or NULL if there is none. */
const char *arguments_find(char *const *words, const char *const *options);

/* New arrays: only these options with their values, or all else. */
char **arguments_pick(char *const *words, const char *const *options);
char **arguments_drop(char *const *words, const char *const *options);

/* Appends copies. */
__attribute__((sentinel)) void arguments_add(char ***words, ...);

/* Appends the words of `more`, and frees that array. */
void arguments_take(char ***words, char **more);
