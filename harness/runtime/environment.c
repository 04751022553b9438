/*
 * The variables that bring the runtime into a new program. Those that its parent dropped or
 * replaced are put back for the exec, and the new program's runtime takes them out of sight again.
 * For that, NAME=ours comes with JOSTLE_ADDED_NAME=, and NAME=theirs goes as
 * JOSTLE_KEPT_NAME=theirs. Safe after vfork and in signal handlers: all is built on the caller's
 * stack.
 */
#include "harness/runtime/runtime.h"

#include <sys/resource.h>

#define ADDED "JOSTLE_ADDED_"
#define KEPT "JOSTLE_KEPT_"

enum {
    VARIABLES = 3,
    ARENA_NAME_BYTES = 64,
};

/* The new value is `front` and `back`, joined by a colon if there are both. */
struct change {
    const char *assignment; /* the name and "=" */
    const char *front, *back;
};

struct changes {
    struct change list[VARIABLES];
    size_t count;
};

static char arena_path[ARENA_NAME_BYTES]; /* a copy: process titles overwrite the environment */

static const char *runtime_path(void)
{
    struct dl_find_object found;
    return _dl_find_object(arena_path, &found) == 0 ? found.dlfo_link_map->l_name : "";
}

/* A new program */

static bool was_added(char *const *environment, const char *entry)
{
    for (; *environment; environment++) {
        const char *assignment = after_prefix(*environment, ADDED);
        if (assignment && after_prefix(entry, assignment))
            return true;
    }
    return false;
}

static void hide_additions(char **environment)
{
    static char dropped[] = "";
    for (char **entry = environment; *entry; entry++)
        if (was_added(environment, *entry))
            *entry = dropped;
    char **to = environment, **from = environment;
    for (; *from; from++)
        if (*from != dropped && !after_prefix(*from, ADDED))
            *to++ = (char *)after_prefix(*from, KEPT) ?: *from;
    /* The auxiliary vector is found just past the end. Entries left in pairs, as its own come. */
    char *filler = (from - to) % 2 ? NULL : (char *)AT_IGNORE;
    for (*to++ = NULL; to <= from; to++)
        *to = filler;
}

const char *environment_arrive(char **environment)
{
    const char *path = first_after_prefix(environment, ARENA_VARIABLE "=");
    if (path && strlen(path) < sizeof arena_path)
        memcpy(arena_path, path, strlen(path) + 1);
    if (first_after_prefix(environment, ADDED))
        hide_additions(environment);
    return path;
}

/* What an environment lacks */

/* Of several, the loader takes the last. */
static const char *preloads_of(char *const *environment)
{
    const char *list = "";
    for (; environment && *environment; environment++)
        list = after_prefix(*environment, PRELOAD_VARIABLE "=") ?: list;
    return list;
}

static bool ends_path(char letter)
{
    return !letter || letter == ':' || letter == ' ';
}

static const char *find_runtime(const char *list)
{
    const char *path = runtime_path();
    for (const char *at = list; (at = find_text(at, path)); at++)
        if ((at == list || ends_path(at[-1])) && ends_path(at[strlen(path)]))
            return at;
    return NULL;
}

/* After a change of root, user or namespace, our files may be out of reach. */
static bool is_accessible(const char *path, int mode)
{
    return SYSTEM(faccessat, AT_FDCWD, path, mode) == 0;
}

static struct changes changes_for(char *const *environment)
{
    struct changes changes = {0};
    const char *arena = first_after_prefix(environment, ARENA_VARIABLE "=");
    const char *options = first_after_prefix(environment, ASAN_VARIABLE "=") ?: "";
    const char *preloads = preloads_of(environment);
    if (arena && !is_same_text(arena, arena_path)) /* the test itself runs jostle */
        return changes;
    if (!arena)
        changes.list[changes.count++] = (struct change){ARENA_VARIABLE "=", arena_path, ""};
    if (!find_runtime(preloads))
        changes.list[changes.count++] =
            (struct change){PRELOAD_VARIABLE "=", runtime_path(), preloads};
    if (!find_text(options, ASAN_ANY_ORDER))
        changes.list[changes.count++] = (struct change){ASAN_VARIABLE "=", options, ASAN_ANY_ORDER};
    return changes;
}

