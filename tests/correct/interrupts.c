/* Signals land anywhere among short accesses, and their handlers see the exact state. x86-64 only.
 */
#include "state.h"

#include <execinfo.h>
#include <sys/syscall.h>

/* Counts in two words, one after the other, until a third is set. */
// clang-format off
MARKED(hot_loop,
       "1:"
       MARK "mov (%rdi), %eax;"
       MARK "lea 1(%rax), %eax;"
       MARK "mov %eax, (%rdi);"
       MARK "cmc;"
       MARK "xchg %eax, (%rsi);"
       MARK PUSH("%rdx")
       MARK "mov %edx, (%rbp);"
       MARK "cmc;"
       MARK "mov (%rbx), %ecx;"
       MARK POP("%rdx")
       MARK "jrcxz 1b");
// clang-format on

/* What holds before each instruction: eax and the second word, both less the first word; whether
 * the carry is turned over; and the words pushed. */
static const struct step {
    int eax, second, turned, pushed;
} steps[] = {{-1, 0, 0, 0}, {0, 0, 0, 0},  {1, 0, 0, 0},  {0, -1, 0, 0},
             {0, -1, 1, 0}, {-1, 0, 1, 0}, {-1, 0, 1, 1}, {-1, 0, 1, 1},
             {-1, 0, 0, 1}, {-1, 0, 0, 1}, {-1, 0, 0, 0}};

struct loop {
    struct state entry;
    volatile uint32_t first, second, stop;
};

static __thread struct loop own;
static __thread int landings;

static void run_loop(struct loop *loop, greg_t flags)
{
    static uint32_t shared;
    loop->entry = state_for(hot_loop, flags);
    loop->entry.of[REG_RDI] = (greg_t)&loop->first;
    loop->entry.of[REG_RSI] = (greg_t)&loop->second;
    loop->entry.of[REG_RBX] = (greg_t)&loop->stop;
    loop->entry.of[REG_RBP] = (greg_t)&shared;
    loop->entry.of[REG_RCX] = 0;
    struct state after = run_from(&loop->entry), last = loop->entry;
    last.of[REG_RAX] = loop->first - 1;
    last.of[REG_RCX] = 1;
    check_state(after.of, &last);
    CHECK(loop->first == loop->second);
}

/* Returns the number of the instruction that the loop stands at. */
static size_t check_landing(const greg_t *registers)
{
    size_t at = 0;
    while (at < COUNT_OF(steps) && registers[REG_RIP] != (greg_t)AT(hot_loop, at))
        at++;
    CHECK(at < COUNT_OF(steps));
    struct state expected = own.entry;
    expected.of[REG_RIP] = registers[REG_RIP];
    expected.of[REG_RAX] = own.first + steps[at].eax;
    expected.of[REG_EFL] ^= steps[at].turned ? CARRY_FLAG : 0;
    expected.of[REG_RSP] -= 8L * steps[at].pushed;
    check_state(registers, &expected);
    CHECK(own.second == own.first + steps[at].second);
    return at;
}

/* Timers */

enum { LANDINGS = 40 };

static __thread timer_t timer;
static __thread long misses;

/* Runs at each landing, and returns whether the loop is to end. */
static bool (*on_landing)(size_t at);

/* One shot at a time, and later after each miss, so that a slow thread still gets on. */
static void arm(void)
{
    long nanoseconds = 20000 * (1 + misses) + 137L * landings;
    struct itimerspec once = {.it_value = {nanoseconds / 1000000000, nanoseconds % 1000000000}};
    CHECK(timer_settime(timer, 0, &once, NULL) == 0);
}

/* Signal handler. */
static void on_timer(int number, siginfo_t *info, void *context)
{
    CHECK(number == SIGUSR1 && info->si_code == SI_TIMER);
    if (own.first == 0) {
        misses++;
    } else {
        landings++;
        own.stop = on_landing(check_landing(registers_of(context)));
    }
    if (!own.stop)
        arm();
}

static void loop_under_timer(void)
{
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGUSR1};
    event._sigev_un._tid = gettid();
    CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    handle(SIGUSR1, on_timer, 0);
    arm();
    run_loop(&own, USER_FLAGS);
}

static bool only_count(size_t at)
{
    (void)at;
    return landings == LANDINGS;
}

static void timer_in_loop(void)
{
    on_landing = only_count;
    as_team(loop_under_timer);
}

