/* Handlers and masks work, and read back, as the program set them. */
#include "correct.h"

#include <dlfcn.h>
#include <poll.h>
#include <setjmp.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>

static const int faults[] = {SIGTRAP, SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGSYS, SIGABRT};
static __thread volatile int deliveries;

/* Signal handler. */
static void count(int number, siginfo_t *info, void *context)
{
    CHECK(info->si_signo == number && info->si_pid == getpid() && context != NULL);
    touch();
    deliveries++;
}

static struct sigaction action_of(int number)
{
    struct sigaction action;
    CHECK(sigaction(number, NULL, &action) == 0);
    return action;
}

static void set_and_read_handlers(void)
{
    const int flags = SA_SIGINFO | SA_RESTART, known = flags | SA_ONSTACK | SA_NODEFER;
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        struct sigaction set = {.sa_sigaction = count, .sa_flags = flags, .sa_mask = only(SIGTRAP)};
        CHECK(action_of(faults[i]).sa_handler == SIG_DFL);
        CHECK(sigaction(faults[i], &set, NULL) == 0);
        work();
        struct sigaction got = action_of(faults[i]);
        CHECK(got.sa_sigaction == count && (got.sa_flags & known) == flags);
        CHECK(sigismember(&got.sa_mask, SIGTRAP) && !sigismember(&got.sa_mask, SIGUSR1));
        CHECK(signal(faults[i], SIG_IGN) == got.sa_handler);
        CHECK(signal(faults[i], SIG_DFL) == SIG_IGN);
    }
    CHECK(signal(SIGKILL, SIG_IGN) == SIG_ERR && errno == EINVAL);
    CHECK(sigaction(NSIG, NULL, &(struct sigaction){0}) == -1 && errno == EINVAL);
}

static void handlers_read_back(void)
{
    beside_worker(set_and_read_handlers);
}

static void raise_each_once(void)
{
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        handle(faults[i], count, SA_RESETHAND);
        CHECK(raise(faults[i]) == 0 && deliveries == (int)i + 1);
        CHECK(action_of(faults[i]).sa_handler == SIG_DFL);
        work();
    }
}

static void one_shot_handlers(void)
{
    beside_worker(raise_each_once);
}

static void work_while_blocked(void)
{
    work();
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        CHECK(is_blocked(faults[i]));
}

static void toggle_mask(void)
{
    work_while_blocked();
    mask_one(SIG_UNBLOCK, SIGTRAP);
    work();
    CHECK(!is_blocked(SIGTRAP) && is_blocked(SIGSEGV));
    sigset_t trap = only(SIGTRAP), before;
    CHECK(sigprocmask(SIG_BLOCK, &trap, &before) == 0 && !sigismember(&before, SIGTRAP));
    work_while_blocked();
}

static void inherited_mask(void)
{
    mask_all(SIG_BLOCK);
    as_team(toggle_mask);
}

static void mask_in_attributes(void)
{
    NEEDS(pthread_attr_setsigmask_np);
    pthread_attr_t attributes;
    sigset_t all;
    sigfillset(&all);
    CHECK(pthread_attr_init(&attributes) == 0);
    CHECK(pthread_attr_setsigmask_np(&attributes, &all) == 0);
    pthread_t thread = start_with(&attributes, work_while_blocked);
    work();
    CHECK(!is_blocked(SIGTRAP) && pthread_attr_destroy(&attributes) == 0);
    join(thread);
}

static void block_by_system_call(void)
{
    uint64_t all = UINT64_MAX, before;
    CHECK(syscall(SYS_rt_sigprocmask, SIG_BLOCK, &all, &before, sizeof all) == 0);
    work_while_blocked();
    CHECK(syscall(SYS_rt_sigprocmask, SIG_SETMASK, &before, NULL, sizeof all) == 0);
    CHECK(!is_blocked(SIGTRAP));
}

static void raw_mask(void)
{
    as_team(block_by_system_call);
}

