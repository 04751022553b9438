#include "harness/runtime/machine.h"

#ifdef __x86_64__

#include "harness/runtime/system.h"

#include <string.h>

enum { CALL_RELATIVE = 0xe8, JUMP_RELATIVE = 0xe9, RETURN = 0xc3, JUMP_BYTES = 5 };
enum { INTERRUPT = 0xcd, TRAP_FLAG = 0x100 };

static const int by_encoding[MACHINE_REGISTERS] = {
    REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI,
    REG_R8,  REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15};

long system_call(long number, long a, long b, long c, long d, long e, long f)
{
    register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
}

uintptr_t machine_pc(const ucontext_t *context)
{
    return context->uc_mcontext.gregs[REG_RIP];
}

void machine_set_pc(ucontext_t *context, uintptr_t pc)
{
    context->uc_mcontext.gregs[REG_RIP] = (greg_t)pc;
}

uintptr_t machine_stack_pointer(const ucontext_t *context)
{
    return context->uc_mcontext.gregs[REG_RSP];
}

bool machine_is_stepping(const ucontext_t *context)
{
    return context->uc_mcontext.gregs[REG_EFL] & TRAP_FLAG;
}

void machine_set_stepping(ucontext_t *context, bool stepping)
{
    greg_t *flags = &context->uc_mcontext.gregs[REG_EFL];
    *flags = stepping ? *flags | TRAP_FLAG : *flags & ~TRAP_FLAG;
}

bool machine_follows_trap(uintptr_t pc)
{
    const uint8_t *code = (const uint8_t *)pc;
    return code[-1] == BREAKPOINT || code[-2] == INTERRUPT;
}

void machine_registers(const ucontext_t *context, uint64_t registers[MACHINE_REGISTERS])
{
    for (int i = 0; i < MACHINE_REGISTERS; i++)
        registers[i] = context->uc_mcontext.gregs[by_encoding[i]];
}

void machine_abandon_call(ucontext_t *context)
{
    greg_t *registers = context->uc_mcontext.gregs;
    registers[REG_RIP] = *(greg_t *)registers[REG_RSP] - 1; /* inside the call */
    registers[REG_RSP] += 8;
}

static bool write_distance(uint8_t *field, intptr_t distance)
{
    int32_t narrow = (int32_t)distance;
    if (narrow != distance)
        return false;
    memcpy(field, &narrow, sizeof narrow);
    return true;
}

static bool write_jump(uint8_t *at, uintptr_t target)
{
    if (!write_distance(at + 1, (intptr_t)(target - (uintptr_t)at - JUMP_BYTES)))
        return false;
    *at = JUMP_RELATIVE;
    return true;
}

bool machine_redirect(uintptr_t function, void (*target)(void))
{
    uint8_t *code = (uint8_t *)function;
    bool marked = code[0] == 0xf3 && code[1] == 0x0f && code[4] == RETURN; /* endbr64 first */
    bool padded = code[0] == RETURN && function % 16 == 0 &&
                  (code[1] == 0x66 || code[1] == 0x90 || code[1] == 0x0f || code[1] == BREAKPOINT);
    uintptr_t page = function & ~(uintptr_t)4095;
    size_t bytes = function + JUMP_BYTES - page;
    if (!(marked || padded) || SYSTEM(mprotect, page, bytes, PROT_READ | PROT_WRITE | PROT_EXEC))
        return false;
    bool written = write_jump(code, (uintptr_t)target);
    SYSTEM(mprotect, page, bytes, PROT_READ | PROT_EXEC);
    return written;
}

uintptr_t machine_address(const ucontext_t *context, const struct instruction *instruction,
                          uintptr_t pc)
{
    const greg_t *registers = context->uc_mcontext.gregs;
    uintptr_t address = (uintptr_t)(intptr_t)instruction->displacement;
    if (instruction->base == REGISTER_NEXT_PC)
        address += pc + instruction->length;
    else if (instruction->base < MACHINE_REGISTERS)
        address += registers[by_encoding[instruction->base]];
    if (instruction->index < MACHINE_REGISTERS)
        address += (uintptr_t)registers[by_encoding[instruction->index]] * instruction->scale;
    return address;
}

uintptr_t machine_argument(const ucontext_t *context, int index)
{
    static const int arguments[] = {REG_RDI, REG_RSI, REG_RDX};
    return context->uc_mcontext.gregs[arguments[index]];
}

bool machine_write_copy(uint8_t *copy, const struct instruction *instruction, uintptr_t pc,
                        bool traps_after)
{
    memcpy(copy, (const void *)pc, instruction->length);
    if (instruction->relative_at) {
        int32_t distance;
        memcpy(&distance, copy + instruction->relative_at, sizeof distance);
        if (!write_distance(copy + instruction->relative_at,
                            distance + (intptr_t)(pc - (uintptr_t)copy)))
            return false;
    }
    if (instruction->flags & INSTRUCTION_CALLS) {
        uint8_t *opcode = copy + instruction->opcode_at;
        if (*opcode == CALL_RELATIVE)
            *opcode = JUMP_RELATIVE;
        else
            opcode[1] = (opcode[1] & ~0x38) | 0x20; /* FF /2, a call, becomes FF /4, a jump */
    }
    uint8_t *end = copy + instruction->length;
    if (traps_after)
        *end++ = BREAKPOINT;
    return write_jump(end, pc + instruction->length);
}

void machine_enter_copy(ucontext_t *context, const struct instruction *instruction, uintptr_t pc,
                        const uint8_t *copy)
{
    greg_t *registers = context->uc_mcontext.gregs;
    if (instruction->flags & INSTRUCTION_CALLS) {
        registers[REG_RSP] -= 8;
        *(uintptr_t *)registers[REG_RSP] = pc + instruction->length;
    }
    registers[REG_RIP] = (greg_t)copy;
}

void machine_leave_copy(ucontext_t *context, const struct instruction *instruction, uintptr_t pc,
                        const uint8_t *copy)
{
    bool executed = machine_pc(context) != (uintptr_t)copy;
    if (!executed && (instruction->flags & INSTRUCTION_CALLS))
        context->uc_mcontext.gregs[REG_RSP] += 8;
    machine_set_pc(context, executed ? pc + instruction->length : pc);
}

#endif
