/*
 * Whether a collision is a data race. On x86 a relaxed or releasing atomic store is a plain move,
 * so the write has to be shown to be ordinary: by its source, or by an instruction that no compiler
 * uses for an atomic. An ordinary read proves nothing, since C code often polls an atomic word that
 * way and compilers fold atomic loads into other statements.
 */
#include "harness/explain/race_code.h"
#include "harness/program/values.h"

#include <string.h>

enum { TWO_INSTRUCTIONS = 32 }; /* bytes */
enum { LONGEST_LOOP = 200 };    /* instructions; compilers do not copy longer ones */

/* Functions of libstdc++ that use no atomics, and into which no user's code can be inlined. */
static const char *const container_functions[] = {
    "_ZNSt6vectorI?SaI?EE*", "_ZNSt7__cxx1112basic_stringI[cw]St11char_traits*",
    "_ZSt*_Rb_tree_*rebalance*", "_ZNSt8__detail15_List_node_base*", NULL};

/* Headers of the standard library whose code writes only to objects of the user's. */
static const char *const container_headers[] = {"stl_*",
                                                "vector*",
                                                "deque*",
                                                "*list*",
                                                "hashtable*",
                                                "basic_string*",
                                                "char_traits.h",
                                                "new_allocator.h",
                                                "unique_ptr.h",
                                                "shared_ptr_base.h",
                                                "move.h",
                                                "optional",
                                                NULL};

/* For holding that a write is not atomic, weakest first. */
enum ground {
    GROUND_NONE,
    GROUND_FLOAT, /* these two could be volatile, so they count only against a write */
    GROUND_UPDATE,
    GROUND_VECTOR,
    GROUND_CONTAINER,
    GROUND_SOURCE,
    GROUND_CALL,
};

static const char *const reasons[] = {
    [GROUND_FLOAT] = "it is a floating-point store, which GCC does not use for atomics",
    [GROUND_UPDATE] = "it loads and stores with no lock prefix",
    [GROUND_VECTOR] = "it is a vector store",
    [GROUND_CONTAINER] = "it is made by a standard container",
    [GROUND_SOURCE] = "it is an ordinary assignment",
    [GROUND_CALL] = NULL, /* which needs no telling */
};

struct write {
    enum ground ground;
    bool updates;
    struct assignment assignment;
    struct target target;
};

static struct operation *decode(struct program *program, int module, uint64_t offset, uint64_t size)
{
    const struct elf_file *file = symbols_file(program_symbols(program, module));
    if (!file || elf_file_changed(file))
        return NULL;
    struct span code = elf_file_read(file, offset, size);
    struct operation *operations = operations_decode(code);
    free(code.bytes);
    return operations;
}

struct operation *operations_around(struct program *program, const struct site *site)
{
    struct image *image = program_image(program, site->module);
    long index = image ? image_function_at(image, site->instruction.offset) : -1;
    if (index < 0)
        return NULL;
    struct function function = image_functions(image)[index];
    return decode(program, site->module, function.offset, function.size);
}

/* Whether the code may be atomic or volatile, or assembly, to which no compiler's habits apply. */
static bool may_be_deliberate(struct symbols *symbols, uint64_t offset)
{
    static const char *const names[] = {"*[Aa]tomic*", "*ATOMIC*", "*volatile*", "*_ONCE*",
                                        "*asm*",       "*.[sS]",   NULL};
    struct frame *frames = NULL;
    symbols_frames(symbols, offset, &frames);
    bool found = symbols_has_debug_info(symbols) && (!frames || !frames->file);
    EACH (frame, frames)
        found |= matches_any(frame->function ?: "", names) ||
                 matches_any(frame->file ?: "", names) || matches_any(frame->source ?: "", names);
    frames_free(frames);
    return found;
}

/* libstdc++ races on purpose, for one when two streams fill in the same tables of a locale. */
static bool is_librarys_business(struct symbols *symbols, uint64_t offset)
{
    struct frame *frames = NULL;
    symbols_frames(symbols, offset, &frames);
    bool found = frames && frames->system && !matches_any(frames->file ?: "", container_headers);
    frames_free(frames);
    return found;
}