/* Signal handler. */
static void count_while_blocked(int number, siginfo_t *info, void *context)
{
    CHECK(is_blocked(SIGTRAP) && is_blocked(SIGSEGV));
    count(number, info, context);
}

static void raise_user_signal(void)
{
    for (int i = 1; i <= ROUNDS; i++)
        CHECK(raise(SIGUSR1) == 0 && deliveries == i && !is_blocked(SIGTRAP));
}

static void full_handler_mask(void)
{
    struct sigaction action = {.sa_sigaction = count_while_blocked, .sa_flags = SA_SIGINFO};
    sigfillset(&action.sa_mask);
    CHECK(sigaction(SIGUSR1, &action, NULL) == 0);
    as_team(raise_user_signal);
}

static void raise_trap_while_blocked(void)
{
    sigset_t pending;
    mask_one(SIG_BLOCK, SIGTRAP);
    CHECK(raise(SIGTRAP) == 0);
    work();
    CHECK(deliveries == 0 && sigpending(&pending) == 0 && sigismember(&pending, SIGTRAP));
    mask_one(SIG_UNBLOCK, SIGTRAP);
    CHECK(deliveries == 1 && sigpending(&pending) == 0 && !sigismember(&pending, SIGTRAP));
}

static void blocked_trap(void)
{
    handle(SIGTRAP, count, 0);
    as_team(raise_trap_while_blocked);
}

static void raise_trap(void)
{
    CHECK(raise(SIGTRAP) == 0);
    work();
}

static void ignored_trap(void)
{
    CHECK(signal(SIGTRAP, SIG_IGN) == SIG_DFL);
    as_team(raise_trap);
}

/* Sends `number` to a thread that has every signal blocked. */
static void send_to(void (*receiver)(void), int number)
{
    mask_all(SIG_BLOCK);
    pthread_t thread = start(receiver);
    work();
    CHECK(pthread_kill(thread, number) == 0);
    join(thread);
}

static void wait_for_trap(void)
{
    sigset_t all;
    int number;
    sigfillset(&all);
    work();
    CHECK(sigwait(&all, &number) == 0 && number == SIGTRAP);
    work_while_blocked();
}

static void waited_for(void)
{
    send_to(wait_for_trap, SIGTRAP);
}

static void read_signal(void)
{
    sigset_t all;
    struct signalfd_siginfo info;
    sigfillset(&all);
    int descriptor = signalfd(-1, &all, 0);
    work();
    CHECK(read(descriptor, &info, sizeof info) == sizeof info && info.ssi_signo == SIGUSR1);
}

static void read_from_descriptor(void)
{
    send_to(read_signal, SIGUSR1);
}

/* Each of these calls sets a mask of its own, under which the handler runs. */
static void wait_under_masks(void)
{
    sigset_t others;
    sigfillset(&others);
    sigdelset(&others, SIGUSR1);
    CHECK(sigsuspend(&others) == -1 && errno == EINTR && deliveries == 1);
    CHECK(raise(SIGUSR1) == 0 && ppoll(NULL, 0, NULL, &others) == -1 && deliveries == 2);
    CHECK(raise(SIGUSR1) == 0 && pselect(0, NULL, NULL, NULL, NULL, &others) == -1);
    CHECK(deliveries == 3 && is_blocked(SIGUSR1));
}

static void suspended(void)
{
    handle(SIGUSR1, count_while_blocked, 0);
    send_to(wait_under_masks, SIGUSR1);
}

static sem_t acknowledged, finished;

/* Signal handler. */
static void acknowledge(int number, siginfo_t *info, void *context)
{
    count(number, info, context);
    CHECK(sem_post(&acknowledged) == 0);
}

static void work_until_finished(void)
{
    work();
    while (sem_wait(&finished) != 0)
        CHECK(errno == EINTR);
    CHECK(deliveries == ROUNDS);
}

