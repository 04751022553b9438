/* Finding an anchor in another build. In doubt there is no match: a wrong place would mislead. */
#include "harness/common/memory.h"
#include "harness/recipe/candidates.h"

#include <string.h>

/* What a match rests on, weakest first. */
enum evidence { NO_EVIDENCE, SAME_RANK, SAME_TEXT, SAME_CODE };

struct search {
    const struct anchor *wanted;
    struct program *program;
    bool renamed;      /* no module has the anchor's name, so others are tried */
    bool symbol_lives; /* the very function is there, so its overloads are other places */
    int score;
    bool tied;
    struct site site;
};

static bool contradict(const char *a, const char *b)
{
    return a && b && strcmp(a, b) != 0;
}

/* Frees the list. */
static const struct candidate *pick(const struct candidate **list, int nth)
{
    const struct candidate *picked = nth >= 1 && nth <= arrlen(list) ? list[nth - 1] : NULL;
    arrfree(list);
    return picked;
}

static const struct candidate *by_code(const struct candidates *candidates,
                                       const struct anchor *wanted)
{
    EACH (candidate, candidates->all) {
        const struct anchor *site = &candidate->anchor;
        /* The shape leaves out addresses, so it stays the same if two like statements swap. */
        if (site->shape == wanted->shape && site->from_start == wanted->from_start &&
            !contradict(site->function, wanted->function) &&
            !contradict(site->target, wanted->target) && !contradict(site->source, wanted->source))
            return candidate;
    }
    return NULL;
}

static const struct candidate *by_text(const struct candidates *candidates,
                                       const struct anchor *wanted)
{
    int *lines = candidates_twin_lines(candidates, wanted);
    const struct candidate *found = NULL;
    bool same_twins = arrlen(lines) == wanted->twin.count;
    for (int i = 0; i < arrlen(lines) && !found; i++) {
        const struct candidate **sites = candidates_on_line(candidates, wanted, lines[i]);
        /* Optimisation merges and repeats the code of a line; any copy is the same place. */
        const struct candidate *site =
            pick(sites, arrlen(sites) == wanted->on_line.count ? wanted->on_line.nth : 1);
        if (site && (same_twins ? i + 1 == wanted->twin.nth
                                : wanted->line_in_function &&
                                      site->anchor.line_in_function == wanted->line_in_function))
            found = site;
    }
    arrfree(lines);
    return found;
}

static const struct candidate *by_rank(const struct candidates *candidates,
                                       const struct anchor *wanted)
{
    const struct candidate **alike = candidates_alike(candidates, wanted);
    const struct candidate *found =
        pick(alike, arrlen(alike) == wanted->alike.count ? wanted->alike.nth : 0);
    if (!found)
        return NULL;
    const struct anchor *site = &found->anchor;
    if (!site->line || !wanted->line)
        return names_agree(site->function, wanted->function) ||
                       names_agree(anchor_owner(site), anchor_owner(wanted))
                   ? found
                   : NULL;
    /* The line was edited, or its text is not at hand. A name or its number vouches for it. */
    bool vouched = wanted->target
                       ? wanted->alike.count == 1 || !contradict(site->source, wanted->source)
                       : site->line_in_function == wanted->line_in_function &&
                             !contradict(site->source, wanted->source);
    return vouched && names_agree(anchor_owner(site), anchor_owner(wanted)) ? found : NULL;
}

static struct site site_of(const struct anchor *anchor, int module, struct instruction instruction)
{
    return (struct site){anchor->kind, module, instruction, .call = anchor->call};
}

static void weigh(struct search *search, int module, const struct candidates *candidates)
{
    static const struct candidate *(*const ways[])(const struct candidates *,
                                                   const struct anchor *) = {
        [SAME_RANK] = by_rank, [SAME_TEXT] = by_text, [SAME_CODE] = by_code};
    const struct anchor *wanted = search->wanted;
    const struct candidate *found = NULL;
    enum evidence evidence = SAME_CODE;
    while (evidence != NO_EVIDENCE && !(found = ways[evidence](candidates, wanted)))
        evidence--;
    /* Unrelated programs all have a `main` that goes through some pointer. */
    if (!found || (search->renamed && evidence == SAME_RANK && !wanted->target))
        return;
    const struct anchor *site = &found->anchor;
    bool same_name = wanted->function && string_equal(site->function, wanted->function);
    bool same_symbol = same_name && site->symbol == wanted->symbol;
    if (same_name && !same_symbol && search->symbol_lives)
        return;
    int score = same_name << 3 | evidence << 1 | (site->cold == wanted->cold);
    /* Copies of a line that was inlined in several callers are all the same place. */
    if (score == search->score)
        search->tied |= evidence != SAME_TEXT || (same_name && !same_symbol);
    if (score > search->score) {
        search->score = score;
        search->tied = false;
        search->site = site_of(wanted, module, found->instruction);
    }
}

