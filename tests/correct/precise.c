/* A fault among short instructions shows the exact state, and goes on from the state that its
 * handler leaves. x86-64 only. */
#include "state.h"

#include <setjmp.h>

enum remedy { OPEN_PAGE, SKIP, REPOINT, JUMP_OUT };

static __thread struct {
    struct state entry;
    struct state expected; /* Its stack pointer counts from that at entry. */
    int number;
    enum remedy remedy;
    char *page;
    const char *next;
    int pointer; /* The register to repoint, and where to. */
    void *spare;
    int count;
    sigjmp_buf recovery;
} fault;

static void (*in_handler)(void) = touch;

/* Signal handler. */
static void check_and_mend(int number, siginfo_t *info, void *context)
{
    greg_t *registers = registers_of(context);
    CHECK(number == fault.number && fault.count++ == 0);
    fault.expected.of[REG_RSP] += fault.entry.of[REG_RSP];
    check_state(registers, &fault.expected);
    CHECK(info->si_addr == (number == SIGSEGV ? fault.page : (char *)registers[REG_RIP]));
    in_handler();
    if (fault.remedy == OPEN_PAGE)
        CHECK(mprotect(fault.page, 1, PROT_READ | PROT_WRITE) == 0);
    else if (fault.remedy == SKIP)
        registers[REG_RIP] = (greg_t)fault.next;
    else if (fault.remedy == REPOINT)
        registers[fault.pointer] = (greg_t)fault.spare;
    else
        siglongjmp(fault.recovery, 1);
}

static void prepare(void (*routine)(void), greg_t flags, int number, enum remedy remedy)
{
    fault.entry = state_for(routine, flags);
    fault.number = number;
    fault.remedy = remedy;
    fault.count = 0;
    handle(number, check_and_mend, 0);
}

static void expect_at(const char *pc, int pushed)
{
    fault.expected = fault.entry;
    fault.expected.of[REG_RIP] = (greg_t)pc;
    fault.expected.of[REG_RSP] = -8L * pushed;
}

/* Unless the handler jumps out, the routine must end in `last`, with its stack balanced. */
static void run_to(struct state *last)
{
    if (!sigsetjmp(fault.recovery, true)) {
        struct state after = run_from(&fault.entry);
        CHECK(fault.remedy != JUMP_OUT);
        last->of[REG_RSP] = fault.entry.of[REG_RSP];
        if (fault.remedy == REPOINT)
            last->of[fault.pointer] = (greg_t)fault.spare;
        check_state(after.of, last);
    }
    CHECK(fault.count == 1);
}

/* Accesses */

/* An exchange leaves the flags alone, and shows if it is run twice. */
#define SWAPS MARK "xchg %eax, (%rdi);" MARK "xchg %ecx, (%rsi);" MARK "xchg %edx, (%rbx);" MARK
MARKED(swaps, SWAPS);
MARKED(pushed_swaps, PUSH("%rbp") SWAPS POP("%rbp"));

enum { SWAP_COUNT = 3 };

static void fault_in_swap(int failing, bool pushed, enum remedy remedy)
{
    static const int pointers[] = {REG_RDI, REG_RSI, REG_RBX};
    static const int values[] = {REG_RAX, REG_RCX, REG_RDX};
    uint32_t cells[SWAP_COUNT] = {0};
    prepare(pushed ? pushed_swaps : swaps, pushed ? USER_FLAGS : 0, SIGSEGV, remedy);
    fault.page = map(1, PROT_NONE, MAP_PRIVATE);
    fault.pointer = pointers[failing];
    fault.spare = &cells[failing];
    fault.next = pushed ? AT(pushed_swaps, failing + 1) : AT(swaps, failing + 1);
    for (int i = 0; i < SWAP_COUNT; i++)
        fault.entry.of[pointers[i]] = i == failing ? (greg_t)fault.page : (greg_t)&cells[i];

    expect_at(pushed ? AT(pushed_swaps, failing) : AT(swaps, failing), pushed);
    struct state last = fault.entry;
    for (int i = 0; i < SWAP_COUNT; i++) {
        if (i < failing)
            fault.expected.of[values[i]] = 0;
        if (i != failing || remedy != SKIP)
            last.of[values[i]] = 0;
    }
    run_to(&last);

    if (remedy == OPEN_PAGE)
        cells[failing] = *(uint32_t *)fault.page;
    for (int i = 0; i < SWAP_COUNT; i++) {
        bool missed = remedy == SKIP ? i == failing : remedy == JUMP_OUT && i >= failing;
        CHECK(cells[i] == (missed ? 0 : (uint32_t)fault.entry.of[values[i]]));
    }
    CHECK(munmap(fault.page, 1) == 0);
}

static enum remedy chosen;

static void fault_in_each_swap(void)
{
    for (int failing = 0; failing < SWAP_COUNT; failing++) {
        fault_in_swap(failing, false, chosen);
        fault_in_swap(failing, true, chosen);
    }
}

static void mend_as_team(enum remedy remedy)
{
    chosen = remedy;
    as_team(fault_in_each_swap);
}

static void page_opened(void)
{
    mend_as_team(OPEN_PAGE);
}

static void skipped(void)
{
    mend_as_team(SKIP);
}

static void repointed(void)
{
    mend_as_team(REPOINT);
}

static void jumped_out(void)
{
    mend_as_team(JUMP_OUT);
}

static void work_as_team(void)
{
    as_team(work);
}

