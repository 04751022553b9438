/* Control arrives a few bytes after the start of a short access. x86-64 only. */
#include "assembly.h"

/* Accesses of two to four bytes, and a lone byte, each falling into the next. */
#define LADDER(rung)                                                                               \
    rung "incl (%rdi);" rung "incq (%rdi);" rung "addq $1, (%rdi);" rung "cld;" rung               \
         "incl (%rdi);" rung "incl (%rdi);" rung "incl (%rdi);" rung

/* What the ladder adds from each rung on. */
static const long heights[] = {6, 5, 4, 3, 3, 2, 1, 0};

typedef void climber(long *sum, long rung);
LOCAL climber by_relative_table, by_absolute_table, by_branch, by_bare_branch;

// clang-format off
ROUTINE(by_relative_table,
        CONSTANT(".balign 4; 1:")
        "lea 1b(%rip), %rdx; movslq (%rdx,%rsi,4), %rax; add %rdx, %rax; jmp *%rax;"
        LADDER("2:" CONSTANT(".long 2b - 1b")));

#ifdef __PIE__
#define ADDRESSES(text) IN_SECTION(".data.rel.ro, \"aw\"", text)
#define DISPATCH "lea 1b(%rip), %rdx; jmp *(%rdx,%rsi,8);"
#else
#define ADDRESSES(text) CONSTANT(text)
#define DISPATCH "jmp *1b(,%rsi,8);"
#endif
ROUTINE(by_absolute_table, ADDRESSES(".balign 8; 1:") DISPATCH LADDER("2:" ADDRESSES(".quad 2b")));

/* Numbers the rungs from PREFIX0 on, for direct branches. */
#define LABELLED(prefix) \
    prefix "0: incl (%rdi);" prefix "1: incq (%rdi);" prefix "2: addq $1, (%rdi);" \
    prefix "3: cld;" prefix "4: incl (%rdi);" prefix "5: incl (%rdi);" \
    prefix "6: incl (%rdi);" prefix "7:"
#define BRANCHES(prefix) ".irp n, 0,1,2,3,4,5,6,7\ncmp $\\n, %rsi; je " prefix "\\n\n.endr\n"

ROUTINE(by_branch, "test %rsi, %rsi; jnz by_branch.cold;" LABELLED(".Lhot"));
__asm__(IN_SECTION(".text.unlikely, \"ax\", @progbits", FUNCTION(by_branch.cold, BRANCHES(".Lhot"))));

/* The branches are in code that has no unwind entry and no size. */
ROUTINE(entered_from_outside, LABELLED(".Linner"));
__asm__(IN_SECTION(".text", "by_bare_branch:\n" BRANCHES(".Linner") "ud2"));

MARKED(ladder, LADDER(MARK));
// clang-format on

static void by_offset(long *sum, long rung)
{
    ((climber *)AT(ladder, rung))(sum, rung);
}

/* The same ladder, with the compiler's own tables. */

#define STEP __asm__ volatile("incl (%0)" : : "D"(sum) : "memory", "cc")

__attribute__((noinline)) static void by_switch(long *sum, long rung)
{
    switch (rung) {
    case 0: // NOLINT(bugprone-branch-clone)
        STEP;
        __attribute__((fallthrough));
    case 1:
        STEP;
        __attribute__((fallthrough));
    case 2:
        STEP;
        __attribute__((fallthrough));
    case 3:
    case 4:
        STEP;
        __attribute__((fallthrough));
    case 5:
        STEP;
        __attribute__((fallthrough));
    case 6:
        STEP;
        break;
    default:
        break;
    }
}

/* Odd rungs are found by address, and even ones by their distance from the first. */
__attribute__((noinline)) static void by_goto(long *sum, long rung)
{
    static const void *const odd[] = {&&five, &&three, &&two, &&none};
    static const int even[] = {0, &&four - &&six, &&three - &&six, &&one - &&six};
    goto *(rung % 2 ? odd[rung / 2] : &&six + even[rung / 2]);
six:
    STEP;
five:
    STEP;
four:
    STEP;
three:
    STEP;
two:
    STEP;
one:
    STEP;
none:;
}

static climber *volatile climb;

static void climb_from_every_rung(void)
{
    for (size_t rung = 0; rung < COUNT_OF(heights); rung++) {
        long sum = 0;
        climb(&sum, rung);
        CHECK(sum == heights[rung]);
    }
    touch();
}

static void climb_as_team(climber *way)
{
    climb = way;
    as_team(climb_from_every_rung);
}

static void jump_tables(void)
{
    climb_as_team(by_relative_table);
    climb_as_team(by_absolute_table);
    climb_as_team(by_switch);
}

static void computed_goto(void)
{
    climb_as_team(by_goto);
}

static void from_other_code(void)
{
    climb_as_team(by_branch);
    climb_as_team(by_bare_branch);
}

static void climb_often(void)
{
    enum { TIMES = 200000 };
    long sum = 0;
    for (int i = 0; i < TIMES; i++)
        by_offset(&sum, 1);
    CHECK(sum == TIMES * heights[1]);
}

static void hot_entry(void)
{
    beside_worker(climb_often);
}

/* Signal handler. */
static void climb_in_handler(int number, siginfo_t *info, void *context)
{
    CHECK(info->si_code == SI_TKILL && context != NULL && is_blocked(number));
    climb_from_every_rung();
}

/* A trap that sends an entry on must neither kill the program nor reach its handler. */
static void climb_where_traps_hurt(void)
{
    climb_from_every_rung();
    CHECK(raise(SIGTRAP) == 0);
    mask_all(SIG_BLOCK);
    climb_from_every_rung();
    CHECK(end_of(in_child(climb_from_every_rung)) == 0);
}

static void unlisted_entries(void)
{
    climb = by_offset;
    handle(SIGTRAP, climb_in_handler, 0);
    beside_worker(climb_where_traps_hurt);
}

MAIN(CASE(jump_tables), CASE(computed_goto), CASE(from_other_code), CASE(hot_entry),
     CASE(unlisted_entries))
