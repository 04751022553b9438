#include "harness/suite/arguments.h"

#include "harness/common/memory.h"

#include <stdarg.h>
#include <string.h>

/* How many words one of the options takes up at this index; 0 if none is there. */
static int measure(char *const *words, long index, const char *const *options, const char **value)
{
    const char *word = words[index];
    for (; *options; options++) {
        size_t length = strcspn(*options, "=");
        bool has_value = (*options)[length], is_letter = length == 2;
        if (strncmp(word, *options, length) != 0)
            continue;
        if (!word[length]) {
            bool follows = has_value && index + 1 < arrlen(words);
            *value = follows ? words[index + 1] : "";
            return 1 + follows;
        }
        if (has_value && (word[length] == '=' || is_letter)) {
            *value = word + length + (word[length] == '=');
            return 1;
        }
    }
    return 0;
}

const char *arguments_find(char *const *words, const char *const *options)
{
    const char *value = NULL;
    for (long i = 0; i < arrlen(words);)
        i += measure(words, i, options, &value) ?: 1;
    return value;
}

static char **sift(char *const *words, const char *const *options, bool wanted)
{
    char **kept = NULL;
    const char *unused;
    for (long i = 0; i < arrlen(words);) {
        int length = measure(words, i, options, &unused);
        for (long end = i + (length ?: 1); i < end; i++)
            if ((length > 0) == wanted)
                arrput(kept, string_copy(words[i]));
    }
    return kept;
}

char **arguments_pick(char *const *words, const char *const *options)
{
    return sift(words, options, true);
}

char **arguments_drop(char *const *words, const char *const *options)
{
    return sift(words, options, false);
}

void arguments_add(char ***words, ...)
{
    va_list more;
    va_start(more, words);
    for (const char *word; (word = va_arg(more, const char *));)
        arrput(*words, string_copy(word));
    va_end(more);
}

void arguments_take(char ***words, char **more)
{
    EACH (word, more)
        arrput(*words, *word);
    arrfree(more);
}
