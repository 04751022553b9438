/* A finding's recipe and log, in the output folder. */
#include "harness/engine/session.h"

#include "harness/common/files.h"
#include "harness/common/memory.h"
#include "harness/recipe/recipe.h"

#include <ctype.h>
#include <string.h>

enum { NAME_BYTES = 72 };

static char *file_name_of(struct session *session)
{
    const struct cell *cell = session->cell;
    const char *parts[] = {cell->scenario, cell->variant, cell->test};
    char *name = NULL;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (parts[i] || !i)
            string_append(&name, "%s%.*s", i ? "-" : "", NAME_BYTES, parts[i] ?: "");
    for (char *letter = name; *letter; letter++)
        if (!isalnum((unsigned char)*letter) && (letter == name || !strchr("-.", *letter)))
            *letter = '_';
    string_append(&name, "-%d", ++session->engine->findings_saved);
    return name;
}

static bool save(struct session *session, const struct plan *plan, const struct outcome *shown,
                 struct finding *finding, struct error *error)
{
    const char *out = session->engine->options.out;
    AUTO_FREE char *name = file_name_of(session);
    AUTO_FREE char *recipes = path_join(out, "recipes"), *logs = path_join(out, "logs");
    AUTO_FREE char *recipe_path = string_format("%s/%s.json", recipes, name);
    AUTO_FREE char *log_path = string_format("%s/%s.log", logs, name);
    struct recipe recipe = recipe_make(session->cell, plan, &session->runner.program, finding);
    if (shown->failures)
        recipe.identity = shown->failures[0];
    bool saved = folder_create(recipes, error) && recipe_write(&recipe, recipe_path, error);
    recipe_release(&recipe);
    if (!saved)
        return false;
    finding->recipe = string_format("recipes/%s.json", name);
    AUTO_FREE char *log = string_format("%s%s", shown->other_output ?: "", shown->output ?: "");
    if (!*log)
        return true;
    if (!folder_create(logs, error) || !file_replace(log_path, log, strlen(log), error))
        return false;
    finding->log = string_format("logs/%s.log", name);
    return true;
}

void session_save(struct session *session, const struct plan *plan, const struct outcome *shown,
                  struct finding *finding)
{
    struct error error;
    if (!save(session, plan, shown, finding, &error))
        session_fail(session, NULL, "%s", error.text);
}
