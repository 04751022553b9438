#include "harness/program/decoder.h"

#ifdef __x86_64__

#include <Zydis/Zydis.h>
#include <elf.h>
#include <string.h>

enum { DWARF_RBP = 6, ASAN_SHADOW_OFFSET = 0x7fff8000 };

bool decoder_knows(unsigned machine)
{
    return machine == EM_X86_64;
}

int decoder_dwarf_register(uint8_t base)
{
    static const int first_eight[] = {0, 2, 1, 3, 7, 6, 4, 5};
    return base < 8 ? first_eight[base] : base < 16 ? base : -1;
}

uint32_t decoder_frame_registers(const uint8_t *bytes, size_t size)
{
    static const uint8_t makes_frame[] = {0x55, 0x48, 0x89, 0xe5}; /* push %rbp; mov %rsp,%rbp */
    return size && memmem(bytes, size, makes_frame, sizeof makes_frame) ? 1u << DWARF_RBP : 0;
}

static bool looks_like_data(const uint8_t *bytes, const ZydisDecodedInstruction *raw)
{
    return (raw->length == 2 && !bytes[0] && !bytes[1]) ||
           raw->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR ||
           raw->meta.category == ZYDIS_CATEGORY_IO ||
           raw->meta.category == ZYDIS_CATEGORY_IOSTRINGOP ||
           (raw->attributes & ZYDIS_ATTRIB_IS_PRIVILEGED && raw->mnemonic != ZYDIS_MNEMONIC_HLT);
}

static enum flow flow_of(const ZydisDecodedInstruction *raw)
{
    switch (raw->mnemonic) {
    case ZYDIS_MNEMONIC_CALL:
        return FLOW_CALL;
    case ZYDIS_MNEMONIC_JMP:
        return FLOW_JUMP;
    case ZYDIS_MNEMONIC_RET:
    case ZYDIS_MNEMONIC_HLT:
    case ZYDIS_MNEMONIC_INT3:
    case ZYDIS_MNEMONIC_UD1:
    case ZYDIS_MNEMONIC_UD2:
        return FLOW_END;
    default:
        return raw->raw.imm[0].is_relative ? FLOW_BRANCH : FLOW_NEXT;
    }
}

/*
 * The kernel and the processor go by the address of a system call, a trap or a branch-target
 * marker. The loader may yet relocate a 64-bit constant.
 */
static enum instruction_form form_of(const ZydisDecodedInstruction *raw, enum flow flow)
{
    enum { FIRST_LOOP = 0xe0, LAST_LOOP = 0xe3 }; /* these have no wide form */
    const struct ZydisDecodedInstructionRawImm_ *constant = &raw->raw.imm[0];
    ZydisInstructionCategory category = raw->meta.category;
    if (category == ZYDIS_CATEGORY_SYSCALL || category == ZYDIS_CATEGORY_INTERRUPT ||
        category == ZYDIS_CATEGORY_CET || raw->mnemonic == ZYDIS_MNEMONIC_XBEGIN ||
        raw->mnemonic == ZYDIS_MNEMONIC_POPFQ || constant->size == 64 || raw->raw.disp.size == 64 ||
        (flow == FLOW_END && raw->mnemonic != ZYDIS_MNEMONIC_RET))
        return FORM_FIXED;
    if (constant->is_relative && constant->size != 32)
        return constant->size == 8 && (raw->opcode < FIRST_LOOP || raw->opcode > LAST_LOOP)
                   ? FORM_SHORT_JUMP
                   : FORM_FIXED;
    return flow == FLOW_CALL ? FORM_CALL : FORM_PLAIN;
}

/* Addresses are 32-bit fields or wider, so those are blanked. */
static uint64_t shape_of(const uint8_t *bytes, const ZydisDecodedInstruction *raw)
{
    uint8_t kept[ZYDIS_MAX_INSTRUCTION_LENGTH];
    memcpy(kept, bytes, raw->length);
    if (raw->raw.disp.size >= 32)
        memset(kept + raw->raw.disp.offset, 0, raw->raw.disp.size / 8);
    if (raw->raw.imm[0].size >= 32)
        memset(kept + raw->raw.imm[0].offset, 0, raw->raw.imm[0].size / 8);
    return hash_bytes(kept, raw->length);
}

