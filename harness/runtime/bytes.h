/* Matching text without libc, which a sanitizer intercepts. Safe in signal handlers. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* The rest of `text`, or NULL if it does not start with `prefix`. */
static inline const char *after_prefix(const char *text, const char *prefix)
{
    for (; *prefix; prefix++, text++)
        if (*text != *prefix)
            return NULL;
    return text;
}

static inline bool is_same_text(const char *text, const char *other)
{
    const char *rest = after_prefix(text, other);
    return rest && !*rest;
}

/* Where `part` first occurs in `text`, or NULL. */
static inline const char *find_text(const char *text, const char *part)
{
    for (; *text; text++)
        if (after_prefix(text, part))
            return text;
    return NULL;
}
