#include "harness/common/json_layout.h"

#include "harness/common/memory.h"

#include <stdio.h>

enum { INDENT = 2, SHORT_BYTES = 72 }; /* without the key, the indentation and any spaces */

static void write_value(FILE *out, const cJSON *value)
{
    AUTO_FREE char *text = cJSON_PrintUnformatted(value);
    fputs(text, out);
}

static void write_item(FILE *out, const cJSON *item, int depth)
{
    if (!item->child) {
        write_value(out, item);
        return;
    }
    char scratch[SHORT_BYTES];
    bool one_line = depth && cJSON_PrintPreallocated((cJSON *)item, scratch, sizeof scratch, false);
    const char *brackets = cJSON_IsObject(item) ? "{}" : "[]";
    fputc(brackets[0], out);
    for (const cJSON *child = item->child; child; child = child->next) {
        if (!one_line)
            fprintf(out, "\n%*s", (depth + 1) * INDENT, "");
        if (child->string) {
            write_value(out, &(cJSON){.type = cJSON_String, .valuestring = child->string});
            fputs(": ", out);
        }
        write_item(out, child, depth + 1);
        if (child->next)
            fputs(one_line ? ", " : ",", out);
    }
    if (!one_line)
        fprintf(out, "\n%*s", depth * INDENT, "");
    fputc(brackets[1], out);
}

char *json_layout(const cJSON *root)
{
    char *text = NULL;
    size_t length;
    FILE *out = open_memstream(&text, &length);
    write_item(out, root, 0);
    fputc('\n', out);
    fclose(out);
    return text;
}
