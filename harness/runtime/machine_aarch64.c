/* The driver decodes nothing here, so there are no probes: only call-level pauses. */
#include "harness/runtime/machine.h"

#ifdef __aarch64__

#include "harness/runtime/system.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

long system_call(long number, long a, long b, long c, long d, long e, long f)
{
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b;
    register long x2 __asm__("x2") = c, x3 __asm__("x3") = d, x4 __asm__("x4") = e;
    register long x5 __asm__("x5") = f;
    __asm__ volatile("svc 0"
                     : "+r"(x0)
                     : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
                     : "memory");
    return x0;
}

uintptr_t machine_thread_pointer(void)
{
    return (uintptr_t)__builtin_thread_pointer();
}

uintptr_t machine_pc(const ucontext_t *context)
{
    return context->uc_mcontext.pc;
}

void machine_set_pc(ucontext_t *context, uintptr_t pc)
{
    context->uc_mcontext.pc = pc;
}

uintptr_t machine_stack_pointer(const ucontext_t *context)
{
    return context->uc_mcontext.sp;
}

bool machine_follows_trap(uintptr_t pc)
{
    return true;
}

void machine_registers(const ucontext_t *context, uint64_t registers[MACHINE_REGISTERS])
{
    /* The argument registers, and those that a callee keeps. */
    for (int i = 0; i < MACHINE_REGISTERS; i++)
        registers[i] = context->uc_mcontext.regs[i < 8 ? i : i + 11];
}

void machine_abandon_call(ucontext_t *context)
{
    context->uc_mcontext.pc = context->uc_mcontext.regs[30] - 4;
}

bool machine_has_shadow_stack(void)
{
    return false;
}

bool machine_redirect(uintptr_t function, void (*target)(void))
{
    return false;
}

uint8_t *machine_write_jump(uint8_t *at, uintptr_t target)
{
    return NULL;
}

#endif
