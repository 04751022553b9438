#include "harness/program/operations.h"

#include "harness/common/memory.h"

const struct operation *operations_at(const struct operation *operations, uint64_t offset)
{
    long low = 0, high = arrlen(operations);
    while (low < high) {
        long middle = low + (high - low) / 2;
        if (operations[middle].offset == offset)
            return &operations[middle];
        if (operations[middle].offset < offset)
            low = middle + 1;
        else
            high = middle;
    }
    return NULL;
}

#ifndef __x86_64__

struct operation *operations_decode(struct span code)
{
    (void)code;
    return NULL;
}

#else

#include <Zydis/Zydis.h>

/* All but rbx, rsp, rbp and r12 to r15. */
static const uint64_t CLOBBERED_BY_CALLS = ~UINT64_C(0xf038);

/* Mnemonics. */
static const char *const float_stores[] = {"movs[sd]", "vmovs[sd]", NULL};
static const char *const unaligned_stores[] = {"*movup[sd]", "*movdqu*", NULL};
static const char *const selections[] = {"*cmov*", "*blend*", "*andnp[sd]", "sbb", NULL};
static const char *const combinations[] = {"*and",   "and[np]*",   "vand*", "*pand?",
                                           "or",     "*por",       "vpor?", "*orp[sd]",
                                           "*test*", "vpternlog?", NULL};
static const char *const partial_accesses[] = {"*maskmov*", "bt", "bt[crs]", "*xsave*", NULL};

static int8_t number_of(ZydisRegister name)
{
    ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
    if (ZydisRegisterGetClass(name) == ZYDIS_REGCLASS_FLAGS)
        return FLAGS_REGISTER;
    if (ZydisRegisterGetClass(whole) == ZYDIS_REGCLASS_ZMM)
        return (int8_t)(GENERAL_REGISTERS + ZydisRegisterGetId(whole));
    return (int8_t)(ZydisRegisterGetClass(whole) == ZYDIS_REGCLASS_GPR64 ? ZydisRegisterGetId(whole)
                                                                         : NO_REGISTER);
}

static uint64_t set_of(ZydisRegister name)
{
    int8_t number = number_of(name);
    return number < 0 ? 0 : UINT64_C(1) << number;
}

static bool is_whole_register(const ZydisDecodedOperand *operand)
{
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
           ZydisRegisterGetClass(operand->reg.value) == ZYDIS_REGCLASS_GPR64;
}

/* `a && b` is often done with a bitwise instruction, on two values that are both unknown. */
static bool may_drop_a_value(const ZydisDecodedOperand *operands, const char *mnemonic)
{
    if (!matches_any(mnemonic, combinations))
        return matches_any(mnemonic, selections);
    bool with_itself = operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
                       operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER &&
                       operands[0].reg.value == operands[1].reg.value &&
                       number_of(operands[0].reg.value) < GENERAL_REGISTERS;
    return !with_itself && operands[1].type != ZYDIS_OPERAND_TYPE_IMMEDIATE;
}

static enum operation_kind kind_of(const ZydisDecodedInstruction *raw,
                                   const ZydisDecodedOperand *operands, const char *mnemonic)
{
    bool into_register = raw->operand_count_visible == 2 && is_whole_register(operands);
    bool from_memory = into_register && operands[1].type == ZYDIS_OPERAND_TYPE_MEMORY;
    switch (raw->mnemonic) {
    case ZYDIS_MNEMONIC_CALL:
        return OPERATION_CALL;
    case ZYDIS_MNEMONIC_JMP:
        return raw->raw.imm[0].is_relative ? OPERATION_JUMP : OPERATION_END;
    case ZYDIS_MNEMONIC_RET:
    case ZYDIS_MNEMONIC_UD2:
        return OPERATION_END;
    case ZYDIS_MNEMONIC_MFENCE:
        return OPERATION_FENCE;
    case ZYDIS_MNEMONIC_MOV:
        return from_memory ? OPERATION_LOAD : into_register ? OPERATION_SUM : OPERATION_OTHER;
    case ZYDIS_MNEMONIC_ADD:
        return into_register && !from_memory ? OPERATION_SUM : OPERATION_OTHER;
    case ZYDIS_MNEMONIC_LEA:
        return into_register ? OPERATION_SUM : OPERATION_OTHER;
    default:
        break;
    }
    if (raw->attributes & ZYDIS_ATTRIB_HAS_LOCK && operands->mem.base == ZYDIS_REGISTER_RSP)
        return OPERATION_FENCE;
    return raw->raw.imm[0].is_relative            ? OPERATION_BRANCH
           : may_drop_a_value(operands, mnemonic) ? OPERATION_SELECT
                                                  : OPERATION_OTHER;
}

