#include "harness/program/values.h"

#include "harness/common/memory.h"

/* Compilers put a use within a few instructions of its load, unless they moved the load. */
enum { MOST_STEPS_TO_A_USE = 48 };

bool values_is_used(const struct operation *operations, const struct operation *load)
{
    const struct operation *step = load, *end = operations + arrlen(operations);
    uint64_t holders = 0;
    for (int i = 0; i < MOST_STEPS_TO_A_USE && step && step < end; i++) {
        bool takes = step == load || step->reads & holders;
        if (takes && step->kind == OPERATION_SELECT)
            return false;
        /* A store to the stack may only make room in the registers. */
        if (step->addresses & holders || (takes && step->store && !step->on_stack))
            return true;
        if (step->kind == OPERATION_CALL && (takes || holders & FIRST_ARGUMENTS))
            return true;
        /* No load is moved up across a fence, and a loop's last block runs whole. */
        if (step->kind == OPERATION_FENCE || step->kind == OPERATION_END)
            return true;
        if (step->kind == OPERATION_BRANCH)
            return takes || (step->address <= load->offset && load->offset < step->offset);
        holders = takes ? holders | step->writes : holders & ~step->writes;
        if (!holders)
            return false;
        step = step->kind == OPERATION_JUMP ? operations_at(operations, step->address) : step + 1;
    }
    return !step; /* a tail call */
}

/* What a register holds: an address that was named in the code, or loaded from one, and so on. */
struct value {
    uint32_t address; /* 0 if it is not known */
    uint32_t loads;
};

struct state {
    bool reached;
    struct value registers[GENERAL_REGISTERS];
};

/* An unknown term is taken for an index. */
static struct value sum_of(const struct operation *operation, const struct state *state)
{
    struct value sum = {operation->address, 0};
    for (int i = 0; i < 2; i++) {
        int term = (int)operation->terms[i];
        if (term < 0 || term >= GENERAL_REGISTERS || !state->registers[term].address)
            continue;
        if (sum.address)
            return (struct value){0};
        sum = state->registers[term];
    }
    return sum;
}

static struct state state_after(const struct operation *operation, struct state state)
{
    struct value result = sum_of(operation, &state);
    result.loads += operation->kind == OPERATION_LOAD && result.address;
    for (int i = 0; i < GENERAL_REGISTERS; i++)
        if (operation->writes >> i & 1)
            state.registers[i] = i == operation->result ? result : (struct value){0};
    return state;
}

/* True if that changed `into`. */
static bool merge(struct state *into, const struct state *from)
{
    bool changed = !into->reached;
    if (changed)
        *into = *from;
    for (int i = 0; i < GENERAL_REGISTERS; i++) {
        struct value *value = &into->registers[i], other = from->registers[i];
        if (value->address && (value->address != other.address || value->loads != other.loads)) {
            *value = (struct value){0};
            changed = true;
        }
    }
    return changed;
}

static struct value operand_of(const struct operation *operations, const struct operation *access)
{
    long count = arrlen(operations), *work = NULL;
    AUTO_FREE struct state *states = allocate((size_t)count * sizeof *states);
    states->reached = true;
    arrput(work, 0);
    while (arrlen(work)) {
        long at = arrpop(work);
        const struct operation *operation = &operations[at], *target = NULL;
        struct state after = state_after(operation, states[at]);
        if (operation->kind == OPERATION_BRANCH || operation->kind == OPERATION_JUMP)
            target = operations_at(operations, operation->address);
        if (target && merge(&states[target - operations], &after))
            arrput(work, target - operations);
        if (operation->kind != OPERATION_JUMP && operation->kind != OPERATION_END &&
            at + 1 < count && merge(&states[at + 1], &after))
            arrput(work, at + 1);
    }
    arrfree(work);
    return sum_of(access, &states[access - operations]);
}

/* The variable whose address the loader puts in this slot of the global offset table, or 0. */
static uint64_t variable_in_slot(const struct elf_file *file, uint64_t slot)
{
    const Elf64_Shdr *table = elf_file_section(file, ".got");
    const Elf64_Shdr *section = elf_file_section(file, ".rela.dyn");
    if (!table || !section || slot - table->sh_addr >= table->sh_size)
        return 0;
    struct span bytes = elf_file_read_section(file, section);
    struct elf_symbols symbols = elf_symbols_read(file, elf_file_section(file, ".dynsym"));
    uint64_t variable = 0;
    for (size_t i = 0; i < bytes.size / sizeof(Elf64_Rela); i++) {
        const Elf64_Rela *entry = (const Elf64_Rela *)bytes.bytes + i;
        if (entry->r_offset == slot && ELF64_R_SYM(entry->r_info) < symbols.count)
            variable = symbols.entries[ELF64_R_SYM(entry->r_info)].st_value + entry->r_addend;
    }
    elf_symbols_release(&symbols);
    free(bytes.bytes);
    return variable;
}

struct origin values_origin(const struct elf_file *file, const struct operation *operations,
                            const struct operation *access)
{
    struct value operand = operand_of(operations, access);
    uint64_t variable = operand.loads ? variable_in_slot(file, operand.address) : 0;
    uint32_t loads = operand.loads - (variable != 0);
    return (struct origin){loads > 1 ? 0 : variable ?: operand.address, loads == 1};
}