/* Writing a new one */

/* Ends the entry that began at `start`, and lists it unless we are only measuring. */
static void end_entry(struct text *text, size_t start, char ***entries)
{
    write_bytes(text, "", 1);
    if (*entries)
        *(*entries)++ = text->bytes + start;
}

static void write_entry(struct text *text, const char *prefix, const char *rest, char ***entries)
{
    size_t start = text->length;
    write_text(text, prefix);
    write_text(text, rest);
    end_entry(text, start, entries);
}

static bool is_changed(const struct changes *changes, const char *entry)
{
    for (size_t i = 0; i < changes->count; i++)
        if (after_prefix(entry, changes->list[i].assignment))
            return true;
    return false;
}

static void write_additions(struct text *text, char **entries, char *const *environment,
                            const struct changes *changes)
{
    for (; environment && *environment; environment++) {
        if (is_changed(changes, *environment))
            write_entry(text, KEPT, *environment, &entries);
        else if (entries)
            *entries++ = *environment;
    }
    for (const struct change *change = changes->list; change < changes->list + changes->count;
         change++) {
        size_t start = text->length;
        write_text(text, change->assignment);
        write_text(text, change->front);
        write_text(text, *change->front && *change->back ? ":" : "");
        write_text(text, change->back);
        end_entry(text, start, &entries);
        write_entry(text, ADDED, change->assignment, &entries);
    }
}

static void write_without_runtime(struct text *text, char **entries, char *const *environment)
{
    for (; *environment; environment++) {
        const char *list = after_prefix(*environment, PRELOAD_VARIABLE "=");
        const char *ours = list ? find_runtime(list) : NULL;
        if (!ours && entries)
            *entries++ = *environment;
        if (!ours || is_same_text(list, runtime_path()))
            continue;
        const char *rest = ours + strlen(runtime_path());
        size_t start = text->length;
        write_bytes(text, *environment, (size_t)(ours - *environment) - !*rest);
        write_text(text, *rest ? rest + 1 : rest);
        end_entry(text, start, &entries);
    }
}

/* With no changes to make, takes the runtime out. */
static void write_environment(struct text *text, char **entries, char *const *environment,
                              const struct changes *changes)
{
    if (changes)
        write_additions(text, entries, environment, changes);
    else
        write_without_runtime(text, entries, environment);
}

static int start_changed(char *const *environment, const struct changes *changes,
                         program_starter *start, void *request)
{
    size_t count = 2 * VARIABLES + 1;
    for (char *const *entry = environment; entry && *entry; entry++)
        count++;
    struct text measure = {.length = 1};
    write_environment(&measure, NULL, environment, changes);
    if (count * sizeof(char *) + measure.length > MOST_STACK_BYTES)
        return start(environment, request);
    char bytes[measure.length], *entries[count];
    memset(entries, 0, sizeof entries);
    write_environment(&(struct text){.bytes = bytes}, entries, environment, changes);
    return start(entries, request);
}

bool environment_is_complete(char *const *environment)
{
    return !changes_for(environment).count;
}

bool environment_leads_here(char *const *environment)
{
    const char *arena = first_after_prefix(environment, ARENA_VARIABLE "=");
    struct rlimit space = {0}; /* any limit may leave no room for the arena */
    SYSTEM(prlimit64, 0, RLIMIT_AS, NULL, &space);
    return arena && is_same_text(arena, arena_path) && find_runtime(preloads_of(environment)) &&
           space.rlim_cur == RLIM_INFINITY && is_accessible(runtime_path(), R_OK) &&
           is_accessible(arena_path, R_OK | W_OK);
}

int environment_pass_on(char *const *environment, enum preloading preloading,
                        program_starter *start, void *request)
{
    if (preloading == PRELOAD_WORKS && !is_accessible(runtime_path(), R_OK))
        preloading = PRELOAD_REFUSED;
    if (preloading == PRELOAD_REFUSED && find_runtime(preloads_of(environment)))
        return start_changed(environment, NULL, start, request);
    struct changes changes = changes_for(environment);
    if (preloading == PRELOAD_WORKS && changes.count && is_accessible(arena_path, R_OK | W_OK))
        return start_changed(environment, &changes, start, request);
    return start(environment, request);
}
