/*
 * Which code runs. Decoding whole libraries takes seconds, so a traced trial has one-shot
 * breakpoints on the entries of functions, and only those that it reports are decoded and watched.
 */
#include "harness/search/knowledge.h"

#include <math.h>
#include <string.h>

/* Decoding this much outright is quicker than one more trial. */
enum { SMALL_MODULE_BYTES = 48 << 10 };
enum { REARMS_IN_A_PHASE = 6 };

static void decode(struct search *search, int module, long index)
{
    struct covered_module *covered = &search->covered[module];
    if (index < 0 || covered->decoded[index])
        return;
    covered->decoded[index] = true;
    struct image *image = program_image(search->program, module);
    struct instruction *found = NULL;
    image_decode(image, image_functions(image)[index], &found);
    EACH (instruction, found) {
        struct site site = {SITE_INSTRUCTION, module, *instruction, CALL_NONE};
        struct probe probe = {*instruction, .site = program_site(search->program, site)};
        arrput(covered->sites, ((struct watched){module, probe}));
    }
    search->watched_count += arrlen(found);
    search->watched_is_stale = true;
    arrfree(found);
}

static void cover_new_modules(struct search *search)
{
    while (arrlen(search->covered) < arrlen(search->program->modules)) {
        int module = (int)arrlen(search->covered);
        struct image *image = search->instructions ? program_image(search->program, module) : NULL;
        const struct function *functions = image ? image_functions(image) : NULL;
        struct covered_module covered = {functions ? allocate(arrlenu(functions)) : NULL, NULL};
        arrput(search->covered, covered);
        size_t bytes = 0;
        EACH (function, functions)
            bytes += function->size;
        for (long i = 0; bytes <= SMALL_MODULE_BYTES && i < arrlen(functions); i++)
            decode(search, module, i);
        search->watched_is_stale |= functions != NULL;
    }
}

static void decode_at(struct search *search, struct place place)
{
    if (place.module != NO_MODULE && search->covered[place.module].decoded)
        decode(search, place.module,
               image_function_at(program_image(search->program, place.module),
                                 (uint32_t)place.offset));
}

/*
 * The join that leaves a thread alone for the rest of its program, or NULL. What it runs next
 * conflicts with nothing. In a GoogleTest program of 1,000 tests, that is 3,000 sites of 3,276.
 */
static const struct event *last_join(const struct log *log)
{
    AUTO_FREE bool *joined = allocate(arrlenu(log->threads));
    const struct event *last = NULL;
    EACH (event, log->events) {
        if (event->kind == EVENT_CALL && event->call.kind == CALL_JOIN &&
            event->call.object < arrlenu(log->threads)) {
            joined[event->call.object] = true;
            last = event;
        }
    }
    for (long i = 0; last && i < arrlen(log->threads); i++)
        if (!joined[i] && i != last->thread &&
            log->threads[i].image == log->threads[last->thread].image)
            return NULL;
    return last;
}

void watching_learn(struct search *search, const struct outcome *outcome)
{
    const struct log *log = &outcome->log;
    /* An explanation needs what the failing check read, too. */
    const struct event *alone = outcome->trial.orders & ORDER_DETAIL ? NULL : last_join(log);
    long sites = search->watched_count, modules = arrlen(search->covered);
    cover_new_modules(search);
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
    search->learning = search->instructions && ((search->watched_count - sites) * 20 > sites ||
                                                arrlen(search->covered) > modules);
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

/* A breakpoint costs a copy of its page, so at first only pages known to run get entries. */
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
    long count = arrlen(covered->sites), next = 0;
    if (count)
        qsort(covered->sites, (size_t)count, sizeof *covered->sites, by_offset);
    for (long i = 0; i < arrlen(functions); i++) {
        struct probe entry = {{.offset = functions[i].offset, .length = 1}, .entry = true};
        if (!covered->decoded[i] &&
            may_run(search, search->program->modules[module]->key, functions[i].offset))
            arrput(search->watched_with_entries, ((struct watched){module, entry}));
        for (; next < count && covered->sites[next].probe.instruction.offset <
                                   functions[i].offset + functions[i].size;
             next++) {
            arrput(search->watched_with_entries, covered->sites[next]);
            arrput(search->watched, covered->sites[next]);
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
        for (int module = 0; module < arrlen(search->covered); module++)
            if (search->covered[module].decoded)
                list_module(search, module);
        search->watched_is_stale = false;
    }
    trial->orders |= ORDER_TRACE;
    trial->watched = search->instructions ? search->watched_with_entries : NULL;
    /* About as many hits in all, however many sites there are. */
    trial->hits = (uint16_t)fmin(fmax(40000.0 / (double)(search->watched_count + 1), 6), 48);
    trial->rearms = (uint16_t)fmin(REARMS_IN_A_PHASE * search->phases, UINT8_MAX);
}

void watching_release(struct search *search)
{
    EACH (covered, search->covered) {
        free(covered->decoded);
        arrfree(covered->sites);
    }
    watching_forget_pages(search);
    arrfree(search->covered);
    watching_rest(search);
}