static int ascending(const void *a, const void *b)
{
    uint64_t first = *(const uint64_t *)a, second = *(const uint64_t *)b;
    return (first > second) - (first < second);
}

/* Weighs, once each, the functions that hold these offsets, and frees the list. */
static void weigh_functions(struct search *search, int module, uint64_t *offsets)
{
    if (offsets)
        qsort(offsets, arrlen(offsets), sizeof *offsets, ascending);
    uint64_t done = 0;
    EACH (offset, offsets) {
        if (*offset < done)
            continue;
        struct candidates candidates =
            candidates_find(search->program, module, *offset, search->wanted->kind);
        weigh(search, module, &candidates);
        done = candidates.function.offset + candidates.function.size;
        candidates_release(&candidates);
    }
    arrfree(offsets);
}

static void search_module(struct search *search, int module)
{
    const struct anchor *wanted = search->wanted;
    struct image *image = program_image(search->program, module);
    if (!image)
        return;
    struct symbols *symbols = program_symbols(search->program, module);
    uint64_t *offsets = NULL, *same_size = NULL, *same_file = NULL;
    if (wanted->function)
        symbols_find_functions(symbols, wanted->function, &offsets);
    search->symbol_lives = false;
    EACH (offset, offsets)
        search->symbol_lives |= anchor_symbol(symbols, *offset) == wanted->symbol;
    if (wanted->inlined)
        symbols_find_functions(symbols, wanted->inlined, &offsets);
    image_functions_of_size(image, wanted->function_size, &same_size);
    EACH (offset, same_size)
        if (!wanted->function || !symbols_linkage_name(symbols, *offset))
            arrput(offsets, *offset);
    arrfree(same_size);
    weigh_functions(search, module, offsets);
    /* The function may now be inlined in callers that the anchor has never heard of. */
    if (!search->score && wanted->file && wanted->source) {
        symbols_find_source(symbols, wanted->file, &same_file);
        weigh_functions(search, module, same_file);
    }
}

/* The key covers only the start of a file, so the code itself is checked as well where we can. */
static bool find_unmoved(struct search *search, int module)
{
    const struct anchor *wanted = search->wanted;
    struct image *image = program_image(search->program, module);
    bool is_call = wanted->kind == SITE_CALL;
    struct outline outline =
        image ? image_outline(image, wanted->offset - is_call) : (struct outline){0};
    bool found = is_call;
    search->site = site_of(wanted, module, (struct instruction){.offset = wanted->offset});
    EACH (instruction, outline.instructions) {
        if (!is_call && instruction->offset == wanted->offset) {
            search->site.instruction = *instruction;
            found = true;
        }
    }
    outline_release(&outline);
    return found && (!image || !wanted->shape || outline.shape == wanted->shape);
}

int anchor_find(const struct anchor *anchor, struct program *program)
{
    if (!anchor_has_address(anchor))
        return program_site(program, site_of(anchor, NO_MODULE, (struct instruction){0}));
    if (!anchor->module)
        return NO_SITE;
    struct search search = {.wanted = anchor, .program = program, .renamed = true};
    for (int i = 0; i < arrlen(program->modules); i++) {
        if (program->modules[i]->key == anchor->key && find_unmoved(&search, i))
            return program_site(program, search.site);
        search.renamed &= strcmp(program->modules[i]->name, anchor->module) != 0;
    }
    for (int i = 0; i < arrlen(program->modules); i++) {
        const char *name = program->modules[i]->name;
        if (search.renamed ? module_is_system(name) == module_is_system(anchor->module)
                           : !strcmp(name, anchor->module))
            search_module(&search, i);
    }
    return search.score && !search.tied ? program_site(program, search.site) : NO_SITE;
}
