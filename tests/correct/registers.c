/* Programs that depend on the exact machine state. x86-64 only. */
#include "assembly.h"

LOCAL long load(const long *address), break_here(long *counter), undefined(void);
LOCAL long step_through(long *counter), keep_state(long *counter, long value);
LOCAL const char load_at[], load_done[], break_done[], undefined_at[], step_first[], step_last[];

ROUTINE(load, "load_at: mov (%rdi), %rax; load_done:");
ROUTINE(undefined, "undefined_at: ud2");
ROUTINE(break_here, "lock incq (%rdi); int3; break_done: lock incq (%rdi)");
ROUTINE(step_through, "pushf; orl $0x100, (%rsp); popf; nop;"
                      "step_first: lock incq (%rdi); mov (%rdi), %rax; lock incq (%rdi);"
                      "step_last:");
/* Carries `value` in both ends of the red zone and in a vector register, and 1 in the carry flag,
 * across shared accesses. Returns their sum. */
ROUTINE(keep_state, "mov %rsi, -8(%rsp); mov %rsi, -128(%rsp); movq %rsi, %xmm15; stc;"
                    "lock incq (%rdi); mov (%rdi), %rax; lock incq (%rdi);"
                    "movq %xmm15, %rax; adc -8(%rsp), %rax; add -128(%rsp), %rax");

static long counter;
static __thread volatile int steps;

/* For signal handlers: the thread stopped at `from`; it goes on at `to`, returning `number`. */
static void redirect(void *context, const char *from, const char *to, int number)
{
    greg_t *registers = registers_of(context);
    CHECK(registers[REG_RIP] == (greg_t)from && !(registers[REG_EFL] & TRAP_FLAG));
    touch();
    registers[REG_RIP] = (greg_t)to;
    registers[REG_RAX] = number;
}

/* Signal handler. */
static void emulate(int number, siginfo_t *info, void *context)
{
    if (number == SIGSEGV) {
        CHECK(info->si_addr == NULL);
        redirect(context, load_at, load_done, number);
    } else if (number == SIGILL) {
        CHECK(info->si_addr == undefined_at);
        redirect(context, undefined_at, undefined_at + 2, number);
    } else {
        CHECK(info->si_code == SI_KERNEL);
        redirect(context, break_done, break_done, number);
    }
}

static void load_null(void)
{
    static const long present = 42;
    for (int i = 0; i < ROUNDS; i++)
        CHECK(load(NULL) == SIGSEGV && load(&present) == present);
}

static void skipped_load(void)
{
    handle(SIGSEGV, emulate, 0);
    as_team(load_null);
}

static void run_undefined(void)
{
    for (int i = 0; i < ROUNDS; i++)
        CHECK(undefined() == SIGILL);
}

static void emulated_instruction(void)
{
    handle(SIGILL, emulate, 0);
    as_team(run_undefined);
}

static void hit_breakpoint(void)
{
    for (int i = 0; i < ROUNDS; i++)
        CHECK(break_here(&counter) == SIGTRAP);
}

static void own_breakpoint(void)
{
    handle(SIGTRAP, emulate, 0);
    as_team(hit_breakpoint);
    CHECK(counter == 2L * ROUNDS * TEAM);
}

/* Signal handler. */
static void count_step(int number, siginfo_t *info, void *context)
{
    greg_t *registers = registers_of(context);
    CHECK(number == SIGTRAP && info->si_code == TRAP_TRACE);
    CHECK(registers[REG_RIP] >= (greg_t)step_first && registers[REG_RIP] <= (greg_t)step_last);
    steps++;
    if (registers[REG_RIP] == (greg_t)step_last)
        registers[REG_EFL] &= ~TRAP_FLAG;
}

static void step(void)
{
    CHECK(step_through(&counter) > 0 && steps == 4);
}

static void own_single_step(void)
{
    handle(SIGTRAP, count_step, 0);
    as_team(step);
}

static void carry_state(void)
{
    /* Rounding towards zero, with the inexact flag raised. */
    const unsigned unusual = 0x7fa0;
    __builtin_ia32_ldmxcsr(unusual);
    for (long value = 1; value <= ROUNDS; value++) {
        CHECK(keep_state(&counter, value) == 3 * value + 1);
        work();
        CHECK(__builtin_ia32_stmxcsr() == unusual);
    }
}

static void state_is_kept(void)
{
    as_team(carry_state);
}

/* Rewrites one function in place, as a just-in-time compiler does. */
static void generate_and_run(void)
{
    unsigned char *code = map(1, PROT_NONE, MAP_PRIVATE);
    for (long value = 1; value <= ROUNDS; value++) {
        /* mov (%rdi), %rax; add $value, %rax; ret */
        const unsigned char text[] = {0x48, 0x8b, 0x07, 0x48, 0x83, 0xc0, value, 0xc3};
        CHECK(mprotect(code, 1, PROT_READ | PROT_WRITE) == 0);
        memcpy(code, text, sizeof text);
        CHECK(mprotect(code, 1, PROT_READ | PROT_EXEC) == 0);
        work();
        CHECK(((long (*)(long *))code)(&counter) == value && !memcmp(code, text, sizeof text));
    }
}

static void generated_code(void)
{
    as_team(generate_and_run);
}

MAIN(CASE(skipped_load), CASE(emulated_instruction), CASE(own_breakpoint), CASE(own_single_step),
     CASE(state_is_kept), CASE(generated_code))
