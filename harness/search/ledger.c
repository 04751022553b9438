/*
 * The ledger says how often each conflict has been tried, and is kept from night to night. A
 * conflict is known by the code of its two functions, wherever they are linked, so one in changed
 * code is untried again.
 */
#include "harness/search/knowledge.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* An entry is 8 hexadecimal digits of a key, and 2 of a count. So a ledger has at most 40 KB. */
enum { ENTRY_DIGITS = 10, MOST_TRIES = 0xff, MOST_ENTRIES = 4096 };

struct ledger_entry {
    uint32_t key;
    int value;
};

struct function_shape {
    uint64_t key; /* as site_function gives it */
    uint64_t shape;
    uint32_t offset;
};

static uint64_t key_of_site(struct search *search, int index)
{
    uint64_t function = site_function(search, index);
    struct site site = search->program->sites[index];
    if (site.module == NO_MODULE)
        return site.kind;
    if (hmgeti(search->shapes, function) < 0) {
        struct image *image = program_image(search->program, site.module);
        struct outline outline =
            image ? image_outline(image, site.instruction.offset) : (struct outline){0};
        uint64_t shape = outline.shape ?: search->program->modules[site.module]->key;
        hmputs(search->shapes, ((struct function_shape){function, shape, outline.function.offset}));
        outline_release(&outline);
    }
    struct function_shape known = hmgets(search->shapes, function);
    return hash_mix(known.shape, site.instruction.offset - known.offset);
}

static uint32_t key_of(struct search *search, const struct conflict *conflict)
{
    return (uint32_t)hash_mix(
        key_of_site(search, conflict->sites[0]) + key_of_site(search, conflict->sites[1]), 0);
}

static void raise_to(struct ledger_entry **ledger, uint32_t key, int tries)
{
    if (tries > hmget(*ledger, key))
        hmput(*ledger, key, tries < MOST_TRIES ? tries : MOST_TRIES);
}

void ledger_read(struct search *search, const char *text)
{
    size_t entries = text ? strspn(text, "0123456789abcdef") / ENTRY_DIGITS : 0;
    for (; entries--; text += ENTRY_DIGITS) {
        char digits[ENTRY_DIGITS + 1] = {0};
        uint64_t entry = strtoull(memcpy(digits, text, ENTRY_DIGITS), NULL, 16);
        raise_to(&search->ledger, (uint32_t)(entry >> 8), (int)(entry & MOST_TRIES));
    }
}

int ledger_tries_of(struct search *search, const struct conflict *conflict)
{
    return hmlen(search->ledger) ? hmget(search->ledger, key_of(search, conflict)) : 0;
}

char *search_write_ledger(struct search *search)
{
    struct ledger_entry *ledger = NULL;
    EACH (conflict, search->conflicts)
        if (conflict->completed || conflict->earlier_tries)
            raise_to(&ledger, key_of(search, conflict),
                     conflict->earlier_tries + conflict->completed);
    /* Those that did not show tonight come last, and are the first to be dropped. */
    for (long i = 0; i < hmlen(search->ledger); i++)
        raise_to(&ledger, search->ledger[i].key, search->ledger[i].value);
    long count = hmlen(ledger) < MOST_ENTRIES ? hmlen(ledger) : MOST_ENTRIES;
    char *text = count ? allocate(count * ENTRY_DIGITS + 1) : NULL;
    for (long i = 0; i < count; i++)
        snprintf(text + i * ENTRY_DIGITS, ENTRY_DIGITS + 1, "%08" PRIx32 "%02x", ledger[i].key,
                 (uint8_t)ledger[i].value);
    hmfree(ledger);
    return text;
}

void ledger_release(struct search *search)
{
    hmfree(search->ledger);
    hmfree(search->shapes);
}