static void read_memory(const ZydisDecodedInstruction *raw, const ZydisDecodedOperand *operand,
                        const char *mnemonic, struct operation *operation)
{
    enum { WIDEST_ATOMIC_BITS = 128 };
    const ZydisDecodedOperandMem *memory = &operand->mem;
    uint64_t registers = set_of(memory->base) | set_of(memory->index);
    operation->reads |= registers;
    operation->addresses |= raw->mnemonic == ZYDIS_MNEMONIC_LEA ? 0 : registers;
    operation->terms[0] = number_of(memory->base);
    operation->terms[1] = number_of(memory->index);
    operation->on_stack = memory->base == ZYDIS_REGISTER_RSP;
    if (memory->base == ZYDIS_REGISTER_RIP)
        operation->address = operation->offset + raw->length + memory->disp.value;
    if (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
        operation->store =
            operand->size > WIDEST_ATOMIC_BITS || matches_any(mnemonic, unaligned_stores)
                ? STORE_VECTOR
            : matches_any(mnemonic, float_stores) ? STORE_FLOAT
                                                  : STORE_WORD;
}

static struct operation describe(const ZydisDecodedInstruction *raw,
                                 const ZydisDecodedOperand *operands, uint32_t offset)
{
    const char *mnemonic = ZydisMnemonicGetString(raw->mnemonic);
    struct operation operation = {.offset = offset,
                                  .kind = kind_of(raw, operands, mnemonic),
                                  .partial = matches_any(mnemonic, partial_accesses) ||
                                             raw->meta.category == ZYDIS_CATEGORY_STRINGOP ||
                                             raw->avx.mask.reg > ZYDIS_REGISTER_K0,
                                  .result = NO_REGISTER,
                                  .terms = {NO_REGISTER, NO_REGISTER}};
    for (int i = 0; i < raw->operand_count && raw->mnemonic != ZYDIS_MNEMONIC_NOP; i++) {
        const ZydisDecodedOperand *operand = &operands[i];
        if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
            read_memory(raw, operand, mnemonic, &operation);
        if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER)
            continue;
        if (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
            operation.writes |= set_of(operand->reg.value);
        /* A conditional move may keep what its destination held. */
        if (operand->actions & (ZYDIS_OPERAND_ACTION_MASK_READ | ZYDIS_OPERAND_ACTION_CONDWRITE)) {
            operation.reads |= set_of(operand->reg.value);
            if (operation.kind == OPERATION_SUM && i < 2)
                operation.terms[i] = number_of(operand->reg.value);
        }
    }
    if (operation.kind == OPERATION_LOAD || operation.kind == OPERATION_SUM)
        operation.result = number_of(operands->reg.value);
    if (operation.kind == OPERATION_CALL)
        operation.writes |= CLOBBERED_BY_CALLS;
    if (raw->raw.imm[0].is_relative)
        operation.address = offset + raw->length + raw->raw.imm[0].value.s;
    return operation;
}

struct operation *operations_decode(struct span code)
{
    struct operation *operations = NULL;
    ZydisDecoder decoder;
    ZydisDecodedInstruction raw;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    for (size_t at = 0;
         at < code.size && ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code.bytes + at,
                                                               code.size - at, &raw, operands));
         at += raw.length)
        arrput(operations, describe(&raw, operands, (uint32_t)(code.address + at)));
    return operations;
}

#endif
