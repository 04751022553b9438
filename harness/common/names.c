#include "harness/common/names.h"

#include "harness/common/memory.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

enum { LONGEST_COMPARED = 64 };

int names_find(const char *const *names, const char *typed)
{
    for (int i = 0; names[i]; i++)
        if (!strcmp(names[i], typed))
            return i;
    return -1;
}

/* Insertions, deletions, changes and swaps of neighbours, whatever the case. */
static int edit_distance(const char *a, const char *b)
{
    int rows = (int)strnlen(a, LONGEST_COMPARED), columns = (int)strnlen(b, LONGEST_COMPARED);
    int cost[LONGEST_COMPARED + 1][LONGEST_COMPARED + 1] = {0};
    for (int i = 0; i <= rows; i++) {
        for (int j = 0; j <= columns; j++) {
            if (!i || !j) {
                cost[i][j] = i + j;
                continue;
            }
            bool differ = tolower((unsigned char)a[i - 1]) != tolower((unsigned char)b[j - 1]);
            cost[i][j] = MIN(cost[i - 1][j - 1] + differ, MIN(cost[i - 1][j], cost[i][j - 1]) + 1);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                cost[i][j] = MIN(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    }
    return cost[rows][columns];
}

const char *names_nearest(const char *const *names, const char *typed)
{
    const char *nearest = NULL;
    size_t length = strlen(typed);
    int allowed = (int)MIN(length / 3 + (length < 3), 3), best = allowed + 1;
    for (; *names; names++) {
        int distance = edit_distance(*names, typed);
        if (MIN(length, strlen(*names)) >= 3 &&
            (strcasestr(*names, typed) || strcasestr(typed, *names)))
            distance = MIN(distance, allowed);
        if (distance < best) {
            best = distance;
            nearest = *names;
        }
    }
    return nearest;
}

char *names_advise(const char *const *names, const char *typed)
{
    const char *nearest = names_nearest(names, typed);
    if (nearest)
        return string_format("did you mean \"%s\"?", nearest);
    char *text = string_copy("expected");
    for (int i = 0; names[i]; i++)
        string_append(&text, "%s%s", !i ? " " : names[i + 1] ? ", " : " or ", names[i]);
    return text;
}