/* The signals land anywhere in the other thread, a pause included. */
static void interrupted_anywhere(void)
{
    CHECK(sem_init(&acknowledged, 0, 0) == 0 && sem_init(&finished, 0, 0) == 0);
    handle(SIGUSR1, acknowledge, 0);
    pthread_t thread = start(work_until_finished);
    for (int i = 0; i < ROUNDS; i++)
        CHECK(pthread_kill(thread, SIGUSR1) == 0 && sem_wait(&acknowledged) == 0);
    CHECK(sem_post(&finished) == 0);
    join(thread);
}

static void on_expiry(union sigval value)
{
    work();
    CHECK(sem_post(value.sival_ptr) == 0);
}

/* libc starts the callback's thread itself, with signals blocked. */
static void timer_callback(void)
{
    struct sigevent event = {.sigev_notify = SIGEV_THREAD,
                             .sigev_notify_function = on_expiry,
                             .sigev_value.sival_ptr = &finished};
    timer_t timer;
    as_team(work);
    CHECK(sem_init(&finished, 0, 0) == 0 && timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    for (int i = 0; i < ROUNDS; i++) {
        CHECK(timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 1}, NULL) == 0);
        work();
        CHECK(sem_wait(&finished) == 0);
    }
    CHECK(timer_delete(timer) == 0);
}

static sigjmp_buf before_handler;

/* Signal handler. */
static void jump_back(int number)
{
    siglongjmp(before_handler, number);
}

static void mask_after_jump(void)
{
    struct sigaction action = {.sa_handler = jump_back};
    CHECK(sigfillset(&action.sa_mask) == 0 && sigaction(SIGUSR1, &action, NULL) == 0);
    as_team(work);
    if (!sigsetjmp(before_handler, true))
        raise(SIGUSR1);
    CHECK(!is_blocked(SIGTRAP));
}

static void asked_to_interrupt(void)
{
    /* Looked up, since the headers warn against it. */
    int (*interrupt)(int, int) = (int (*)(int, int))dlsym(RTLD_DEFAULT, "siginterrupt");
    struct sigaction action;
    as_team(work);
    CHECK(interrupt(SIGUSR1, true) == 0 && signal(SIGUSR1, jump_back) != SIG_ERR);
    CHECK(sigaction(SIGUSR1, NULL, &action) == 0 && !(action.sa_flags & SA_RESTART));
}

static void blocked_fault_is_pending(void)
{
    sigset_t faults;
    CHECK(sigemptyset(&faults) == 0 && sigaddset(&faults, SIGBUS) == 0);
    CHECK(pthread_sigmask(SIG_BLOCK, &faults, NULL) == 0);
    pthread_t thread = start(work);
    CHECK(kill(getpid(), SIGBUS) == 0 && is_blocked(SIGBUS));
    while (sigwaitinfo(&faults, NULL) != SIGBUS)
        CHECK(errno == EINTR);
    join(thread);
}

/* As dash does round each command that it starts. */
static void mask_cleared_unseen(void)
{
    sigset_t all, none;
    CHECK(sigfillset(&all) == 0 && sigemptyset(&none) == 0);
    pthread_t thread = start(work);
    CHECK(pthread_sigmask(SIG_SETMASK, &all, NULL) == 0);
    CHECK(syscall(SYS_rt_sigprocmask, SIG_SETMASK, &none, NULL, sizeof(long)) == 0);
    CHECK(!is_blocked(SIGSEGV) && !is_blocked(SIGTRAP));
    join(thread);
}

MAIN(CASE(handlers_read_back), CASE(one_shot_handlers), CASE(inherited_mask),
     CASE(mask_in_attributes), CASE(raw_mask), CASE(full_handler_mask), CASE(blocked_trap),
     CASE(ignored_trap), CASE(waited_for), CASE(read_from_descriptor), CASE(suspended),
     CASE(interrupted_anywhere), CASE(timer_callback), CASE(mask_after_jump),
     CASE(asked_to_interrupt), CASE(blocked_fault_is_pending), CASE(mask_cleared_unseen))
