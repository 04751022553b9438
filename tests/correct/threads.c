/* The less common ways for a thread to start, run and end. */
#include "correct.h"

#include <limits.h>
#include <threads.h>
#include <ucontext.h>

static _Atomic int done;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void work_and_count(void)
{
    work();
    done++;
}

/* Stacks */

static size_t stack_left(void)
{
    pthread_attr_t attributes;
    void *base;
    size_t size;
    CHECK(pthread_getattr_np(pthread_self(), &attributes) == 0);
    CHECK(pthread_attr_getstack(&attributes, &base, &size) == 0);
    CHECK(pthread_attr_destroy(&attributes) == 0);
    return (char *)__builtin_frame_address(0) - (char *)base;
}

/* Leaves too little for a signal frame with vector registers. */
static void work_on_full_stack(void)
{
    work();
    volatile char used[stack_left() - 1536];
    used[0] = 1;
    work();
    done += used[0];
}

static void run_on(pthread_attr_t *attributes)
{
    pthread_t thread = start_with(attributes, work_on_full_stack);
    work();
    join(thread);
    CHECK(done == 1);
}

static void minimal_stack(void)
{
    pthread_attr_t attributes;
    CHECK(pthread_attr_init(&attributes) == 0);
    CHECK(pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN) == 0);
    run_on(&attributes);
}

static void own_stack(void)
{
    pthread_attr_t attributes;
    char *stack = map_stack(PTHREAD_STACK_MIN);
    CHECK(pthread_attr_init(&attributes) == 0);
    CHECK(pthread_attr_setstack(&attributes, stack, PTHREAD_STACK_MIN) == 0);
    run_on(&attributes);
    CHECK(munmap(stack, PTHREAD_STACK_MIN) == 0);
    work();
}

static __thread ucontext_t scheduler, coroutine;

static void yield_repeatedly(void)
{
    for (int i = 0; i < ROUNDS; i++) {
        work_and_count();
        CHECK(is_blocked(SIGTRAP) && swapcontext(&coroutine, &scheduler) == 0);
    }
}

static void schedule(void)
{
    CHECK(getcontext(&coroutine) == 0);
    coroutine.uc_stack = (stack_t){.ss_sp = map_stack(4096), .ss_size = 4096};
    coroutine.uc_link = &scheduler;
    sigfillset(&coroutine.uc_sigmask);
    makecontext(&coroutine, yield_repeatedly, 0);
    for (int i = 0; i <= ROUNDS; i++) {
        work();
        CHECK(swapcontext(&scheduler, &coroutine) == 0 && !is_blocked(SIGTRAP));
    }
}

static void coroutines(void)
{
    as_team(schedule);
    CHECK(done == TEAM * ROUNDS);
}

/* Cancellation */

static void cancel(pthread_t thread)
{
    work();
    CHECK(pthread_cancel(thread) == 0 && join(thread) == PTHREAD_CANCELED);
}

static void unlock(void *mutex)
{
    work_and_count();
    CHECK(pthread_mutex_unlock(mutex) == 0);
}

static void wait_for_nothing(void)
{
    static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
    CHECK(pthread_mutex_lock(&lock) == 0);
    pthread_cleanup_push(unlock, &lock);
    for (;;)
        CHECK(pthread_cond_wait(&never, &lock) == 0);
    pthread_cleanup_pop(false);
}

static void cancelled_in_wait(void)
{
    init_mutex(&lock, pthread_mutexattr_settype, PTHREAD_MUTEX_ERRORCHECK);
    cancel(start(wait_for_nothing));
    CHECK(done == 1 && pthread_mutex_trylock(&lock) == 0);
}

static void work_with_cancel_pending(void)
{
    CHECK(pthread_cancel(pthread_self()) == 0);
    work_and_count();
    pthread_testcancel();
}

/* A pause must not become a cancellation point. */
static void cancelled_only_at_points(void)
{
    pthread_t thread = start(work_with_cancel_pending);
    work();
    CHECK(join(thread) == PTHREAD_CANCELED && done == 1);
}

static void spin_until_cancelled(void)
{
    // NOLINTNEXTLINE(bugprone-*,concurrency-*): the loop below is safe to cancel anywhere
    CHECK(pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL) == 0);
    for (;;)
        done = 1;
}

static void cancelled_anywhere(void)
{
    pthread_t thread = start(spin_until_cancelled);
    while (!done)
        sched_yield();
    cancel(thread);
    as_team(work);
}