/* Instructions whose memory operand is a hint, or that also move the stack pointer. */
static bool is_passed_over(const ZydisDecodedInstruction *raw)
{
    switch (raw->meta.category) {
    case ZYDIS_CATEGORY_NOP:
    case ZYDIS_CATEGORY_WIDENOP:
    case ZYDIS_CATEGORY_PREFETCH:
    case ZYDIS_CATEGORY_PREFETCHWT1:
    case ZYDIS_CATEGORY_CLDEMOTE:
    case ZYDIS_CATEGORY_CLFLUSHOPT:
    case ZYDIS_CATEGORY_CLWB:
    case ZYDIS_CATEGORY_PUSH:
    case ZYDIS_CATEGORY_POP:
        return true;
    default:
        return raw->mnemonic == ZYDIS_MNEMONIC_CLFLUSH || raw->mnemonic == ZYDIS_MNEMONIC_UD0 ||
               raw->mnemonic == ZYDIS_MNEMONIC_UD1;
    }
}

/* Of rep movs and rep stos, whose first operand is the memory at rdi. */
static bool is_block_write(const ZydisDecodedInstruction *raw)
{
    return raw->meta.category == ZYDIS_CATEGORY_STRINGOP &&
           raw->attributes & ZYDIS_ATTRIB_HAS_REP &&
           ((raw->opcode & 0xfe) == 0xa4 || (raw->opcode & 0xfe) == 0xaa);
}

static bool is_shared(const ZydisDecodedOperand *operand, uint32_t frame_registers)
{
    const ZydisDecodedOperandMem *memory = &operand->mem;
    return memory->type == ZYDIS_MEMOP_TYPE_MEM && memory->base != ZYDIS_REGISTER_RSP &&
           !(memory->base == ZYDIS_REGISTER_RBP && frame_registers & 1u << DWARF_RBP) &&
           memory->segment != ZYDIS_REGISTER_FS && memory->segment != ZYDIS_REGISTER_GS &&
           memory->disp.value < ASAN_SHADOW_OFFSET;
}

static uint8_t register_number(ZydisRegister name)
{
    return name == ZYDIS_REGISTER_NONE  ? REGISTER_NONE
           : name == ZYDIS_REGISTER_RIP ? REGISTER_NEXT_PC
                                        : (uint8_t)ZydisRegisterGetId(name);
}

static bool loads_then_stores(ZydisMnemonic mnemonic)
{
    static const ZydisMnemonic updates[] = {
        ZYDIS_MNEMONIC_ADD, ZYDIS_MNEMONIC_ADC, ZYDIS_MNEMONIC_SUB,  ZYDIS_MNEMONIC_SBB,
        ZYDIS_MNEMONIC_INC, ZYDIS_MNEMONIC_DEC, ZYDIS_MNEMONIC_AND,  ZYDIS_MNEMONIC_OR,
        ZYDIS_MNEMONIC_XOR, ZYDIS_MNEMONIC_NOT, ZYDIS_MNEMONIC_NEG,  ZYDIS_MNEMONIC_SHL,
        ZYDIS_MNEMONIC_SHR, ZYDIS_MNEMONIC_SAR, ZYDIS_MNEMONIC_XADD, ZYDIS_MNEMONIC_CMPXCHG};
    for (size_t i = 0; i < sizeof updates / sizeof *updates; i++)
        if (updates[i] == mnemonic)
            return true;
    return false;
}

static void describe_access(const ZydisDecodedInstruction *raw, const ZydisDecodedOperand *operand,
                            struct instruction *instruction)
{
    bool atomic = raw->attributes & ZYDIS_ATTRIB_HAS_LOCK || raw->mnemonic == ZYDIS_MNEMONIC_XCHG;
    bool exchanges =
        raw->mnemonic == ZYDIS_MNEMONIC_XCHG || raw->mnemonic == ZYDIS_MNEMONIC_CMPXCHG;
    instruction->flags =
        (operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ ? INSTRUCTION_READS : 0) |
        (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE ? INSTRUCTION_WRITES : 0) |
        (atomic ? INSTRUCTION_ATOMIC : 0) | (atomic && exchanges ? INSTRUCTION_EXCHANGES : 0);
    if (!atomic && (instruction->flags & INSTRUCTION_WRITES) && loads_then_stores(raw->mnemonic))
        instruction->flags |= INSTRUCTION_DIVISIBLE;
    instruction->flags |= is_block_write(raw) ? INSTRUCTION_REPEATS : 0;
    instruction->base = register_number(operand->mem.base);
    instruction->index = register_number(operand->mem.index);
    instruction->scale = operand->mem.scale;
    instruction->displacement = (int32_t)operand->mem.disp.value;
    instruction->size = operand->size / 8 < UINT8_MAX ? operand->size / 8 : UINT8_MAX;
}

