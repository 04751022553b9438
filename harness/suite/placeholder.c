#include "harness/suite/placeholder.h"

#include "harness/common/memory.h"
#include "harness/common/names.h"
#include "harness/common/text.h"
#include "harness/suite/suite.h"

#include <string.h>

#define VARIABLE "jostle_test"

bool placeholder_is_in(char *const *words)
{
    EACH (word, words)
        if (strstr(*word, TEST_PLACEHOLDER))
            return true;
    return false;
}

char *placeholder_fill(const char *text, const char *name)
{
    return text_replace(text, TEST_PLACEHOLDER, name);
}

/* Steps over one character of a script. `open` holds what would close each quote or bracket. */
static int follow_quoting(const char *at, char **open)
{
    char closer = arrlen(*open) ? arrlast(*open) : 0;
    bool substitutes = !strncmp(at, "$(", 2);
    if (*at == closer)
        arrsetlen(*open, arrlen(*open) - 1);
    else if (closer == '\'')
        return 1;
    else if (*at == '\\')
        return at[1] ? 2 : 1;
    else if (substitutes || (*at == '(' && closer != '"'))
        arrput(*open, ')');
    else if (*at == '`' || *at == '"' || (*at == '\'' && closer != '"'))
        arrput(*open, *at);
    return 1 + substitutes;
}

static char *fill_script(const char *script, const char *name)
{
    AUTO_FREE char *quoted = text_replace(name, "'", "'\\''");
    char *filled = string_format(VARIABLE "='%s'; ", quoted), *open = NULL;
    for (const char *at = script, *found; *at; at = found + strlen(TEST_PLACEHOLDER)) {
        const char *start = at;
        if (!(found = strstr(at, TEST_PLACEHOLDER))) {
            string_append(&filled, "%s", at);
            break;
        }
        while (at < found)
            at += follow_quoting(at, &open);
        char closer = arrlen(open) ? arrlast(open) : 0;
        string_append(&filled, "%.*s%s", (int)(found - start), start,
                      closer == '"'    ? "${" VARIABLE "}"
                      : closer == '\'' ? "'\"$" VARIABLE "\"'"
                                       : "\"$" VARIABLE "\"");
    }
    arrfree(open);
    return filled;
}

/* The index of the word that a shell is to run as a script, or -1. The shell may be wrapped. */
static long find_script(char *const *words)
{
    static const char *const shells[] = {"sh", "ash", "bash", "dash", "ksh", "zsh", NULL};
    bool in_options = false, has_script = false;
    for (long i = 0; i < arrlen(words); i++) {
        const char *word = words[i];
        if (in_options && (*word == '-' || *word == '+')) {
            bool is_long = word[1] == '-';
            has_script = has_script || (!is_long && strchr(word, 'c'));
            i += !is_long && strpbrk(word, "oO"); /* as in -o pipefail */
        } else if (has_script) {
            return i;
        } else {
            in_options = names_find(shells, basename(word)) >= 0;
        }
    }
    return -1;
}

char **placeholder_fill_command(char *const *words, const char *name)
{
    char **filled = NULL;
    long script = find_script(words);
    EACH (word, words) {
        bool is_code = word - words == script && strstr(*word, TEST_PLACEHOLDER);
        arrput(filled, (is_code ? fill_script : placeholder_fill)(*word, name));
    }
    return filled;
}
