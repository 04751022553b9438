/*
 * Which code runs. Decoding whole libraries takes seconds, so a traced trial has one-shot
 * traps on the entries of functions, and only those that it reports are decoded and watched.
 */
#include "harness/search/knowledge.h"

#include <string.h>

/* Decoding this much outright is quicker than one more trial. */
enum { SMALL_MODULE_BYTES = 48 << 10 };

static void decode(struct search *search, int module, long index)
{
    struct covered_module *covered = &search->covered[module];
    if (index < 0 || covered->decoded[index])
        return;
    covered->decoded[index] = true;
    struct image *image = program_image(search->program, module);
    const struct instruction *moved = image_moved(image, image_functions(image)[index].offset);
    EACH (instruction, moved) {
        arrput(covered->probes, watched_instruction(search->program, module, instruction));
        search->watched_count += instruction->flags != 0;
    }
    search->watched_is_stale = true;
}

/* A program that shares no memory is paused only at its calls on files. */
void watching_note_modules(struct search *search, const struct log *log)
{
    while (arrlen(search->covered) < arrlen(search->program->modules))
        arrput(search->covered, (struct covered_module){0});
    EACH (mapping, log->mappings)
        search->covered[mapping->module].takes_probes |= mapping->takes_probes;
}

/* Returns whether there were any. */
static bool cover_new_modules(struct search *search)
{
    bool any = false;
    EACH (covered, search->covered) {
        if (covered->opened || !covered->takes_probes)
            continue;
        any = covered->opened = true;
        int module = (int)(covered - search->covered);
        struct image *image = search->instructions ? program_image(search->program, module) : NULL;
        const struct function *functions = image ? image_functions(image) : NULL;
        covered->decoded = functions ? allocate(arrlenu(functions)) : NULL;
        size_t bytes = 0;
        EACH (function, functions)
            bytes += function->size;
        for (long i = 0; bytes <= SMALL_MODULE_BYTES && i < arrlen(functions); i++)
            decode(search, module, i);
        search->watched_is_stale |= functions != NULL;
    }
    return any;
}

static void decode_at(struct search *search, struct place place)
{
    if (place.module != NO_MODULE && search->covered[place.module].decoded)
        decode(search, place.module,
               image_function_at(program_image(search->program, place.module),
                                 (uint32_t)place.offset));
}

void watching_learn(struct search *search, const struct outcome *outcome)
{
    const struct log *log = &outcome->log;
    /*
     * What a thread runs once it is alone conflicts with nothing: in a GoogleTest program of 1,000
     * tests, 3,000 sites of 3,276. An explanation needs what the failing check read, though.
     */
    const struct event *alone = outcome->trial.orders & ORDER_DETAIL ? NULL : log_last_join(log);
    long sites = search->watched_count;
    bool has_new_modules = cover_new_modules(search);
    uint64_t last_caller = 0;
    EACH (event, log->events) {
        if (alone && event > alone && event->thread == alone->thread)
            continue;
        if (event->kind == EVENT_ENTRY)
            decode_at(search, log_place(log, event, event->entry.function));
        if (event->kind == EVENT_CALL && event->call.caller != last_caller)
            decode_at(search, log_place(log, event, (last_caller = event->call.caller) - 1));
        size_t depth = 0;
        const uint64_t *stack = event->kind == EVENT_CALL ? log_words(log, event, &depth) : NULL;
        for (size_t i = 0; i < depth && i < STACK_DEPTH; i++)
            decode_at(search, log_place(log, event, stack[i]));
    }
    /* A few more sites are not worth putting off the search for. */
    search->learning =
        search->instructions && ((search->watched_count - sites) * 20 > sites || has_new_modules);
}

void watching_note_pages(struct search *search, const struct log *log)
{
    EACH (event, log->events) {
        size_t count = 0;
        const uint64_t *bits = event->kind == EVENT_PAGES ? log_words(log, event, &count) : NULL;
        if (!bits || arrlen(search->used_pages) == ARENA_MODULES)
            continue;
        struct used_pages pages = {event->pages.module, event->pages.offset, NULL};
        memcpy(arraddnptr(pages.bits, count), bits, count * sizeof *bits);
        arrput(search->used_pages, pages);
    }
}

void watching_forget_pages(struct search *search)
{
    search->watched_is_stale |= search->used_pages != NULL;
    EACH (pages, search->used_pages)
        arrfree(pages->bits);
    arrfree(search->used_pages);
}

/* A trap costs a copy of its page, so at first only pages known to run get entries. */
static bool may_run(const struct search *search, uint64_t module, uint32_t offset)
{
    bool known = false;
    EACH (pages, search->used_pages) {
        uint64_t page = (offset - pages->first_offset) / PAGE_BYTES;
        if (pages->module != module || page / 64 >= arrlenu(pages->bits))
            continue;
        if (pages->bits[page / 64] >> page % 64 & 1)
            return true;
        known = true;
    }
    return !known;
}

static int by_offset(const void *left, const void *right)
{
    uint32_t a = ((const struct watched *)left)->probe.instruction.offset;
    uint32_t b = ((const struct watched *)right)->probe.instruction.offset;
    return (a > b) - (a < b);
}

static void list_module(struct search *search, int module)
{
    struct covered_module *covered = &search->covered[module];
    const struct function *functions = image_functions(program_image(search->program, module));
    long count = arrlen(covered->probes), next = 0;
    if (count)
        qsort(covered->probes, (size_t)count, sizeof *covered->probes, by_offset);
    for (long i = 0; i < arrlen(functions); i++) {
        struct probe entry = {{.offset = functions[i].offset, .length = 1, .patch = PATCH_TRAP},
                              NO_SITE,
                              .is_entry = true};
        if (!covered->decoded[i] &&
            may_run(search, search->program->modules[module]->key, functions[i].offset))
            arrput(search->watched_with_entries, ((struct watched){module, entry}));
        for (; next < count && covered->probes[next].probe.instruction.offset <
                                   functions[i].offset + functions[i].size;
             next++) {
            arrput(search->watched_with_entries, covered->probes[next]);
            arrput(search->watched, covered->probes[next]);
        }
    }
}

void watching_rest(struct search *search)
{
    arrfree(search->watched);
    arrfree(search->watched_with_entries);
    search->watched_is_stale = true;
}

/* A file that was closed meanwhile may have been replaced. */
void watching_wake(struct search *search)
{
    EACH (covered, search->covered) {
        if (!covered->decoded || program_image(search->program, (int)(covered - search->covered)))
            continue;
        free(covered->decoded);
        covered->decoded = NULL;
    }
}

void search_trace(struct search *search, struct trial *trial)
{
    cover_new_modules(search);
    if (search->watched_is_stale) {
        watching_rest(search);
        bool probes = search->instructions && !search->traces_only_calls;
        for (int module = 0; probes && module < arrlen(search->covered); module++)
            if (search->covered[module].decoded)
                list_module(search, module);
        search->watched_is_stale = false;
    }
    trial->orders |= ORDER_TRACE;
    trial->watched = search->watched_with_entries;
}

void search_stop_tracing(struct search *search)
{
    search->traces_only_calls = search->watched_is_stale = true;
}

void watching_release(struct search *search)
{
    EACH (covered, search->covered) {
        free(covered->decoded);
        arrfree(covered->probes);
    }
    watching_forget_pages(search);
    arrfree(search->covered);
    watching_rest(search);
}
