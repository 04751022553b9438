/* Picking the line of a test's output that says what went wrong. */
#include "harness/common/text.h"
#include "harness/explain/scene.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

enum { LINE_COLUMNS = 160 };

/* The most telling first. A framework's closing tally says less than the check that failed. */
static const char *const signs[] = {
    "*assert*[ ']fail*", "*error: *", "*exception: *", "*panicked at*", "*expected*",
    "*assert*",          "*fatal*",   "*fail*",        "*error*",       "*",
};

static bool has_words(const char *line)
{
    while (*line && !isalnum((unsigned char)*line) && !(*line & 0x80))
        line++;
    return *line;
}

const char *telling_line(struct scene *scene, const char *output)
{
    AUTO_FREE char *clean = text_clean(output);
    const char *best = NULL;
    size_t best_sign = COUNT_OF(signs) - 1;
    for (char *rest = clean, *line; (line = strsep(&rest, "\n"));) {
        line += strspn(line, " \t");
        line[text_fit(line, LINE_COLUMNS)] = '\0';
        for (size_t sign = 0; sign <= best_sign && has_words(line); sign++) {
            if (fnmatch(signs[sign], line, FNM_CASEFOLD) == 0) {
                best = line;
                best_sign = sign;
            }
        }
    }
    return best ? scene_keep(scene, text_clean_line(best)) : NULL;
}
