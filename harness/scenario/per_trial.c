#include "harness/scenario/per_trial.h"

#include "harness/common/memory.h"
#include "harness/common/text.h"

#include <string.h>

static const char *const placeholders[TRIAL_PORTS + 1] = {"{port}",  "{port2}", "{port3}",
                                                          "{port4}", "{port5}", "{port6}",
                                                          "{port7}", "{port8}", "{scratch}"};

/* Stands for the opening brace of what only looks like a placeholder. */
#define LITERAL_BRACE "{brace}"

/* The next placeholder in `text` from `at` on, or NULL. ${port} is a shell's variable. */
static const char *find(const char *text, const char *at, int *which)
{
    for (; (at = strchr(at, '{')); at++)
        for (*which = 0; *which <= TRIAL_PORTS && (at == text || at[-1] != '$'); ++*which)
            if (!strncmp(at, placeholders[*which], strlen(placeholders[*which])))
                return at;
    return NULL;
}

unsigned per_trial_in_text(const char *text)
{
    unsigned used = 0;
    int which;
    for (const char *at = text; at && (at = find(text, at, &which)); at++)
        used |= 1u << which;
    return used;
}

unsigned per_trial_in_words(char *const *words)
{
    unsigned used = 0;
    EACH (word, words)
        used |= per_trial_in_text(*word);
    return used;
}

unsigned per_trial_in_workload(const struct workload *workload)
{
    unsigned used = per_trial_in_words(workload->command) | per_trial_in_words(workload->env);
    EACH (service, workload->services)
        used |= per_trial_in_words(service->command) | per_trial_in_words(service->env) |
                per_trial_in_text(service->directory) | per_trial_in_text(service->sign);
    return used;
}

bool per_trial_is_port(const char *text)
{
    int which;
    return find(text, text, &which) == text && which < TRIAL_PORTS &&
           !strcmp(text, placeholders[which]);
}

void per_trial_protect(char **words, const char *literal)
{
    if (!per_trial_in_text(literal))
        return;
    AUTO_FREE char *marked = text_replace(literal, "{", LITERAL_BRACE);
    EACH (word, words) {
        AUTO_FREE char *bare = *word;
        *word = text_replace(bare, literal, marked);
    }
}

char *per_trial_fill(const char *text, const struct per_trial *values)
{
    AUTO_FREE char *filled = NULL;
    const char *rest = text;
    int which;
    for (const char *at; (at = find(text, rest, &which)); rest = at + strlen(placeholders[which])) {
        string_append(&filled, "%.*s", (int)(at - rest), rest);
        if (which < TRIAL_PORTS)
            string_append(&filled, "%d", values->ports[which]);
        else
            string_append(&filled, "%s", values->scratch);
    }
    string_append(&filled, "%s", rest);
    return text_replace(filled, LITERAL_BRACE, "{");
}
