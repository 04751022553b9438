#include "harness/runtime/machine.h"

#ifdef __x86_64__

#include "harness/runtime/system.h"

enum { JUMP_RELATIVE = 0xe9, RETURN = 0xc3, INTERRUPT = 0xcd };

const int machine_register_slots[MACHINE_REGISTERS] = {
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

uintptr_t machine_thread_pointer(void)
{
    uintptr_t pointer;
    __asm__("mov %%fs:0, %0" : "=r"(pointer)); /* gcc has a built-in for it only from 11 */
    return pointer;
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

bool machine_follows_trap(uintptr_t pc)
{
    const uint8_t *code = (const uint8_t *)pc;
    return code[-1] == TRAP_BYTE || code[-2] == INTERRUPT;
}

void machine_registers(const ucontext_t *context, uint64_t registers[MACHINE_REGISTERS])
{
    for (int i = 0; i < MACHINE_REGISTERS; i++)
        registers[i] = context->uc_mcontext.gregs[machine_register_slots[i]];
}

void machine_abandon_call(ucontext_t *context)
{
    greg_t *registers = context->uc_mcontext.gregs;
    registers[REG_RIP] = *(greg_t *)registers[REG_RSP] - 1; /* inside the call */
    registers[REG_RSP] += 8;
}

uint8_t *machine_write_jump(uint8_t *at, uintptr_t target)
{
    intptr_t distance = (intptr_t)(target - (uintptr_t)at - JUMP_BYTES);
    int32_t narrow = (int32_t)distance;
    if (narrow != distance)
        return NULL;
    __builtin_memcpy(at + 1, &narrow, sizeof narrow);
    *at = JUMP_RELATIVE;
    return at + JUMP_BYTES;
}

bool machine_has_shadow_stack(void)
{
    uint64_t pointer = 0;
    __asm__ volatile("rdsspq %0" : "+r"(pointer)); /* does nothing where there is none */
    return pointer;
}

bool machine_redirect(uintptr_t function, void (*target)(void))
{
    uint8_t *code = (uint8_t *)function;
    bool marked = code[0] == 0xf3 && code[1] == 0x0f && code[4] == RETURN; /* endbr64 first */
    bool padded = code[0] == RETURN && function % 16 == 0 &&
                  (code[1] == 0x66 || code[1] == 0x90 || code[1] == 0x0f || code[1] == TRAP_BYTE);
    uintptr_t page = function & ~(uintptr_t)4095;
    size_t bytes = function + JUMP_BYTES - page;
    if (!(marked || padded) || SYSTEM(mprotect, page, bytes, PROT_READ | PROT_WRITE | PROT_EXEC))
        return false;
    bool written = machine_write_jump(code, (uintptr_t)target);
    SYSTEM(mprotect, page, bytes, PROT_READ | PROT_EXEC);
    return written;
}

#endif
