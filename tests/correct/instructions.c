/* Instructions that mean something else when they are moved or decoded carelessly. x86-64 only. */
#include "state.h"

#include <dlfcn.h>
#include <sys/syscall.h>

/* Defines a case whose body every thread of a team runs. */
#define TEAM_CASE(name)                                                                            \
    static void name##_once(void);                                                                 \
    static void name##_and_touch(void)                                                             \
    {                                                                                              \
        name##_once();                                                                             \
        touch();                                                                                   \
    }                                                                                              \
    static void name(void)                                                                         \
    {                                                                                              \
        as_team(name##_and_touch);                                                                 \
    }                                                                                              \
    static void name##_once(void)

static const int seven = 7;

/* Short branches */

LOCAL void count_down(int *sum, long times), count_to_zero(int *sum, long times);
ROUTINE(count_down, "mov %rsi, %rcx; incl (%rdi); jrcxz 2f; 1: incl (%rdi); loop 1b; 2:");
ROUTINE(count_to_zero, "mov %rsi, %rcx; incl (%rdi); jecxz 2f; 1: incl (%rdi); loopne 1b; 2:");

TEAM_CASE(counted_loops)
{
    for (int times = 0; times <= ROUNDS; times++) {
        int sum = 0;
        count_down(&sum, times);
        CHECK(sum == 1 + times);
        sum = -3;
        count_to_zero(&sum, times);
        CHECK(sum == (times < 2 ? times - 2 : 0));
    }
    int sum = 0;
    count_to_zero(&sum, 1L << 32);
    CHECK(sum == 1);
}

/* One bit for each condition: in rdx if its branch is not taken, and in rbx if it holds. */
MARKED(branch_on_each, ".irp is, o,no,b,ae,e,ne,be,a,s,ns,p,np,l,ge,le,g\n"
                       "lea (%rdx,%rdx), %rdx; mov (%rdi), %eax; j\\is 1f; lea 1(%rdx), %rdx; 1:"
                       "mov $0, %ecx; set\\is %cl; lea (%rcx,%rbx,2), %rbx\n.endr");

TEAM_CASE(conditional_branches)
{
    static const greg_t flags[] = {0, 0x1, 0x4, 0x40, 0x80, 0x800, USER_FLAGS};
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        struct state entry = state_for(branch_on_each, flags[i]);
        entry.of[REG_RDI] = (greg_t)&seven;
        entry.of[REG_RDX] = entry.of[REG_RBX] = 0;
        struct state after = run_from(&entry);
        CHECK((after.of[REG_RDX] ^ after.of[REG_RBX]) == 0xffff);
    }
}

LOCAL void add_one(int *sum, int locked);
ROUTINE(add_one, "test %esi, %esi; jz 1f; .byte 0xf0; 1: incl (%rdi)");

static int locked_sum;

static void add_both_ways(void)
{
    int own_sum = 0;
    for (int i = 0; i < ROUNDS; i++) {
        add_one(&own_sum, false);
        add_one(&locked_sum, true);
    }
    CHECK(own_sum == ROUNDS);
}

static void skipped_lock_prefix(void)
{
    as_team(add_both_ways);
    CHECK(locked_sum == TEAM * ROUNDS);
}

/* String instructions. Each returns where rdi ends. */

typedef char *repeater(char *to, const char *from, long byte, size_t count);
LOCAL repeater copy_up, copy_down, fill_up, fill_down, scan;
ROUTINE(copy_up, "rep movsb; mov %rdi, %rax");
ROUTINE(copy_down, "std; rep movsb; cld; mov %rdi, %rax");
ROUTINE(fill_up, "mov %edx, %eax; rep stosb; mov %rdi, %rax");
ROUTINE(fill_down, "mov %edx, %eax; std; rep stosw; cld; mov %rdi, %rax");
ROUTINE(scan, "mov (%rsi), %al; repne scasb; mov %rdi, %rax");

TEAM_CASE(repeated_strings)
{
    char text[] = "abcdefgh";
    CHECK(copy_down(text + 7, text + 5, 0, 6) == text + 1 && !strcmp(text, "ababcdef"));
    CHECK(copy_up(text + 3, text + 2, 0, 3) == text + 6 && !strcmp(text, "abaaaaef"));
    CHECK(fill_up(text, NULL, 'x', 2) == text + 2 && !strcmp(text, "xxaaaaef"));
    CHECK(fill_down(text + 5, NULL, 'z' << 8 | 'y', 2) == text + 1 && !strcmp(text, "xxayzyzf"));
    CHECK(scan(text, "z", 0, SIZE_MAX) == text + 5);
    CHECK(copy_up(NULL, NULL, 0, 0) == NULL && fill_down(NULL, NULL, 0, 0) == NULL);
}

