/*
 * Private copies of what the runtime and its unwinder need, and an old glibc lacks or does under a
 * lock. Safe in signal handlers and after a fork.
 */
#include "harness/runtime/runtime.h"

#if BUILT_FOR_OLD_GLIBC

__asm__(".hidden dl_iterate_phdr, _dl_find_object, _Fork");

/*
 * The unwinder calls this. glibc's holds a lock, which a paused thread may have, or one that a fork
 * left behind. Without it, a module may go while we look: the fault is then known to be our own.
 */
int dl_iterate_phdr(int (*visit)(struct dl_phdr_info *, size_t, void *), void *argument)
{
    OWN_WORK;
    const volatile struct r_debug *loader = modules_loader();
    int result = 0;
    for (struct link_map *link = loader->r_map; link && !result; link = link->l_next) {
        /* A module is unmapped before it leaves the list. */
        bool may_be_gone = loader->r_state == RT_DELETE;
        if (may_be_gone && !system_can_read((uintptr_t)link))
            break;
        struct {
            struct dl_phdr_info info;
            struct link_map *link; /* for match_object */
        } module = {{.dlpi_addr = link->l_addr, .dlpi_name = link->l_name}, link};
        module.info.dlpi_phnum = layout_segments(link, &module.info.dlpi_phdr);
        /* Told of no later field, the unwinder leaves alone its cache, which needs the lock. */
        if (!may_be_gone || system_can_read((uintptr_t)module.info.dlpi_phdr))
            result = visit(&module.info, offsetof(struct dl_phdr_info, dlpi_adds), argument);
    }
    return result;
}

struct object_search {
    uintptr_t address;
    struct dl_find_object *found;
};

static int match_object(struct dl_phdr_info *module, size_t size, void *argument)
{
    (void)size;
    const struct object_search *search = argument;
    uintptr_t start = UINTPTR_MAX, end = 0, frames = 0;
    for (size_t i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
        uintptr_t from = module->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_GNU_EH_FRAME)
            frames = from;
        if (segment->p_type != PT_LOAD)
            continue;
        if (from < start)
            start = from & -(uintptr_t)PAGE_BYTES;
        if (from + segment->p_memsz > end)
            end = from + segment->p_memsz;
    }
    if (search->address < start || search->address >= end)
        return 0;
    *search->found = (struct dl_find_object){.dlfo_map_start = (void *)start,
                                             .dlfo_map_end = (void *)end,
                                             .dlfo_link_map = *(struct link_map **)(module + 1),
                                             .dlfo_eh_frame = (void *)frames};
    return 1;
}

int _dl_find_object(void *address, struct dl_find_object *found)
{
    return dl_iterate_phdr(match_object, &(struct object_search){(uintptr_t)address, found}) - 1;
}

static pid_t (*libc_fork)(void);
static pid_t *tid_word; /* where glibc keeps this thread's id, for the kernel to fill in */

bool old_glibc_prepare_fork(void)
{
    libc_fork = (pid_t(*)(void))real_find("_Fork");
    return libc_fork || SYSTEM(prctl, PR_GET_TID_ADDRESS, &tid_word) == 0;
}

pid_t _Fork(void)
{
    if (libc_fork)
        return libc_fork();
    uintptr_t robust_list = 0, robust_bytes = 0;
    SYSTEM(get_robust_list, 0, &robust_list, &robust_bytes);
    /* Architectures differ on which of the last two arguments is the child's word. */
    long child = SYSTEM(clone, CLONE_CHILD_SETTID | CLONE_CHILD_CLEARTID | SIGCHLD, 0, 0, tid_word,
                        tid_word);
    if (child == 0)
        SYSTEM(set_robust_list, robust_list, robust_bytes);
    return child < 0 ? -1 : (pid_t)child;
}

#endif
