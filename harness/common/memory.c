#include "harness/common/memory.h"

#include <stdio.h>
#include <string.h>

void out_of_memory(void)
{
    fputs("jostle: out of memory\n", stderr);
    abort();
}

static void *checked(void *block)
{
    if (!block)
        out_of_memory();
    return block;
}

void free_pointed_to(void *variable)
{
    free(*(void **)variable);
}

void *allocate(size_t bytes)
{
    return checked(calloc(1, bytes ? bytes : 1));
}

char *string_copy(const char *text)
{
    return text ? checked(strdup(text)) : NULL;
}

char *string_format_list(const char *format, va_list values)
{
    char *text;
    return checked(vasprintf(&text, format, values) < 0 ? NULL : text);
}

char *string_format(const char *format, ...)
{
    va_list values;
    va_start(values, format);
    char *text = string_format_list(format, values);
    va_end(values);
    return text;
}

void string_append(char **text, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    char *more = string_format_list(format, values);
    va_end(values);
    size_t had = *text ? strlen(*text) : 0, added = strlen(more) + 1;
    *text = checked(realloc(*text, had + added));
    memcpy(*text + had, more, added);
    free(more);
}

bool string_equal(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

char **strings_copy(char *const *strings)
{
    char **copy = NULL;
    EACH (text, strings)
        arrput(copy, string_copy(*text));
    return copy;
}

void strings_free(char **strings)
{
    EACH (text, strings)
        free(*text);
    arrfree(strings);
}

void strings_add_once(char ***strings, const char *text)
{
    EACH (known, *strings)
        if (string_equal(*known, text))
            return;
    arrput(*strings, string_copy(text));
}