/* One that replaces all of a general register with what it reads. */
static bool is_plain_load(const ZydisDecodedInstruction *raw, const ZydisDecodedOperand *first)
{
    return (raw->mnemonic == ZYDIS_MNEMONIC_MOV || raw->mnemonic == ZYDIS_MNEMONIC_MOVZX) &&
           first->type == ZYDIS_OPERAND_TYPE_REGISTER && first->size >= 32;
}

static bool only_computes(const ZydisDecodedInstruction *raw, bool has_memory)
{
    ZydisInstructionCategory category = raw->meta.category;
    return raw->mnemonic == ZYDIS_MNEMONIC_LEA || raw->mnemonic == ZYDIS_MNEMONIC_NOP ||
           (!has_memory &&
            (category == ZYDIS_CATEGORY_DATAXFER || category == ZYDIS_CATEGORY_BINARY ||
             category == ZYDIS_CATEGORY_LOGICAL || category == ZYDIS_CATEGORY_SHIFT));
}

static void read_operands(const ZydisDecodedInstruction *raw, const ZydisDecodedOperand *operands,
                          uint32_t frame_registers, struct decoded *decoded)
{
    struct instruction *instruction = &decoded->instruction;
    int count = is_block_write(raw) ? 1 : raw->operand_count_visible;
    for (const ZydisDecodedOperand *operand = operands; operand < operands + count; operand++) {
        if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY)
            continue;
        if (operand->mem.base == ZYDIS_REGISTER_RIP) {
            decoded->address = instruction->offset + raw->length + operand->mem.disp.value;
            instruction->relative_at = raw->raw.disp.offset;
        }
        /* A moved call pushes before it reads its target. */
        if (operand->mem.base == ZYDIS_REGISTER_EIP ||
            (instruction->form == FORM_CALL && raw->address_width != 64) ||
            (instruction->form == FORM_CALL && operand->mem.base == ZYDIS_REGISTER_RSP))
            instruction->form = FORM_FIXED;
        if (raw->address_width == 64 && !is_passed_over(raw) && is_shared(operand, frame_registers))
            describe_access(raw, operand, instruction);
    }
    if (instruction->flags && is_plain_load(raw, operands))
        instruction->destination = register_number(operands->reg.value);
}

bool decoder_decode(const uint8_t *bytes, size_t size, uint32_t offset, uint32_t frame_registers,
                    struct decoded *decoded)
{
    ZydisDecoder decoder;
    ZydisDecoderContext context;
    ZydisDecodedInstruction raw;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    if (ZYAN_FAILED(ZydisDecoderDecodeInstruction(&decoder, &context, bytes, size, &raw)) ||
        looks_like_data(bytes, &raw))
        return false;
    *decoded = (struct decoded){
        .instruction = {.offset = offset,
                        .length = raw.length,
                        .checksum = instruction_checksum(bytes, raw.length),
                        .base = REGISTER_NONE,
                        .index = REGISTER_NONE,
                        .destination = REGISTER_NONE},
        .flow = flow_of(&raw),
        .is_padding = raw.mnemonic == ZYDIS_MNEMONIC_NOP || raw.mnemonic == ZYDIS_MNEMONIC_INT3,
        .shape = shape_of(bytes, &raw),
    };
    struct instruction *instruction = &decoded->instruction;
    instruction->form = form_of(&raw, decoded->flow);
    /* Going by ModRM passes over the forms with a 64-bit absolute address, which have none. */
    bool has_memory = raw.attributes & ZYDIS_ATTRIB_HAS_MODRM && raw.raw.modrm.mod != 3;
    decoded->only_computes = instruction->form && only_computes(&raw, has_memory);
    if (has_memory || is_block_write(&raw)) {
        if (ZYAN_FAILED(
                ZydisDecoderDecodeOperands(&decoder, &context, &raw, operands, raw.operand_count)))
            return false;
        read_operands(&raw, operands, frame_registers, decoded);
    }

    bool direct = raw.raw.imm[0].is_relative, wide = direct && raw.raw.imm[0].size == 32;
    if (direct)
        decoded->target = offset + raw.length + raw.raw.imm[0].value.s;
    if (wide)
        instruction->relative_at = raw.raw.imm[0].offset;
    if (decoded->flow == FLOW_CALL || decoded->flow == FLOW_JUMP) {
        instruction->opcode_at = (direct ? raw.raw.imm[0].offset : raw.raw.modrm.offset) - 1;
        if (wide || instruction->flags)
            instruction->flags |=
                decoded->flow == FLOW_CALL ? INSTRUCTION_CALLS : INSTRUCTION_JUMPS;
    }
    if (instruction->form == FORM_FIXED)
        instruction->flags = 0;
    return true;
}

#endif
