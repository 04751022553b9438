/*
 * The modules of this process. The loader's list is walked directly, because dl_iterate_phdr takes
 * a lock, and changes are heard of through the hook that the loader keeps for debuggers.
 */
#include "harness/runtime/runtime.h"

#include <sys/auxv.h>

enum { LARGE_CODE_BYTES = 512 << 10 };

static struct loaded_module modules[ARENA_MODULES];
static size_t module_count;
static bool hooked, activated;
static enum fact losses; /* of modules left out, perhaps by a fork server before any trial */

/* Not `_r_debug`, of which an executable may hold a stale copy. */
const struct r_debug *modules_loader(void)
{
    for (const ElfW(Dyn) *entry = _r_debug.r_map->l_ld; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_DEBUG && entry->d_un.d_ptr)
            return (const struct r_debug *)entry->d_un.d_ptr;
    return &_r_debug;
}

static void log_module(struct loaded_module *module)
{
    log_event(EVENT_MODULE,
              (struct event){.blob = layout_log_path(module),
                             .module = {.key = module->key,
                                        .bias = module->bias,
                                        .extent = (uint32_t)(module->end - module->bias),
                                        .is_main = !module->link->l_prev,
                                        .takes_probes = process.concurrent}});
    module->logged = true;
    module->logged_concurrent = process.concurrent;
}

static void activate(struct loaded_module *module)
{
    bool is_news = !module->logged || (process.concurrent && !module->logged_concurrent);
    if (is_news && (process.orders & (ORDER_MODULES | ORDER_TRACE | ORDER_DETAIL)))
        log_module(module);
    if (process.watched_calls)
        points_locate(module->key, module->bias, true);
    if (process.active)
        probes_set(module);
}

static void add(const struct link_map *link, bool activating)
{
    struct loaded_module *module = &modules[module_count];
    if (module_count == ARENA_MODULES) {
        losses |= FACT_PROBES_FULL;
    } else if (!layout_describe(module, link)) {
        losses |= FACT_CANNOT_PATCH;
    } else if (module->start != getauxval(AT_SYSINFO_EHDR)) {
        module_count++;
        if (activating)
            activate(module);
    }
    if (activating)
        log_fact(losses);
}

static void scan(bool activating)
{
    /* Both lists are in the order of loading, so one pass finds what came and what went. */
    const struct link_map *link = modules_loader()->r_map;
    size_t kept = 0;
    for (size_t i = 0; i < module_count; i++) {
        const struct link_map *later = link;
        while (later && (later != modules[i].link || later->l_addr != modules[i].bias))
            later = later->l_next;
        if (later) {
            link = later->l_next;
            modules[kept++] = modules[i];
        } else if (activating) {
            points_locate(modules[i].key, 0, false);
            probes_forget(&modules[i]);
        }
    }
    for (module_count = kept; link; link = link->l_next)
        add(link, activating);
}

/* Called by the loader, under its lock, before and after each change. */
static void on_loader_change(void)
{
    OWN_WORK;
    if (modules_loader()->r_state == RT_DELETE)
        probes_freeze(true);
    if (modules_loader()->r_state == RT_CONSISTENT) {
        scan(activated);
        probes_freeze(false);
    }
}

/* Valgrind runs translations of the code, which do not follow the changes that we make to it. */
static bool runs_translated(void)
{
    for (size_t i = 0; i < module_count; i++)
        if (find_text(modules[i].link->l_name, "/vgpreload_core-"))
            return true;
    return false;
}

void modules_watch(void)
{
    OWN_WORK;
    if (!hooked) {
        scan(false);
        /* A stub's call is a push and a jump, of which a shadow stack would know nothing. */
        hooked = !runs_translated() && !machine_has_shadow_stack() &&
                 machine_redirect(modules_loader()->r_brk, on_loader_change);
    }
}

void modules_begin_trial(void)
{
    activated = false;
    for (size_t i = 0; i < module_count; i++)
        modules[i].logged = false;
}

void modules_activate(void)
{
    OWN_WORK;
    if (process.orders & ORDER_PATCHING)
        modules_watch();
    else if (!hooked)
        scan(false);
    /* Unless we hear of unloading, lifting a probe could write into someone else's memory. */
    if (!hooked && process.arena->orders.modules)
        probes_retire(FACT_CANNOT_PATCH);
    activated = true;
    log_fact(losses);
    for (size_t i = 0; i < module_count; i++)
        activate(&modules[i]);
}

void modules_log(void)
{
    OWN_WORK;
    if (!hooked)
        scan(false);
    for (size_t i = 0; i < module_count; i++)
        if (!modules[i].logged)
            log_module(&modules[i]);
}

static void log_pages(const struct loaded_module *module, struct code code, long page_map)
{
    static uint64_t entries[512];
    uintptr_t first = code.start / PAGE_BYTES;
    size_t words = (code.end / PAGE_BYTES - first) / 64 + 1;
    uint32_t blob = log_reserve(words);
    if (!blob)
        return;
    uint64_t *bits = memset(&process.arena->blobs[blob + 1], 0, words * sizeof *bits);
    for (size_t page = 0; page < words * 64; page++) {
        if (page % 512 == 0 && SYSTEM(pread64, page_map, entries, sizeof entries,
                                      (first + page) * sizeof *entries) != sizeof entries)
            return;
        bits[page / 64] |= (entries[page % 512] >> 63) << page % 64; /* bit 63: present */
    }
    process.arena->blobs[blob] = words;
    log_event(EVENT_PAGES, (struct event){.pages = {module->key, first * PAGE_BYTES - module->bias},
                                          .blob = blob});
}

/* The kernel maps a page of code when it first runs, so its tables tell us about coverage free. */
void modules_log_pages(void)
{
    OWN_WORK;
    long page_map = -1;
    for (size_t i = 0; i < module_count; i++) {
        for (struct code code = {0}; layout_next_code(&modules[i], &code);) {
            if (code.end - code.start < LARGE_CODE_BYTES)
                continue;
            if (page_map < 0)
                page_map =
                    SYSTEM(openat, AT_FDCWD, "/proc/thread-self/pagemap", O_RDONLY | O_CLOEXEC);
            log_pages(&modules[i], code, page_map);
        }
    }
    if (page_map >= 0)
        SYSTEM(close, page_map);
}

bool modules_is_loader(uintptr_t address)
{
    struct dl_find_object found;
    return _dl_find_object((void *)address, &found) == 0 &&
           (uintptr_t)found.dlfo_map_start == modules_loader()->r_ldbase;
}