static enum ground ground_in_code(struct symbols *symbols, const struct instruction *code,
                                  enum store store)
{
    /* Code without a name may be assembly, or a standard library that was linked in. */
    if (!symbols_linkage_name(symbols, code->offset))
        return GROUND_NONE;
    enum ground ground = store == STORE_VECTOR                 ? GROUND_VECTOR
                         : store == STORE_FLOAT                ? GROUND_FLOAT
                         : code->flags & INSTRUCTION_DIVISIBLE ? GROUND_UPDATE
                                                               : GROUND_NONE;
    /* LLVM stores atomic floats as floats, and folds a relaxed load, sum and store into one add. */
    if (!ground || (ground != GROUND_VECTOR && !symbols_only_from_gcc(symbols)))
        return GROUND_NONE;
    return may_be_deliberate(symbols, code->offset) ? GROUND_NONE : ground;
}

/* A sequentially consistent store may be a move and a fence, and DWARF 4 has no _Atomic. */
static enum store unfenced_store(struct program *program, int module, uint32_t offset)
{
    struct operation *operations = decode(program, module, offset, TWO_INSTRUCTIONS);
    bool sure =
        arrlen(operations) > 1 && !operations[0].partial && operations[1].kind != OPERATION_FENCE;
    enum store store = sure ? operations->store : STORE_NONE;
    arrfree(operations);
    return store;
}

static struct write judge_write(struct program *program, int module, const struct instruction *code)
{
    struct write write = {0};
    if (!(code->flags & INSTRUCTION_WRITES) || code->flags & INSTRUCTION_ATOMIC)
        return write;
    enum store store = unfenced_store(program, module, code->offset);
    if (!store)
        return write;
    struct symbols *symbols = program_symbols(program, module);
    write.target = symbols_assignment(symbols, code->offset, &write.assignment);
    write.updates = write.target.kind ? write.assignment.updates : code->flags & INSTRUCTION_READS;
    if (!write.target.kind &&
        matches_any(symbols_linkage_name(symbols, code->offset) ?: "", container_functions))
        write.ground = GROUND_CONTAINER;
    else if (is_librarys_business(symbols, code->offset))
        write.ground = GROUND_NONE;
    else if (write.target.kind == TARGET_ORDINARY)
        write.ground = GROUND_SOURCE;
    else if (write.target.kind == TARGET_VOLATILE && write.updates)
        write.ground = GROUND_UPDATE;
    else if (write.target.kind == TARGET_UNKNOWN)
        write.ground = ground_in_code(symbols, code, store);
    return write;
}

/* Such as memcpy or close. Without a name, the caller may be a standard library. */
static struct write judge_call(struct program *program, const struct intent *call)
{
    const struct site *site = &program->sites[call->site];
    if (!call->writes || site->module == NO_MODULE)
        return (struct write){0};
    struct symbols *symbols = program_symbols(program, site->module);
    uint64_t offset = site->instruction.offset;
    bool is_doubtful = call->space == SPACE_MEMORY && (!symbols_linkage_name(symbols, offset) ||
                                                       is_librarys_business(symbols, offset) ||
                                                       may_be_deliberate(symbols, offset));
    return (struct write){.ground = is_doubtful ? GROUND_NONE : GROUND_CALL};
}

static void write_release(struct write *write)
{
    assignment_release(&write->assignment);
    free(write->target.identity);
}

bool write_is_ordinary(struct program *program, int module, const struct instruction *code)
{
    struct write write = judge_write(program, module, code);
    write_release(&write);
    return write.ground >= GROUND_CONTAINER;
}

/* The order in the source of two places in one function, through any inlined calls. */
static int compare_places(const struct frame *a, const struct frame *b)
{
    for (long i = arrlen(a) - 1, j = arrlen(b) - 1; i >= 0 && j >= 0; i--, j--)
        if (a[i].line != b[j].line)
            return a[i].line < b[j].line ? -1 : 1;
    return 0;
}

/*
 * Whether a load stands inside a loop in the source, and outside it in the code. It then runs even
 * if no pass of the loop would have come to it, and may even choose between two copies of the loop.
 * Such a load often loses its own line, so that counts only if it names what is written. Newer
 * clang gives it none at all.
 */
