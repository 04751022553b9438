/* From logged addresses to the frames that a user would expect to see. */
#include "harness/explain/scene.h"
#include "harness/program/demangle.h"
#include "harness/program/policy.h"

#include <dlfcn.h>
#include <string.h>

static const uint64_t *addresses_of(const struct scene *scene, const struct event *event,
                                    size_t *count)
{
    const uint64_t *addresses = log_words(scene->log, event, count);
    *count = *count < STACK_DEPTH ? *count : STACK_DEPTH;
    return addresses;
}

static bool is_ours(const struct scene *scene, struct place place)
{
    return place.module != NO_MODULE && scene->program->modules[place.module]->ours;
}

static void add_frames(struct scene *scene, struct place place, struct frame **frames)
{
    long first = arrlen(*frames);
    if (place.module == NO_MODULE)
        arrput(*frames, ((struct frame){.offset = place.offset, .system = true}));
    else if (!is_ours(scene, place))
        symbols_frames(program_symbols(scene->program, place.module), place.offset, frames);
    /* A project's own wrappers round atomic operations say as little as the standard ones. */
    for (long i = first; *frames && i < arrlen(*frames); i++) {
        struct frame *frame = &(*frames)[i];
        frame->system |= frame->inlined && frame->function && strstr(frame->function, "atomic_");
    }
    /* A function that the compiler split appears inlined into itself. */
    for (long i = arrlen(*frames) - 1; *frames && i > first; i--) {
        struct frame *inner = &(*frames)[i - 1], *outer = inner + 1;
        if (string_equal(inner->function, outer->function)) {
            inner->inlined = outer->inlined;
            frame_release(outer);
            arrdel(*frames, i);
        }
    }
}

static const char *import_called(struct program *program, int module, uint64_t return_offset)
{
    struct image *image = program_image(program, module);
    if (!image)
        return NULL;
    const char *import = NULL;
    struct outline outline = image_outline(image, (uint32_t)return_offset - 1);
    EACH (call, outline.calls)
        if (call->return_offset == return_offset)
            import = call->import;
    outline_release(&outline);
    return import;
}

/* Our wrapper's frame may go by a helper's name, so the caller's code is asked what it called. */
static void add_wrapped(struct scene *scene, struct place wrapper, struct place caller,
                        struct frame **frames)
{
    if (caller.module == NO_MODULE || is_ours(scene, caller))
        return;
    const char *name = import_called(scene->program, caller.module, caller.offset + 1);
    if (!name) {
        /* After an indirect or tail call, our own name will do if it is one of libc's. */
        name =
            symbols_linkage_name(program_symbols(scene->program, wrapper.module), wrapper.offset);
        name = name && dlsym(RTLD_DEFAULT, name) ? name : NULL;
    }
    if (name && !(arrlen(*frames) && string_equal(arrlast(*frames).function, name)))
        arrput(*frames, ((struct frame){.function = demangle_function(name), .system = true}));
}

static void drop_start_up(struct frame *frames)
{
    long kept = 0;
    for (long i = 0; i < arrlen(frames); i++) {
        if (string_equal(frames[i].function, "__libc_start_main"))
            break;
        if (!frames[i].system || string_equal(frames[i].function, "exit"))
            kept = i + 1;
    }
    while (kept && arrlen(frames) > kept) {
        struct frame last = arrpop(frames);
        frame_release(&last);
    }
}

static const struct frame *keep_stack(struct scene *scene, struct frame *frames)
{
    arrput(scene->stacks, frames);
    return frames;
}

const struct frame *stack_at(struct scene *scene, const struct event *event, uint64_t address)
{
    struct frame *frames = NULL;
    add_frames(scene, log_place(scene->log, event, address), &frames);
    return keep_stack(scene, frames);
}

const struct frame *stack_at_site(struct scene *scene, int index)
{
    const struct site *site = site_numbered(scene, index);
    struct frame *frames = NULL;
    if (site && site->module != NO_MODULE)
        add_frames(
            scene,
            (struct place){site->module, site->instruction.offset - (site->kind == SITE_CALL)},
            &frames);
    return keep_stack(scene, frames);
}

