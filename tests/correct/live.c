/* Whatever can hold a value holds it across accesses. x86-64 only. */
#include "state.h"

static long shared[2];

/* Loads and stores that change no register and no flag. */
#define ACCESSES(base)                                                                             \
    "mov %eax, (" base "); notl (" base "); lock notl 8(" base "); movb $1, 4(" base ");"

MARKED(accesses, ACCESSES("%rdi"));

static void carry_each_set_of_flags(void)
{
    greg_t flags = 0;
    do {
        struct state entry = state_for(accesses, flags);
        entry.of[REG_RDI] = (greg_t)shared;
        struct state after = run_from(&entry);
        check_state(after.of, &entry);
        flags = (flags - USER_FLAGS) & USER_FLAGS;
    } while (flags);
}

static void flags_and_general_registers(void)
{
    as_team(carry_each_set_of_flags);
}

typedef void carrier(const void *from, void *to, long *touched);
LOCAL carrier carry_xmm, carry_ymm, carry_zmm, carry_masks, carry_x87, carry_red_zone;

#define FIRST_8 "0,1,2,3,4,5,6,7"
#define FIRST_16 FIRST_8 ",8,9,10,11,12,13,14,15"
#define FIRST_32 FIRST_16 ",16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31"
#define FOR(numbers, text) ".irp n, " numbers "\n" text "\n.endr\n"
#define CARRY(numbers, move, kind, size)                                                           \
    FOR(numbers, move " \\n * " #size "(%rdi), %" kind "\\n")                                      \
    ACCESSES("%rdx") FOR(numbers, move " %" kind "\\n, \\n * " #size "(%rsi)")

// clang-format off
ROUTINE(carry_xmm, CARRY(FIRST_16, "movdqu", "xmm", 16));
ROUTINE(carry_ymm, CARRY(FIRST_16, "vmovdqu", "ymm", 32) "vzeroupper");
ROUTINE(carry_zmm, CARRY(FIRST_32, "vmovdqu64", "zmm", 64) "vzeroupper");
ROUTINE(carry_masks, CARRY(FIRST_8, "kmovq", "k", 8));
ROUTINE(carry_x87, FOR(FIRST_8, "fildll \\n * 8(%rdi)") ACCESSES("%rdx")
                   FOR(FIRST_8, "fistpll 56 - \\n * 8(%rsi)"));
/* Also across an indirect jump, which must not be made of a push and a return. */
ROUTINE(carry_red_zone, FOR(FIRST_16, "mov \\n * 8(%rdi), %rax; mov %rax, \\n * 8 - 128(%rsp)")
                        ACCESSES("%rdx") "lea 1f(%rip), %rax; mov %rax, (%rsi); jmp *(%rsi); 1:"
                        FOR(FIRST_16, "mov \\n * 8 - 128(%rsp), %rax; mov %rax, \\n * 8(%rsi)"));
// clang-format on

static void check_carried(carrier *carry, size_t size)
{
    uint64_t from[256], to[256] = {0};
    for (size_t i = 0; i < size / sizeof *from; i++)
        from[i] = ((uintptr_t)from + i) * 0x9e3779b97f4a7c15;
    carry(from, to, shared);
    CHECK(memcmp(from, to, size) == 0);
}

static void carry_vectors(void)
{
    check_carried(carry_xmm, 16 * 16);
    if (__builtin_cpu_supports("avx"))
        check_carried(carry_ymm, 16 * 32);
    if (__builtin_cpu_supports("avx512bw")) {
        check_carried(carry_zmm, 32 * 64);
        check_carried(carry_masks, 8 * 8);
    }
}

static void vector_registers(void)
{
    as_team(carry_vectors);
}

static void carry_full_x87_stack(void)
{
    check_carried(carry_x87, 8 * 8);
}

static void x87_registers(void)
{
    as_team(carry_full_x87_stack);
}

static void carry_whole_red_zone(void)
{
    check_carried(carry_red_zone, 128);
}

static void red_zone(void)
{
    as_team(carry_whole_red_zone);
}

/* Every register that can hold an argument does, and so do rax and the stack. */
static void pass_many_arguments(void)
{
    char text[256];
    volatile double half = 0.5;
    snprintf(text, sizeof text, "%d %d %d %d %g %g %g %g %g %g %g %g %g", 1, 2, 3, 4, half,
             half + 1, half + 2, half + 3, half + 4, half + 5, half + 6, half + 7, half + 8);
    CHECK(strcmp(text, "1 2 3 4 0.5 1.5 2.5 3.5 4.5 5.5 6.5 7.5 8.5") == 0);
    touch();
}

static void arguments_of_imports(void)
{
    as_team(pass_many_arguments);
}

MAIN(CASE(flags_and_general_registers), CASE(vector_registers), CASE(x87_registers), CASE(red_zone),
     CASE(arguments_of_imports))
