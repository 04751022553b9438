#include "reports/markup.h"

#include "harness/common/memory.h"
#include "harness/common/text.h"

#include <string.h>

enum { MAX_OUTPUT_BYTES = 8 << 10 };

void write_markup(FILE *out, const char *text)
{
    while (text && *text) {
        size_t plain = strcspn(text, "&<>\"");
        text += fwrite(text, 1, plain, out);
        if (*text)
            fprintf(out, "&#%d;", *text++);
    }
}

void write_between(FILE *out, const char *before, const char *text, const char *after)
{
    if (!text || !*text)
        return;
    fputs(before, out);
    write_markup(out, text);
    fputs(after, out);
}

void write_made(FILE *out, const char *before, char *text, const char *after)
{
    write_between(out, before, text, after);
    free(text);
}

void write_each(FILE *out, const char *before, char *const *texts, const char *after)
{
    EACH (text, texts)
        write_between(out, before, *text, after);
}

void write_badge(FILE *out, const char *name)
{
    fprintf(out, "<span class='badge %s'>%s</span> ", name, name);
}

void write_output(FILE *out, const char *title, const char *text)
{
    if (!text || !*text)
        return;
    size_t length = strlen(text);
    fprintf(out, "<h4>%s</h4><pre class=output>", title);
    if (length > MAX_OUTPUT_BYTES) {
        AUTO_FREE char *ends = string_format("%.*s\n[...]\n%s", MAX_OUTPUT_BYTES / 2, text,
                                             text + length - MAX_OUTPUT_BYTES / 2);
        write_made(out, "", text_clean(ends), "");
    } else {
        write_markup(out, text);
    }
    fputs("</pre>\n", out);
}