const struct frame *stack_of(struct scene *scene, const struct event *event)
{
    size_t count;
    const uint64_t *addresses = addresses_of(scene, event, &count);
    if (!count && event->kind == EVENT_ACCESS)
        return stack_at_site(scene, event->access.site);
    if (!count && event->kind == EVENT_CALL)
        return stack_at(scene, event, event->call.caller - 1);
    struct frame *frames = NULL;
    if (event->kind == EVENT_CRASH && (!count || addresses[0] != event->crash.pc))
        add_frames(scene, log_place(scene->log, event, event->crash.pc), &frames);
    struct place inner = {NO_MODULE, 0};
    for (size_t i = 0; i < count; i++) {
        struct place place = log_place(scene->log, event, addresses[i]);
        if (is_ours(scene, inner))
            add_wrapped(scene, inner, place, &frames);
        add_frames(scene, place, &frames);
        inner = place;
    }
    drop_start_up(frames);
    return keep_stack(scene, frames);
}

struct frame *stack_copy(const struct frame *stack)
{
    struct frame *copy = NULL;
    EACH (frame, stack)
        arrput(copy, frame_copy(frame));
    return copy;
}

bool stack_has_user(const struct frame *stack)
{
    return arrlen(stack) && !frames_culprit(stack)->system;
}

const struct frame *stack_inside(const struct frame *stack, const char *const *globs)
{
    for (long i = 0; i < arrlen(stack) && stack[i].system; i++)
        if (stack[i].function && matches_any(stack[i].function, globs))
            return &stack[i];
    return NULL;
}

const char *say_place(struct scene *scene, const struct frame *stack)
{
    const struct frame *culprit = frames_culprit(stack);
    /* Where all is the system's, the outermost name is the one that people know. */
    for (long i = 0; !stack_has_user(stack) && i < arrlen(stack); i++) {
        if (i && string_equal(stack[i].function, "exit") && culprit->function)
            break; /* a destructor says more */
        culprit = stack[i].function ? &stack[i] : culprit;
    }
    return culprit ? scene_keep(scene, frame_describe(culprit)) : "an unknown place";
}

const char *say_module(struct scene *scene, const struct frame *frame)
{
    bool library = frame && frame->module && strstr(frame->module, ".so");
    return library && frame->line ? say(scene, " of %s", frame->module) : "";
}

/* A function keeps its size when other code moves it. */
static uint64_t nameless_identity(struct program *program, int module, uint64_t offset)
{
    struct image *image = program_image(program, module);
    long index = image ? image_function_at(image, (uint32_t)offset) : -1;
    return index < 0 ? 1 : hash_mix(image_functions(image)[index].size, 0);
}

uint64_t frame_identity(struct scene *scene, const struct frame *frame)
{
    if (!frame || frame->function)
        return frame ? hash_text(frame->function) : 0;
    for (int i = 0; i < arrlen(scene->program->modules); i++)
        if (string_equal(scene->program->modules[i]->name, frame->module))
            return nameless_identity(scene->program, i, frame->offset);
    return 0;
}

uint64_t stack_signature(const struct scene *scene, const struct event *event, int depth)
{
    size_t count;
    const uint64_t *addresses = addresses_of(scene, event, &count);
    uint64_t signature = 0, last = 0;
    for (size_t i = 0; i < count && depth; i++) {
        struct place place = log_place(scene->log, event, addresses[i]);
        if (place.module == NO_MODULE || is_ours(scene, place) ||
            module_is_system(scene->program->modules[place.module]->path))
            continue;
        AUTO_FREE char *function =
            symbols_function(program_symbols(scene->program, place.module), place.offset);
        uint64_t identity = function
                                ? hash_text(function)
                                : nameless_identity(scene->program, place.module, place.offset);
        /* The depth of a recursion does not matter. */
        if (identity == last || policy_is_system_code(function, NULL))
            continue;
        signature = hash_mix(signature, identity);
        last = identity;
        depth--;
    }
    return signature;
}
