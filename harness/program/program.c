#include "harness/program/program.h"

#include "harness/common/memory.h"
#include "harness/program/policy.h"

#include <string.h>

/* An entry of the stb_ds map from what tells sites apart to their index. */
struct site_number {
    struct site_identity {
        uint32_t kind, module, offset, call;
    } key;
    int value;
};

/* Each holds a descriptor or two, of the 1,024 that a process usually may have. */
enum { MOST_OPEN_MODULES = 128 };

static struct module **all_modules; /* an stb_ds array */

static void close_files(struct module *module)
{
    image_close(module->image);
    symbols_close(module->symbols);
    module->image = NULL;
    module->symbols = NULL;
    module->image_tried = false;
}

static void give_up(struct module *module)
{
    module->awake--;
    if (--module->programs)
        return;
    for (long i = arrlen(all_modules); i--;)
        if (all_modules[i] == module)
            arrdelswap(all_modules, i);
    close_files(module);
    free(module->path);
    free(module);
}

void program_release(struct program *program)
{
    EACH (module, program->modules)
        give_up(*module);
    arrfree(program->modules);
    arrfree(program->sites);
    hmfree(program->numbers);
}

void program_rest(struct program *program)
{
    long open = 0;
    EACH (module, all_modules)
        open += (*module)->image || (*module)->symbols;
    EACH (module, program->modules)
        if (!--(*module)->awake && open > MOST_OPEN_MODULES)
            close_files(*module);
}

void program_wake(struct program *program)
{
    EACH (module, program->modules)
        (*module)->awake++;
}

static struct module *shared_module(uint64_t key, const char *path)
{
    /* The runtime is preloaded through /proc when its own path has a space or a colon. */
    char *real = strncmp(path, "/proc/", 6) ? NULL : realpath(path, NULL);
    EACH (known, all_modules) {
        if ((*known)->key == key && string_equal((*known)->path, real ?: path)) {
            free(real);
            return *known;
        }
    }
    struct module *module = allocate(sizeof *module);
    *module = (struct module){.key = key, .path = real ?: string_copy(path)};
    module->name = basename(module->path);
    module->ours =
        !strcmp(module->name, "libjostle-runtime.so") || !strcmp(module->name, "jostle-host");
    arrput(all_modules, module);
    return module;
}

int program_module(struct program *program, uint64_t key, const char *path, bool executable)
{
    long index = 0;
    while (index < arrlen(program->modules) && program->modules[index]->key != key)
        index++;
    if (index == arrlen(program->modules)) {
        struct module *module = shared_module(key, path);
        module->programs++;
        module->awake++;
        arrput(program->modules, module);
    }
    program->modules[index]->executable |= executable;
    return (int)index;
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

int program_site_of_life(struct program *program, enum site_kind kind)
{
    return program_site(program, (struct site){.kind = kind, .module = NO_MODULE});
}

static bool is_system(const struct program *program, const struct site *site)
{
    if (site->module == NO_MODULE)
        return false;
    if (module_is_system(program->modules[site->module]->path))
        return true;
    AUTO_FREE char *function =
        symbols_function(program_symbols(program, site->module), site->instruction.offset);
    return policy_is_system_code(function, NULL) && !policy_may_inline_user_code(function);
}

bool program_site_is_system(struct program *program, int index)
{
    struct site *site = &program->sites[index];
    if (!site->origin)
        site->origin = is_system(program, site) ? ORIGIN_SYSTEM : ORIGIN_USER;
    return site->origin == ORIGIN_SYSTEM;
}

const char *program_callee(struct program *program, const struct site *site)
{
    bool named = site->module != NO_MODULE && site->instruction.flags & INSTRUCTION_NAMED;
    struct image *image = named ? program_image(program, site->module) : NULL;
    return image ? image_callee(image, &site->instruction) : NULL;
}

void program_site_frames(struct program *program, int index, struct frame **frames)
{
    const struct site *site = index == NO_SITE ? NULL : &program->sites[index];
    if (site && site->module != NO_MODULE)
        symbols_frames(program_symbols(program, site->module),
                       site->instruction.offset - (site->kind == SITE_CALL), frames);
}