/* Starts and ends */

static pthread_key_t key;

/* Asks to be called again, into the last round of destructors that libc runs. */
static void destroy_value(void *value)
{
    work_and_count();
    if ((intptr_t)value > 1)
        CHECK(pthread_setspecific(key, (char *)value - 1) == 0);
}

static void set_value_and_leave(void)
{
    CHECK(pthread_setspecific(key, (void *)PTHREAD_DESTRUCTOR_ITERATIONS) == 0);
    pthread_exit(&key);
}

static void key_destructors(void)
{
    CHECK(pthread_key_create(&key, destroy_value) == 0);
    pthread_t first = start(set_value_and_leave), second = start(set_value_and_leave);
    CHECK(join(first) == &key && join(second) == &key);
    CHECK(done == 2 * PTHREAD_DESTRUCTOR_ITERATIONS);
}

static pthread_t main_thread;

static void outlive_main(void)
{
    join(main_thread);
    as_team(work_and_count);
}

static void check_team_is_done(void)
{
    CHECK(done == TEAM);
}

static void main_leaves_first(void)
{
    main_thread = pthread_self();
    CHECK(atexit(check_team_is_done) == 0);
    start(outlive_main);
    work();
    pthread_exit(NULL);
}

static void finish_and_exit(void)
{
    as_team(work_and_count);
    exit(0);
}

static void worker_calls_exit(void)
{
    CHECK(atexit(check_team_is_done) == 0);
    join(start(finish_and_exit));
    CHECK(!"exit returned");
}

static void work_for_ever(void)
{
    for (;;) {
        work();
        nap(1);
    }
}

/* Neither thread uses anything that exit destroys. */
static void left_running_at_exit(void)
{
    CHECK(pthread_detach(start(wait_for_nothing)) == 0 &&
          pthread_detach(start(work_for_ever)) == 0);
    work();
}

static pthread_t straggler;

static void join_straggler(void)
{
    join(straggler);
    as_team(work_and_count);
    CHECK(done == TEAM + 1);
}

static void threads_in_exit_handler(void)
{
    CHECK(atexit(join_straggler) == 0);
    straggler = start(work_and_count);
}

static void start_team(void)
{
    as_team(work_and_count);
}

static void many_nested(void)
{
    pthread_t leaders[24];
    for (size_t i = 0; i < COUNT_OF(leaders); i++)
        leaders[i] = start(start_team);
    for (size_t i = 0; i < COUNT_OF(leaders); i++)
        join(leaders[i]);
    CHECK(done == TEAM * COUNT_OF(leaders));
}

static void failed_start(void)
{
    pthread_attr_t huge;
    pthread_t thread;
    CHECK(pthread_attr_init(&huge) == 0 && pthread_attr_setstacksize(&huge, 1UL << 60) == 0);
    CHECK(pthread_create(&thread, &huge, call_body, abort) != 0);
    as_team(work);
}

static mtx_t c11_lock;
static cnd_t c11_changed;

static int c11_worker(void *arrived)
{
    work();
    CHECK(mtx_lock(&c11_lock) == thrd_success);
    *(bool *)arrived = true;
    CHECK(cnd_signal(&c11_changed) == thrd_success && mtx_unlock(&c11_lock) == thrd_success);
    return -7;
}

/* These reach none of the pthread functions by their public names. */
static void c11(void)
{
    thrd_t thread;
    bool arrived = false;
    int result;
    CHECK(mtx_init(&c11_lock, mtx_plain) == thrd_success && cnd_init(&c11_changed) == thrd_success);
    CHECK(thrd_create(&thread, c11_worker, &arrived) == thrd_success);
    as_team(work);
    CHECK(mtx_lock(&c11_lock) == thrd_success);
    while (!arrived)
        CHECK(cnd_wait(&c11_changed, &c11_lock) == thrd_success);
    CHECK(mtx_unlock(&c11_lock) == thrd_success);
    CHECK(thrd_join(thread, &result) == thrd_success && result == -7);
}

MAIN(CASE(minimal_stack), CASE(own_stack), CASE(coroutines), CASE(cancelled_in_wait),
     CASE(cancelled_only_at_points), CASE(cancelled_anywhere), CASE(key_destructors),
     CASE(main_leaves_first), CASE(worker_calls_exit), CASE(left_running_at_exit),
     CASE(threads_in_exit_handler), CASE(many_nested), CASE(failed_start), CASE(c11))
