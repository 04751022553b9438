/* The code in one ELF file: its functions, and the instructions where a pause could matter. */
#pragma once

#include "harness/runtime/instruction.h"

struct image;

struct function {
    uint32_t offset, size;
};

/* NULL if the file is unreadable, or is no longer the module with this key. Decodes nothing. */
struct image *image_open(const char *path, uint64_t key);
void image_close(struct image *image);

/*
 * The functions that may be patched, by offset, as an stb_ds array that the image owns. They come
 * from the unwind tables, so stripped code has them; failing that, as bounds.h says. Left out: PLT
 * stubs, start-up code, all of the loader and of sanitizer runtimes (linked in or shared), and libc
 * but for a few leaves such as getenv. Empty on machines for which we have no decoder.
 */
const struct function *image_functions(struct image *image);

/*
 * Whether a part of its code worth telling of cannot be patched for want of function bounds. True
 * of NULL, which stands for a file that cannot be read.
 */
bool image_has_unreachable_code(struct image *image);

/* The index of the function that holds `offset`, or -1. */
long image_function_at(struct image *image, uint32_t offset);

/*
 * What is moved to probe the function that holds `offset`, as runs_choose gives it; the image owns
 * it. Those with flags are its sites: they may touch shared memory, or call an imported function.
 */
const struct instruction *image_moved(struct image *image, uint32_t offset);

/* Of those, the one at an offset, and the store whose `next_load` leads there; or NULL. */
const struct instruction *image_moved_at(struct image *image, uint32_t offset);
const struct instruction *image_store_before(struct image *image, uint32_t load);

/* The imported function that an INSTRUCTION_NAMED instruction reaches. The image owns the name. */
const char *image_callee(struct image *image, const struct instruction *instruction);

struct outgoing_call {
    uint32_t return_offset;
    uint32_t target;    /* of a direct call; else 0 */
    const char *import; /* the symbol that it reaches through the PLT or GOT, or NULL */
};

/* What it takes to recognise a function, and the places in it, in another build. */
struct outline {
    struct function function;
    uint64_t shape;                   /* a hash of its code, whatever address it was linked at */
    struct instruction *instructions; /* its sites; none if it may not be patched */
    struct outgoing_call *calls;      /* all of them */
};

/* Of the function that holds `offset`, patchable or not; zeroed if there is none. */
struct outline image_outline(struct image *image, uint32_t offset);
void outline_release(struct outline *outline);

/* Appends to an stb_ds array the offset of each function of this size, patchable or not. */
void image_functions_of_size(struct image *image, uint32_t size, uint64_t **offsets);
