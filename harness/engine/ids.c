/*
 * Keeping one id for one bug. A cause has several keys, and which comes first depends on the plan
 * that showed it, so a finding takes over the id that any of its keys has had before.
 */
#include "harness/engine/session.h"

#include "harness/common/memory.h"

#include <string.h>

static uint64_t alias_key(const char *scenario, const char *variant, const char *id)
{
    AUTO_FREE char *name = result_key(scenario, variant, id);
    return hash_text(name);
}

static void add_alias(struct engine *engine, uint64_t key, const char *id)
{
    if (hmgeti(engine->aliases, key) >= 0)
        return;
    struct alias alias = {key, string_copy(id)};
    hmputs(engine->aliases, alias);
}

void engine_remember_id(struct engine *engine, const char *scenario, const char *variant,
                        const char *id)
{
    add_alias(engine, alias_key(scenario, variant, id), id);
}

void session_record_id(struct session *session, const uint64_t *keys, const char *id)
{
    const struct cell *cell = session->cell;
    EACH (key, keys) {
        AUTO_FREE char *alias = explain_id(*key);
        add_alias(session->engine, alias_key(cell->scenario, cell->variant, alias), id);
    }
}

bool session_accepts(const struct session *session, const char *id)
{
    EACH (accepted, session->cell->accept)
        if (!strcasecmp(*accepted, id))
            return true;
    return false;
}

/* For the caller to free; NULL if the key is new. */
static char *earlier_id(struct session *session, uint64_t key)
{
    const struct cell *cell = session->cell;
    struct engine *engine = session->engine;
    AUTO_FREE char *id = explain_id(key);
    uint64_t alias = alias_key(cell->scenario, cell->variant, id);
    if (session_accepts(session, id))
        return string_copy(id);
    long index = engine->aliases ? hmgeti(engine->aliases, alias) : -1;
    return index < 0 ? NULL : string_copy(engine->aliases[index].id);
}

bool session_name_finding(struct session *session, const struct identity *failure,
                          const uint64_t *keys, struct finding *finding)
{
    /* A recipe that knows no place matches any failure of its kind, which proves too little. */
    bool is_asked = session->replayed && sought_match(&session->asked, failure) &&
                    session->asked.identities->place;
    char *id = is_asked ? string_copy(session->asked_id) : NULL;
    EACH (key, keys)
        id = id ?: earlier_id(session, *key);
    id = id ?: earlier_id(session, explain_key_of_symptom(failure, finding, session->cell->test));
    if (id) {
        free(finding->id);
        finding->id = id;
    }
    finding->accepted = session_accepts(session, finding->id);
    return id;
}