/* The handler returns into the middle of code that it left while there was one thread. */
static void first_thread_in_handler(void)
{
    in_handler = work_as_team;
    fault_in_swap(1, false, OPEN_PAGE);
}

/* Updates */

MARKED(update, "mov (%rdi), %edi;" MARK "adc %eax, (%rsi)");

/* The load could succeed and the store cannot. Neither may have changed a flag. */
static void update_read_only_page(void)
{
    const uint32_t zero = 0;
    prepare(update, USER_FLAGS, SIGSEGV, OPEN_PAGE);
    fault.page = map(1, PROT_READ, MAP_PRIVATE);
    fault.entry.of[REG_RDI] = (greg_t)&zero;
    fault.entry.of[REG_RSI] = (greg_t)fault.page;
    fault.entry.of[REG_RAX] = 1;
    expect_at(AT(update, 0), 0);
    fault.expected.of[REG_RDI] = 0;
    struct state last = fault.entry;
    last.of[REG_RDI] = 0;
    last.of[REG_EFL] = DIRECTION_FLAG;
    run_to(&last);
    CHECK(*fault.page == 2);
}

static void failed_update(void)
{
    as_team(update_read_only_page);
}

/* Instructions that touch no memory */

MARKED(divide, "xchg %eax, (%rdi);" MARK "div %ecx;" MARK "xchg %eax, (%rdi)");
MARKED(undefined, "xchg %eax, (%rdi);" MARK "ud2;" MARK "xchg %eax, (%rdi)");

static void fault_between_swaps(void (*routine)(void), const char *pc, const char *next, int number)
{
    uint32_t cell = 1;
    prepare(routine, USER_FLAGS, number, SKIP);
    fault.next = next;
    fault.entry.of[REG_RDI] = (greg_t)&cell;
    fault.entry.of[REG_RAX] = 2;
    fault.entry.of[REG_RCX] = 0;
    expect_at(pc, 0);
    fault.expected.of[REG_RAX] = 1;
    struct state last = fault.entry;
    run_to(&last);
    CHECK(cell == 1);
}

static void run_undefined(void)
{
    fault_between_swaps(undefined, AT(undefined, 0), AT(undefined, 1), SIGILL);
}

static void undefined_after_access(void)
{
    as_team(run_undefined);
}

static void divide_by_zero(void)
{
    fault_between_swaps(divide, AT(divide, 0), AT(divide, 1), SIGFPE);
}

static void division_after_access(void)
{
    as_team(divide_by_zero);
}

/* Indirect calls and jumps */

MARKED(call_through, "mov (%rdi), %eax;" MARK "call *(%rsi);" MARK);
MARKED(jump_through, "mov (%rdi), %eax;" MARK "jmp *(%rsi);" MARK);
MARKED(set_rdx, "mov $1, %edx");

static void (*const good_target)(void) = set_rdx;

/* Returns the state after the branch, for when it does not reach its target. */
static struct state prepare_branch(bool calls, const void *slot, enum remedy remedy)
{
    static const uint32_t zero;
    prepare(calls ? call_through : jump_through, USER_FLAGS, SIGSEGV, remedy);
    fault.next = calls ? AT(call_through, 1) : AT(jump_through, 1);
    fault.pointer = REG_RSI;
    fault.spare = (void *)&good_target;
    fault.entry.of[REG_RDI] = (greg_t)&zero;
    fault.entry.of[REG_RSI] = (greg_t)slot;
    expect_at(calls ? AT(call_through, 0) : AT(jump_through, 0), 0);
    fault.expected.of[REG_RAX] = 0;
    struct state last = fault.entry;
    last.of[REG_RAX] = 0;
    return last;
}

/* The branch itself faults, so a call has pushed nothing. */
static void fault_at_branch(const void *slot)
{
    for (int calls = 0; calls <= 1; calls++) {
        for (enum remedy remedy = SKIP; remedy <= JUMP_OUT; remedy++) {
            struct state last = prepare_branch(calls, slot, remedy);
            if (remedy == REPOINT)
                last.of[REG_RDX] = 1;
            run_to(&last);
        }
    }
}

static void branch_through_closed_page(void)
{
    fault.page = map(1, PROT_NONE, MAP_PRIVATE);
    fault_at_branch(fault.page);
}

static void unreadable_pointer(void)
{
    as_team(branch_through_closed_page);
}

static void branch_to_no_address(void)
{
    static const uint64_t not_canonical = 0xdbdbdbdbdbdbdbdb;
    fault.page = NULL;
    fault_at_branch(&not_canonical);
}

static void impossible_target(void)
{
    as_team(branch_to_no_address);
}

/* The branch succeeds, and its target faults. The handler puts another function in its place. */
static void branch_to_data(void)
{
    fault.page = map(1, PROT_READ, MAP_PRIVATE);
    for (int calls = 0; calls <= 1; calls++) {
        struct state last = prepare_branch(calls, &fault.page, SKIP);
        fault.expected.of[REG_RIP] = (greg_t)fault.page;
        fault.expected.of[REG_RSP] = -8L * calls;
        fault.next = (char *)set_rdx;
        last.of[REG_RDX] = 1;
        run_to(&last);
    }
}

static void target_is_not_code(void)
{
    as_team(branch_to_data);
}

MAIN(CASE(page_opened), CASE(skipped), CASE(repointed), CASE(jumped_out),
     CASE(first_thread_in_handler), CASE(failed_update), CASE(undefined_after_access),
     CASE(division_after_access), CASE(unreadable_pointer), CASE(impossible_target),
     CASE(target_is_not_code))