/* Operands that count from the pc */

// clang-format off
__asm__(IN_SECTION(".data", ".balign 16; .Lwords: .long 1, 2, 3, 4; .Lpointer: .quad return_five;"
                            "written: .quad 0, 0, 0"));
ROUTINE(return_five, "mov $5, %eax");

LOCAL long written[3], read_relative(const int *word, long *found), write_relative(const int *word);
ROUTINE(read_relative,
        "mov (%rdi), %eax; imul $3, .Lwords + 4(%rip), %eax; mov %rax, (%rsi);"
        "mov (%rdi), %eax; imul $1000, .Lwords + 8(%rip), %eax; mov %rax, 8(%rsi);"
        "mov (%rdi), %eax; pshufd $3, .Lwords(%rip), %xmm0; movd %xmm0, %eax; mov %rax, 16(%rsi);"
        "mov (%rdi), %eax; lea written(%rip), %rax; mov %rax, 24(%rsi);"
        "mov (%rdi), %eax;" PUSH(".Lwords(%rip)") POP("32(%rsi)")
        "mov (%rdi), %eax; call *.Lpointer(%rip); mov %rax, 40(%rsi);"
        "mov (%rdi), %eax; jmp *.Lpointer(%rip)");
ROUTINE(write_relative,
        "mov (%rdi), %eax; movb $1, written(%rip); movw $0x302, written + 1(%rip);"
        "addq $0x12345, written + 8(%rip); shlq $4, written + 8(%rip);"
        PUSH("$9") "mov (%rdi), %eax;" POP("written + 16(%rip)"));
// clang-format on

static void read_through_pc(void)
{
    long found[6] = {0};
    const long expected[] = {6, 3000, 4, (long)written, 2L << 32 | 1, 5};
    CHECK(read_relative(&seven, found) == 5 && memcmp(found, expected, sizeof found) == 0);
    touch();
}

static void relative_operands(void)
{
    as_team(read_through_pc);
    CHECK(write_relative(&seven) == seven);
    CHECK(written[0] == 0x030201 && written[1] == 0x123450 && written[2] == 9);
}

/* Calls */

MARKED(own_pc, "mov (%rdi), %eax; call 1f; 1: .cfi_adjust_cfa_offset 8;" MARK POP("%rax"));

TEAM_CASE(call_for_the_pc)
{
    CHECK(((char *(*)(const int *))code_of(own_pc))(&seven) == AT(own_pc, 0));
}

/* The last call's operand is where its return address goes. */
// clang-format off
LOCAL void call_from_stack(int *sum, void (*callee)(void));
ROUTINE(call_from_stack, PUSH("%rsi") PUSH("$0") "incl (%rdi); call *8(%rsp);" POP("%rax")
                         "incl (%rdi); call *(%rsp);" POP("%rax")
                         "mov %rsi, -8(%rsp); incl (%rdi); call *-8(%rsp)");
// clang-format on
MARKED(add_ten, "addl $10, (%rdi)");

TEAM_CASE(calls_through_the_stack)
{
    int sum = 0;
    call_from_stack(&sum, add_ten);
    CHECK(sum == 33);
}

MARKED(system_call, "mov (%rdi), %eax; syscall;" MARK "mov %eax, (%rdi)");

/* The processor leaves the next pc in rcx, and the flags in r11. */
TEAM_CASE(system_call_after_access)
{
    int word = SYS_gettid;
    struct state entry = state_for(system_call, CARRY_FLAG);
    entry.of[REG_RDI] = (greg_t)&word;
    struct state after = run_from(&entry);
    CHECK(word == gettid() && after.of[REG_RCX] == (greg_t)AT(system_call, 0));
    CHECK((after.of[REG_R11] & (USER_FLAGS | TRAP_FLAG)) == CARRY_FLAG);
}

/* The bounds of functions */

typedef int reader(const int *word);
LOCAL reader marked_target, tiny, after_tiny, falls_through, fallen_into;

/* A tracer may look for the marker, and call past it. */
ROUTINE(marked_target, "endbr64; mov (%rdi), %eax");

