#include "harness/common/text.h"

#include "harness/common/memory.h"

#include <locale.h>
#include <stdio.h>
#include <string.h>
#include <wchar.h>

enum { NOT_A_CHARACTER = 0xffff };

/* Our text is UTF-8 whatever the user's locale is. Returns the locale to go back to. */
static locale_t use_utf8(void)
{
    static locale_t utf8;
    if (!utf8)
        utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    return uselocale(utf8);
}

/* Returns the length of the first character; a stray byte counts as one. */
static int decode(const char *text, wchar_t *character)
{
    *character = (unsigned char)*text;
    if (*character < 0x80)
        return 1;
    locale_t previous = use_utf8();
    int length = (int)mbrtowc(character, text, strnlen(text, 4), &(mbstate_t){0});
    uselocale(previous);
    if (length < 0)
        *character = NOT_A_CHARACTER;
    return length < 0 ? 1 : length;
}

/* Leaves out controls, what XML forbids, and the overrides that reorder the text around them. */
static bool printable(wchar_t c)
{
    return c >= ' ' && !(c >= 0x7f && c <= 0x9f) && !(c >= 0x2028 && c <= 0x202e) &&
           !(c >= 0x2066 && c <= 0x2069) && c != 0xfffe && c != NOT_A_CHARACTER && c <= 0x10ffff;
}

/* The length of a whole colour or cursor sequence at the start of `text`, or 0. */
static size_t sequence_length(const char *text)
{
    if (text[0] != '\033' || text[1] != '[')
        return 0;
    size_t end = 2 + strspn(text + 2, "0123456789:;<=>?");
    return text[end] >= '@' && text[end] <= '~' ? end + 1 : 0;
}

char *text_clean(const char *bytes)
{
    static const char replacement[] = "\uFFFD";
    const char *at = bytes ? bytes : "";
    char *clean = allocate(strlen(at) * strlen(replacement) + 1), *end = clean;
    for (size_t length; *at; at += length) {
        wchar_t character;
        if ((length = sequence_length(at)))
            continue;
        length = decode(at, &character);
        if (printable(character) || character == '\n' || character == '\t')
            end = mempcpy(end, at, length);
        else if (character != '\r')
            end = stpcpy(end, replacement);
        else if (at[1] != '\n')
            *end++ = '\n';
    }
    return clean;
}

char *text_clean_line(const char *bytes)
{
    char *clean = text_clean(bytes);
    for (char *at = clean; (at = strpbrk(at, "\t\n"));)
        *at = ' ';
    return clean;
}

char *text_quote_word(const char *word)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                "0123456789_-+=%@:,./";
    if (*word && !word[strspn(word, plain)])
        return string_copy(word);
    AUTO_FREE char *clean = text_clean_line(word);
    bool escaped = strcmp(clean, word) != 0; /* only $'...' can spell any byte */
    char *quoted = allocate(4 * strlen(word) + sizeof "$''");
    char *end = stpcpy(quoted, escaped ? "$'" : "'");
    for (const unsigned char *at = (const unsigned char *)word; *at; at++) {
        if (escaped && (*at < ' ' || *at > '~' || *at == '\'' || *at == '\\'))
            end += sprintf(end, "\\%03o", *at);
        else if (*at == '\'')
            end = stpcpy(end, "'\\''");
        else
            *end++ = (char)*at;
    }
    *end = '\'';
    return quoted;
}

char *text_quote_command(char *const *words)
{
    char *line = string_copy("");
    EACH (word, words) {
        AUTO_FREE char *quoted = text_quote_word(*word);
        string_append(&line, "%s%s", word == words ? "" : " ", quoted);
    }
    return line;
}

/* Walks `text` until `*columns` are used up, and leaves there how many were. Returns the bytes. */
static int measure(const char *text, int *columns)
{
    int bytes = 0, used = 0;
    locale_t previous = use_utf8();
    while (text[bytes]) {
        wchar_t character;
        int length = decode(text + bytes, &character), width = abs(wcwidth(character));
        if (used + width > *columns)
            break;
        used += width;
        bytes += length;
    }
    uselocale(previous);
    *columns = used;
    return bytes;
}

int text_width(const char *text)
{
    int columns = 1 << 30;
    measure(text, &columns);
    return columns;
}

int text_fit(const char *text, int columns)
{
    return measure(text, &columns);
}

char *text_replace(const char *text, const char *old, const char *new)
{
    char *result = NULL;
    for (const char *found; (found = strstr(text, old)); text = found + strlen(old))
        string_append(&result, "%.*s%s", (int)(found - text), text, new);
    string_append(&result, "%s", text);
    return result;
}
