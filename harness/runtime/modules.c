/*
 * The modules of this process. The loader's list is walked directly, because dl_iterate_phdr takes
 * a lock, and changes are heard of through the hook that the loader keeps for debuggers.
 */
#include "harness/runtime/runtime.h"

#include <limits.h>
#include <link.h>
#include <sys/auxv.h>

enum { LARGE_CODE_BYTES = 512 << 10 };

static struct loaded_module modules[ARENA_MODULES];
static size_t module_count;
static bool hooked, activated;

/* Not `_r_debug`, of which an executable may hold a stale copy. */
static const struct r_debug *loader(void)
{
    for (const ElfW(Dyn) *entry = _r_debug.r_map->l_ld; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_DEBUG && entry->d_un.d_ptr)
            return (const struct r_debug *)entry->d_un.d_ptr;
    return &_r_debug;
}

static const ElfW(Ehdr) * header_of(const struct link_map *link)
{
    uintptr_t page = getauxval(AT_PAGESZ);
    uintptr_t address = link->l_prev ? link->l_addr : getauxval(AT_PHDR) & ~(page - 1);
    unsigned char resident;
    if (SYSTEM(mincore, address, 1, &resident) != 0 || address == getauxval(AT_SYSINFO_EHDR) ||
        !after_prefix((const char *)address, ELFMAG))
        return NULL;
    return (const ElfW(Ehdr) *)address;
}

static bool describe(struct loaded_module *module, const struct link_map *link)
{
    const ElfW(Ehdr) *header = header_of(link);
    if (!header)
        return false;
    *module = (struct loaded_module){
        .link = link, .bias = link->l_addr, .key = hash_bytes(header, MODULE_KEY_BYTES)};
    const ElfW(Phdr) *segment = (const void *)((const char *)header + header->e_phoff);
    for (int i = 0; i < header->e_phnum; i++, segment++) {
        if (segment->p_type != PT_LOAD)
            continue;
        uintptr_t start = module->bias + segment->p_vaddr;
        module->end = start + segment->p_memsz;
        if ((segment->p_flags & PF_X) && segment->p_memsz > module->text_end - module->text) {
            module->text = start;
            module->text_end = module->end;
        }
    }
    return true;
}

static void log_module(struct loaded_module *module)
{
    static char buffer[PATH_MAX + 1];
    const struct link_map *link = module->link;
    long length = 0;
    if (!link->l_prev)
        length = SYSTEM(readlinkat, AT_FDCWD, "/proc/self/exe", buffer, PATH_MAX);
    else if (link->l_name[0] != '/' && (length = SYSTEM(getcwd, buffer, PATH_MAX)) > 0)
        buffer[length - 1] = '/';
    buffer[length > 0 ? length : 0] = '\0';
    log_event(EVENT_MODULE,
              (struct event){.address = module->bias,
                             .value = module->key,
                             .size = (uint32_t)(module->end - module->bias),
                             .flag = !link->l_prev,
                             .blob = log_text(buffer, link->l_prev ? link->l_name : "")});
    module->logged = true;
}

static void activate(struct loaded_module *module)
{
    if (!module->logged && (process.orders & (ORDER_MODULES | ORDER_TRACE | ORDER_DETAIL)))
        log_module(module);
    if (process.active) {
        points_locate(module->key, module->bias, true);
        breakpoints_set(module);
    }
}

static void scan(bool activating)
{
    /* Both lists are in the order of loading, so one pass finds what came and what went. */
    const struct link_map *link = loader()->r_map;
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
            breakpoints_forget(&modules[i]);
        }
    }
    for (module_count = kept; link && module_count < ARENA_MODULES; link = link->l_next)
        if (describe(&modules[module_count], link) && module_count++ && activating)
            activate(&modules[module_count - 1]);
}

/* Called by the loader, under its lock, before and after each change. */
static void on_loader_change(void)
{
    if (loader()->r_state == RT_DELETE)
        breakpoints_freeze(true);
    if (loader()->r_state == RT_CONSISTENT) {
        scan(activated);
        breakpoints_freeze(false);
    }
}

void modules_watch(void)
{
    if (!hooked) {
        hooked = machine_redirect(loader()->r_brk, on_loader_change);
        scan(false);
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
    if (process.orders & ORDER_PATCHING)
        modules_watch();
    else if (!hooked)
        scan(false);
    /* Unless we hear of unloading, lifting a breakpoint could write into someone else's memory. */
    if (!hooked && process.arena->orders.modules) {
        log_fact(FACT_CANNOT_PATCH);
        breakpoints_retire();
    }
    activated = true;
    for (size_t i = 0; i < module_count; i++)
        activate(&modules[i]);
}

void modules_log(void)
{
    if (!hooked)
        scan(false);
    for (size_t i = 0; i < module_count; i++)
        if (!modules[i].logged)
            log_module(&modules[i]);
}

static void log_pages(const struct loaded_module *module, long page_map)
{
    static uint64_t entries[512];
    uintptr_t first = module->text / PAGE_BYTES;
    size_t words = (module->text_end / PAGE_BYTES - first) / 64 + 1;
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
    log_event(EVENT_PAGES, (struct event){.address = first * PAGE_BYTES - module->bias,
                                          .value = module->key,
                                          .blob = blob});
}

/* The kernel maps a page of code when it first runs, so its tables tell us about coverage free. */
void modules_log_pages(void)
{
    long page_map = -1;
    for (size_t i = 0; i < module_count; i++) {
        if (modules[i].text_end - modules[i].text < LARGE_CODE_BYTES)
            continue;
        if (page_map < 0)
            page_map = SYSTEM(openat, AT_FDCWD, "/proc/thread-self/pagemap", O_RDONLY | O_CLOEXEC);
        log_pages(&modules[i], page_map);
    }
    if (page_map >= 0)
        SYSTEM(close, page_map);
}

bool modules_is_loader(uintptr_t address)
{
    struct dl_find_object found;
    return _dl_find_object((void *)address, &found) == 0 &&
           (uintptr_t)found.dlfo_map_start == loader()->r_ldbase;
}
