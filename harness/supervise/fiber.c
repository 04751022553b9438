#include "harness/supervise/fiber.h"

#include "harness/common/memory.h"

#include <sys/mman.h>
#include <ucontext.h>

/* As much as the main thread has, since libdw recurses. Only what is touched takes memory. */
enum { STACK_BYTES = 8 << 20, GUARD_BYTES = 64 << 10 };

struct fiber {
    ucontext_t own, resumer;
    void (*work)(void *context);
    void *context, *stack;
    bool ended;
};

static struct fiber *entering; /* makecontext passes only ints */

static void enter(void)
{
    struct fiber *fiber = entering;
    fiber->work(fiber->context);
    fiber->ended = true;
}

/* The stacks of ended fibers are kept, with the pages that they have touched. */
static void **spare_stacks;

static void *take_stack(void)
{
    if (arrlen(spare_stacks))
        return arrpop(spare_stacks);
    void *stack = mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK | MAP_NORESERVE, -1, 0);
    if (stack == MAP_FAILED)
        out_of_memory();
    mprotect(stack, GUARD_BYTES, PROT_NONE);
    return stack;
}

struct fiber *fiber_create(void (*work)(void *context), void *context)
{
    struct fiber *fiber = allocate(sizeof *fiber);
    fiber->work = work;
    fiber->context = context;
    fiber->stack = take_stack();
    getcontext(&fiber->own);
    fiber->own.uc_stack = (stack_t){.ss_sp = fiber->stack, .ss_size = STACK_BYTES};
    fiber->own.uc_link = &fiber->resumer;
    makecontext(&fiber->own, enter, 0);
    return fiber;
}

bool fiber_resume(struct fiber *fiber)
{
    entering = fiber;
    swapcontext(&fiber->resumer, &fiber->own);
    if (!fiber->ended)
        return true;
    arrput(spare_stacks, fiber->stack);
    free(fiber);
    return false;
}

void fiber_yield(struct fiber *fiber)
{
    swapcontext(&fiber->own, &fiber->resumer);
}
