/* Programs that fault on purpose and handle it, as collectors and language runtimes do. */
#include "correct.h"

#include <setjmp.h>

static __thread char *volatile page;
static __thread volatile int faults;
static __thread sigjmp_buf recovery;

/* Signal handler. */
static void open_page(int number, siginfo_t *info, void *context)
{
    CHECK(number == SIGSEGV && info->si_code == SEGV_ACCERR && info->si_addr == page);
    CHECK(!sigismember(&((ucontext_t *)context)->uc_sigmask, SIGSEGV));
    touch();
    faults++;
    CHECK(mprotect(page, 1, PROT_READ | PROT_WRITE) == 0);
}

static void write_to_closed_page(void)
{
    page = map(1, PROT_NONE, MAP_PRIVATE);
    for (int i = 1; i <= ROUNDS; i++) {
        *(volatile char *)page = i;
        CHECK(faults == i && *page == i);
        CHECK(mprotect(page, 1, PROT_NONE) == 0);
        work();
    }
}

static void retry(void)
{
    handle(SIGSEGV, open_page, 0);
    as_team(write_to_closed_page);
}

/* Signal handler. */
static void jump_back(int number, siginfo_t *info, void *context)
{
    CHECK(info->si_signo == number && context != NULL && is_blocked(number));
    touch();
    siglongjmp(recovery, number);
}

static void survive(int number, void (*fault)(void))
{
    int caught = sigsetjmp(recovery, true);
    if (!caught)
        fault();
    CHECK(caught == number && !is_blocked(number));
    work();
}

static void read_page(void)
{
    faults += *page;
}

static void survive_closed_page(void)
{
    page = map(1, PROT_NONE, MAP_PRIVATE);
    for (int i = 0; i < ROUNDS; i++)
        survive(SIGSEGV, read_page);
}

static void jump_out(void)
{
    handle(SIGSEGV, jump_back, 0);
    as_team(survive_closed_page);
}

static void survive_empty_file(void)
{
    page = mmap(NULL, 1, PROT_READ, MAP_SHARED, memfd_create("empty", 0), 0);
    CHECK(page != MAP_FAILED);
    survive(SIGBUS, read_page);
}

static void bus_error(void)
{
    handle(SIGBUS, jump_back, 0);
    as_team(survive_empty_file);
}

static void survive_abort(void)
{
    survive(SIGABRT, abort);
    signal(SIGABRT, SIG_DFL);
}

static void caught_abort(void)
{
    handle(SIGABRT, jump_back, 0);
    beside_worker(survive_abort);
}

static struct sigaction earlier;
static __thread volatile int passed_on;

/* Signal handler. */
static void pass_on(int number, siginfo_t *info, void *context)
{
    passed_on++;
    earlier.sa_sigaction(number, info, context);
}

static void chained(void)
{
    handle(SIGSEGV, open_page, 0);
    struct sigaction action = {.sa_sigaction = pass_on, .sa_flags = SA_SIGINFO};
    CHECK(sigaction(SIGSEGV, &action, &earlier) == 0 && earlier.sa_sigaction == open_page);
    as_team(write_to_closed_page);
    CHECK(passed_on == ROUNDS);
}

/* Alternate stacks */

static __thread stack_t alternate;

static void check_alternate(int flags)
{
    stack_t now;
    CHECK(sigaltstack(NULL, &now) == 0 && now.ss_flags == flags);
    CHECK(now.ss_sp == alternate.ss_sp && now.ss_size == alternate.ss_size);
}

/* Room for the kernel's one frame, and `spare` bytes for the handler. */
static void set_alternate(size_t spare)
{
    size_t size = LEAST_SIGNAL_STACK + spare;
    check_alternate(SS_DISABLE);
    alternate = (stack_t){.ss_sp = map_stack(size), .ss_size = size};
    CHECK(sigaltstack(&alternate, NULL) == 0);
    check_alternate(0);
}

static bool on_alternate(void)
{
    return (uintptr_t)__builtin_frame_address(0) - (uintptr_t)alternate.ss_sp < alternate.ss_size;
}

static void set_and_drop_alternate(void)
{
    set_alternate(16384);
    work();
    check_alternate(0);
    CHECK(sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL) == 0);
    CHECK(munmap(alternate.ss_sp, alternate.ss_size) == 0);
    alternate = (stack_t){0};
    work();
    check_alternate(SS_DISABLE);
}

static void alternate_reads_back(void)
{
    as_team(set_and_drop_alternate);
}

/* Signal handler. */
static void open_page_from_alternate(int number, siginfo_t *info, void *context)
{
    CHECK(on_alternate());
    check_alternate(SS_ONSTACK);
    open_page(number, info, context);
}

static void fault_onto_small_alternate(void)
{
    set_alternate(1024);
    write_to_closed_page();
}

static void small_alternate(void)
{
    handle(SIGSEGV, open_page_from_alternate, SA_ONSTACK);
    as_team(fault_onto_small_alternate);
}

/* Signal handler. */
static void open_page_from_own_stack(int number, siginfo_t *info, void *context)
{
    check_alternate(0);
    open_page(number, info, context);
}

static void alternate_not_asked_for(void)
{
    handle(SIGSEGV, open_page_from_own_stack, 0);
    as_team(fault_onto_small_alternate);
}

static void recurse(void)
{
    volatile char frame[512];
    frame[0] = 1;
    if (++faults)
        recurse();
    CHECK(frame[0]);
}

static void survive_overflow(void)
{
    set_alternate(16384);
    survive(SIGSEGV, recurse);
}

static void stack_overflow(void)
{
    pthread_attr_t small;
    CHECK(pthread_attr_init(&small) == 0 && pthread_attr_setstacksize(&small, 1 << 17) == 0);
    handle(SIGSEGV, jump_back, SA_ONSTACK);
    pthread_t thread = start_with(&small, survive_overflow);
    work();
    join(thread);
}

MAIN(CASE(retry), CASE(jump_out), CASE(bus_error), CASE(caught_abort), CASE(chained),
     CASE(alternate_reads_back), CASE(small_alternate), CASE(alternate_not_asked_for),
     CASE(stack_overflow))
