/* Allocation that cannot fail (running out of memory aborts), and stb_ds's arrays and maps. */
#pragma once

#include <stb/stb_ds.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Points `item` at each element of an stb_ds array, which must not grow meanwhile. */
#define EACH(item, array)                                                                          \
    for (__typeof__((array)[0]) *(item) = (array); (item) && (item) < (array) + arrlen(array);     \
         (item)++)

/* Frees a pointer variable when it leaves scope. */
#define AUTO_FREE __attribute__((cleanup(free_pointed_to)))
void free_pointed_to(void *variable);

_Noreturn void out_of_memory(void);
__attribute__((returns_nonnull)) void *allocate(size_t bytes); /* zeroed */
char *string_copy(const char *text);                           /* NULL stays NULL */
__attribute__((format(printf, 1, 2), returns_nonnull)) char *string_format(const char *format, ...);
__attribute__((format(printf, 1, 0), returns_nonnull)) char *string_format_list(const char *format,
                                                                                va_list values);

/* Appends to a heap string, which may start as NULL. */
__attribute__((format(printf, 2, 3))) void string_append(char **text, const char *format, ...);

/* NULL equals only NULL. */
bool string_equal(const char *a, const char *b);

/* For stb_ds arrays of heap strings. */
char **strings_copy(char *const *strings);
void strings_free(char **strings);
void strings_add_once(char ***strings, const char *text); /* a copy, unless it is there */
