/* Coroutines on stacks with little to spare. With no signal handler, a program needs no more. */
#include "correct.h"

#include <setjmp.h>
#include <ucontext.h>

static __thread ucontext_t scheduler, coroutine;
static __thread jmp_buf in_scheduler, in_coroutine;
static __thread volatile int turns;

static void make_coroutine(void (*body)(void), char *stack, size_t size)
{
    CHECK(getcontext(&coroutine) == 0);
    coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = size};
    coroutine.uc_link = &scheduler;
    makecontext(&coroutine, body, 0);
}

static void take_turn(void)
{
    touch();
    turns++;
}

static void yield_by_jumps(void)
{
    for (;;) {
        take_turn();
        if (!_setjmp(in_coroutine))
            _longjmp(in_scheduler, 1);
    }
}

static void schedule_by_jumps(void)
{
    enum { SIZE = 2048 };
    make_coroutine(yield_by_jumps, map_stack(SIZE), SIZE);
    if (!_setjmp(in_scheduler))
        setcontext(&coroutine);
    for (volatile int i = 1; i <= ROUNDS; i++) {
        CHECK(turns == i);
        if (!_setjmp(in_scheduler))
            _longjmp(in_coroutine, 1);
    }
}

static void switched_by_jumps(void)
{
    as_team(schedule_by_jumps);
}

enum { TIGHT = 512 };

static void yield_by_swaps(void)
{
    for (int i = 0; i < ROUNDS; i++) {
        take_turn();
        CHECK(swapcontext(&coroutine, &scheduler) == 0);
    }
}

static void schedule_on(char *stack)
{
    make_coroutine(yield_by_swaps, stack, TIGHT);
    for (int i = 0; i <= ROUNDS; i++)
        CHECK(turns == i && swapcontext(&scheduler, &coroutine) == 0);
}

static void schedule_above_guard(void)
{
    schedule_on(map_stack(TIGHT));
}

static void tight_above_guard(void)
{
    as_team(schedule_above_guard);
}

/* Nothing faults if this stack is overrun. */
static void schedule_above_data(void)
{
    enum { DATA = 16384 };
    char *data = map(DATA + TIGHT, PROT_READ | PROT_WRITE, MAP_PRIVATE);
    memset(data, 'x', DATA);
    schedule_on(data + DATA);
    CHECK(data[0] == 'x' && memcmp(data, data + 1, DATA - 1) == 0);
}

static void tight_above_data(void)
{
    as_team(schedule_above_data);
}

MAIN(CASE(switched_by_jumps), CASE(tight_above_guard), CASE(tight_above_data))
