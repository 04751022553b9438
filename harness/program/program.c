#include "harness/program/program.h"

#include "harness/common/memory.h"

#include <string.h>

/* An entry of the stb_ds map from what tells sites apart to their index. */
struct site_number {
    struct site_identity {
        uint32_t kind, module, offset, call;
    } key;
    int value;
};

void program_release(struct program *program)
{
    EACH (module, program->modules) {
        image_close((*module)->image);
        symbols_close((*module)->symbols);
        free((*module)->path);
        free(*module);
    }
    arrfree(program->modules);
    arrfree(program->sites);
    hmfree(program->numbers);
}

int program_module(struct program *program, uint64_t key, const char *path, bool executable)
{
    EACH (known, program->modules) {
        if ((*known)->key == key) {
            (*known)->executable |= executable;
            return (int)(known - program->modules);
        }
    }
    struct module *module = allocate(sizeof *module);
    /* The runtime is preloaded through /proc when its own path has a space or a colon. */
    char *real = strncmp(path, "/proc/", 6) ? NULL : realpath(path, NULL);
    *module =
        (struct module){.key = key, .path = real ?: string_copy(path), .executable = executable};
    module->name = basename(module->path);
    module->ours =
        !strcmp(module->name, "libjostle-runtime.so") || !strcmp(module->name, "jostle-host");
    arrput(program->modules, module);
    return (int)arrlen(program->modules) - 1;
}

int program_site(struct program *program, struct site site)
{
    struct site_identity identity = {site.kind, site.module, site.instruction.offset, site.call};
    const struct site_number *known = hmgetp_null(program->numbers, identity);
    if (known)
        return known->value;
    struct site_number number = {identity, (int)arrlen(program->sites)};
    hmputs(program->numbers, number);
    arrput(program->sites, site);
    return number.value;
}

struct image *program_image(struct program *program, int index)
{
    struct module *module = program->modules[index];
    if (!module->image_tried && !module->ours)
        module->image = image_open(module->path, module->key);
    module->image_tried = true;
    return module->image;
}

struct symbols *program_symbols(const struct program *program, int index)
{
    struct module *module = program->modules[index];
    if (!module->symbols)
        module->symbols = symbols_open(module->path);
    return module->symbols;
}

void program_site_frames(struct program *program, int index, struct frame **frames)
{
    const struct site *site = index == NO_SITE ? NULL : &program->sites[index];
    if (site && site->module != NO_MODULE)
        symbols_frames(program_symbols(program, site->module),
                       site->instruction.offset - (site->kind == SITE_CALL), frames);
}