TEAM_CASE(branch_target_marker)
{
    const char *volatile start = (const char *)marked_target;
    CHECK(memcmp(start, "\xf3\x0f\x1e\xfa", 4) == 0);
    CHECK(((reader *)start)(&seven) == 7 && ((reader *)(start + 4))(&seven) == 7);
}

/* Three bytes each, with no padding. The second is followed by code that no table lists. */
// clang-format off
__asm__(IN_SECTION(".text", FUNCTION(tiny, "mov (%rdi), %eax")
                            FUNCTION(after_tiny, "mov (%rdi), %eax")
                            "mov $1, %eax; ret;"
                            "falls_through: .cfi_startproc; mov (%rdi), %eax; .cfi_endproc\n"
                            FUNCTION(fallen_into, "mov (%rdi), %ecx; lea 1(%rcx), %eax")));
// clang-format on

TEAM_CASE(tiny_functions)
{
    const char *volatile second = (const char *)after_tiny;
    CHECK(tiny(&seven) == 7 && after_tiny(&seven) == 7 && ((reader *)(second + 3))(&seven) == 1);
    CHECK(falls_through(&seven) == 8 && fallen_into(&seven) == 8);
}

/* The tables' bytes also read as loads and stores. Only the first is named by an operand. */
#define TABLE ".byte 0x8b, 0x07, 0x89, 0x07, 0x8b, 0x07, 0x89, 0x07;"
MARKED(with_tables, "mov (%rdi), %eax; jmp 2f; 1:" TABLE "2: lea 1b(%rip), %rax; mov (%rax), %rax;"
                    "mov (%rdi), %ecx; ret;" MARK TABLE);

TEAM_CASE(tables_in_code)
{
    const uint64_t table = 0x0789078b0789078b;
    CHECK(((uint64_t(*)(const int *))code_of(with_tables))(&seven) == table);
    CHECK(memcmp(AT(with_tables, 0), &table, sizeof table) == 0);
}

/* Addressing */

#define FOR_EACH(name, text)                                                                       \
    ".irp " name ", r8,r9,r10,r11,r12,r13,r14,r15,rdi,rsi,rbp,rbx,rdx,rax,rcx\n" text "\n.endr\n"
MARKED(base_alone, FOR_EACH("base", "incq (%\\base)"));
MARKED(index_alone, FOR_EACH("index", "incq (,%\\index,2)"));
MARKED(base_and_index, FOR_EACH("base", FOR_EACH("index", "incq (%\\base,%\\index,2)")));

/* Register n holds 8 n more than the first, so each access counts in a cell that C can work out. */
static void check_addressing(void (*routine)(void), bool has_base, bool has_index)
{
    enum { CELLS = 3 * REG_RSP };
    long room[CELLS + 3] = {0}, *cells = room, parts = has_base + 2 * has_index;
    while ((greg_t)cells % parts)
        cells++;
    struct state entry = state_for(routine, 0);
    for (int i = 0; i < REG_RSP; i++)
        entry.of[i] = (greg_t)cells / parts + 8L * i;
    struct state after = run_from(&entry);
    CHECK(memcmp(after.of, entry.of, REG_RIP * sizeof(greg_t)) == 0);
    for (int base = 0; base < (has_base ? REG_RSP : 1); base++)
        for (int index = 0; index < (has_index ? REG_RSP : 1); index++)
            cells[base + 2 * index]--;
    for (size_t i = 0; i < COUNT_OF(room); i++)
        CHECK(room[i] == 0);
}

TEAM_CASE(every_base_and_index)
{
    check_addressing(base_alone, true, false);
    check_addressing(index_alone, false, true);
    check_addressing(base_and_index, true, true);
}

/* The loader writes an address into the library's code, so the file's bytes are not those run. */
TEAM_CASE(text_relocation)
{
    void *library = dlopen("$ORIGIN/libraries/librelocated.so", RTLD_NOW);
    CHECK(library != NULL);
    reader *add_eleven = dlsym(library, "add_eleven");
    CHECK(add_eleven != NULL && add_eleven(&seven) == 18 && dlclose(library) == 0);
}

MAIN(CASE(counted_loops), CASE(conditional_branches), CASE(skipped_lock_prefix),
     CASE(repeated_strings), CASE(relative_operands), CASE(call_for_the_pc),
     CASE(calls_through_the_stack), CASE(system_call_after_access), CASE(branch_target_marker),
     CASE(tiny_functions), CASE(tables_in_code), CASE(every_base_and_index), CASE(text_relocation))