static bool run_same_loop(size_t at)
{
    struct loop inner = {.stop = 1};
    run_loop(&inner, 0);
    CHECK(inner.first == 1);
    return only_count(at);
}

static void handler_runs_the_loop(void)
{
    on_landing = run_same_loop;
    beside_worker(loop_under_timer);
}

static bool unwind(size_t at)
{
    void *frames[32];
    int count = backtrace(frames, COUNT_OF(frames)), i = 0;
    while (i < count && frames[i] != AT(hot_loop, at))
        i++;
    CHECK(i + 2 < count && frames[i + 1] == AT(switch_state, 0));
    return only_count(at);
}

static void handler_unwinds(void)
{
    /* The first call loads the unwinder, which a handler must not do. */
    void *frame;
    CHECK(backtrace(&frame, 1) == 1);
    on_landing = unwind;
    beside_worker(loop_under_timer);
}

static pid_t child = -1;

static bool fork_once(size_t at)
{
    (void)at;
    child = fork();
    CHECK(child >= 0);
    return true;
}

/* Both processes return from the handler, and finish the loop. */
static void loop_and_fork(void)
{
    loop_under_timer();
    if (child == 0)
        _exit(0);
    CHECK(end_of(child) == 0);
}

static void handler_forks(void)
{
    on_landing = fork_once;
    beside_worker(loop_and_fork);
}

/* Safe in the handler, since the loop is in no library. It waits for a landing past the loop's
 * head, but not for ever. */
static bool start_threads(size_t at)
{
    static bool started;
    if (started)
        return true;
    started = at > 0 || landings == LANDINGS;
    if (started)
        as_team(work);
    return false;
}

static void handler_starts_first_thread(void)
{
    on_landing = start_threads;
    loop_under_timer();
}

/* Signals from another thread */

static sem_t ready;
static _Atomic bool ended;

/* Signal handler. */
static void on_kill(int number, siginfo_t *info, void *context)
{
    CHECK(number == SIGUSR1 && info->si_code == SI_TKILL);
    if (own.first != 0) {
        check_landing(registers_of(context));
        ended = ++landings == 2 * ROUNDS;
        own.stop = ended;
    }
    CHECK(sem_post(&ready) == 0);
}

static void loop_until_stopped(void)
{
    run_loop(&own, 0);
}

static void signal_until_ended(void (*body)(void), void (*handler)(int, siginfo_t *, void *))
{
    CHECK(sem_init(&ready, 0, 0) == 0);
    handle(SIGUSR1, handler, SA_RESTART);
    pthread_t thread = start(body);
    for (long delay = 20; !ended; delay += delay / 4)
        CHECK(usleep(delay) == 0 && pthread_kill(thread, SIGUSR1) == 0 && sem_wait(&ready) == 0);
    join(thread);
}

static void killed_in_loop(void)
{
    signal_until_ended(loop_until_stopped, on_kill);
}

/* The kernel restarts a call by moving the pc back. */
MARKED(blocking_read, "incl (%rbx);" MARK "syscall; incl (%rbx)");

static int ends[2];

/* Signal handler. */
static void feed_reader(int number, siginfo_t *info, void *context)
{
    const greg_t *registers = registers_of(context);
    CHECK(number == SIGUSR1 && info->si_code == SI_TKILL);
    if (own.first != 0) {
        CHECK(registers[REG_RIP] == (greg_t)AT(blocking_read, 0) && registers[REG_RAX] == SYS_read);
        ended = ++landings == ROUNDS;
        CHECK(!ended || write(ends[1], "x", 1) == 1);
    }
    CHECK(sem_post(&ready) == 0);
}

static void read_one_byte(void)
{
    char byte = 0;
    struct state entry = state_for(blocking_read, 0);
    entry.of[REG_RAX] = SYS_read;
    entry.of[REG_RDI] = ends[0];
    entry.of[REG_RSI] = (greg_t)&byte;
    entry.of[REG_RDX] = 1;
    entry.of[REG_RBX] = (greg_t)&own.first;
    CHECK(run_from(&entry).of[REG_RAX] == 1 && byte == 'x' && own.first == 2);
}

static void restarted_system_call(void)
{
    CHECK(pipe(ends) == 0);
    signal_until_ended(read_one_byte, feed_reader);
}

MAIN(CASE(timer_in_loop), CASE(handler_runs_the_loop), CASE(handler_unwinds), CASE(handler_forks),
     CASE(handler_starts_first_thread), CASE(killed_in_loop), CASE(restarted_system_call))