static bool is_hoisted(struct symbols *symbols, const struct operation *operations,
                       const struct operation *load, const struct assignment *written)
{
    struct frame *place = NULL;
    bool found = false;
    symbols_frames(symbols, load->offset, &place);
    bool has_own_line = place && place->source && assignment_is_named_in(written, place->source);
    EACH (last, place ? operations : NULL) {
        bool jumps = last->kind == OPERATION_BRANCH || last->kind == OPERATION_JUMP;
        const struct operation *step = jumps ? operations_at(operations, last->address) : NULL;
        if (found || !step || last - step > LONGEST_LOOP || (step <= load && load <= last))
            continue;
        bool begins_before = !has_own_line, ends_after = false;
        for (; step <= last; step++) {
            struct frame *frames = NULL;
            symbols_frames(symbols, step->offset, &frames);
            if (frames && frames->line)
                *(compare_places(frames, place) < 0 ? &begins_before : &ends_after) = true;
            frames_free(frames);
        }
        found = begins_before && ends_after;
    }
    frames_free(place);
    return found;
}

/* Compilers widen loads over a neighbour's bytes, and load ahead of a condition. */
static bool read_is_real(struct program *program, const struct intent *read,
                         const struct intent *write, const struct assignment *written)
{
    if (read->address < write->address || read->address + read->size > write->address + write->size)
        return false;
    const struct site *site = &program->sites[read->site];
    struct operation *operations = operations_around(program, site);
    const struct operation *load = operations_at(operations, site->instruction.offset);
    bool real = load && !load->partial && values_is_used(operations, load) &&
                !is_hoisted(program_symbols(program, site->module), operations, load, written);
    arrfree(operations);
    return real;
}

static bool races_with(struct program *program, const struct write *write, const struct intent *own,
                       const struct intent *other)
{
    const struct site *site = &program->sites[other->site];
    if (!write->ground)
        return false;
    if (other->is_call)
        return other->writes || write->ground > GROUND_UPDATE;
    /* A home-made lock is taken with a locked instruction, and may be left with any store. */
    if (other->locked)
        return write->updates && !(site->instruction.flags & INSTRUCTION_EXCHANGES) &&
               own->size == other->size;
    if (!other->writes)
        return write->ground > GROUND_UPDATE &&
               read_is_real(program, other, own, &write->assignment);
    struct operation *operations =
        decode(program, site->module, site->instruction.offset, TWO_INSTRUCTIONS);
    bool whole = operations && !operations->partial;
    arrfree(operations);
    return whole;
}

/* What the standard library calls its own members means nothing to a user. */
static void name_target(struct program *program, int site, const struct write *write,
                        struct race_proof *proof)
{
    struct frame *frames = NULL;
    program_site_frames(program, site, &frames);
    if (write->target.kind && frames && !frames->system) {
        proof->target = string_copy(write->assignment.text);
        proof->key = write->target.identity
                         ? hash_text(write->target.identity)
                         : hash_mix(hash_text(frames->function), hash_text(write->assignment.name));
    }
    frames_free(frames);
}

bool data_race_prove(struct program *program, const struct collision *collision,
                     struct race_proof *proof)
{
    enum ground best = GROUND_NONE;
    *proof = (struct race_proof){0};
    for (int side = 0; side < 2; side++) {
        const struct intent *own = &collision->sides[side], *other = &collision->sides[!side];
        const struct site *site = &program->sites[own->site];
        struct write write = own->is_call ? judge_call(program, own)
                                          : judge_write(program, site->module, &site->instruction);
        struct race_proof found = {.side = side, .reason = reasons[write.ground]};
        if (write.target.is_bit_field)
            found.reason = "it assigns to a bit-field, which rewrites its neighbours too";
        if (races_with(program, &write, own, other)) {
            name_target(program, own->site, &write, &found);
            /* Which thread came first must not decide the id. */
            bool is_better = write.ground != best ? write.ground > best : found.key > proof->key;
            race_proof_release(is_better ? proof : &found);
            *proof = is_better ? found : *proof;
            best = is_better ? write.ground : best;
        }
        write_release(&write);
    }
    return best;
}

void race_proof_release(struct race_proof *proof)
{
    free(proof->target);
    proof->target = NULL;
}
