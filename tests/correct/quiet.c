/* Waits that look like deadlocks: every thread is blocked, often with no time limit, until
 * something outside the threads wakes one.
 */
#include "correct.h"

#include <linux/io_uring.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/timerfd.h>

enum { QUIET_MS = 120 };
static const struct itimerspec later = {.it_value.tv_nsec = QUIET_MS * 1000000L};
static sem_t *woken;
static pid_t parent;

/* Signal handler. */
static void wake_on_signal(int number)
{
    CHECK(number == SIGALRM && sem_post(woken) == 0);
}

static void wait_until_woken(void)
{
    work();
    while (sem_wait(woken) != 0)
        CHECK(errno == EINTR);
}

/* Leaves both threads in an endless futex wait, once `arrange` has returned. */
static void wait_after(void (*arrange)(void))
{
    woken = map(sizeof *woken, PROT_READ | PROT_WRITE, MAP_SHARED);
    CHECK(sem_init(woken, true, 0) == 0 && signal(SIGALRM, wake_on_signal) != SIG_ERR);
    pthread_t waiter = start(wait_until_woken);
    work();
    parent = getpid();
    arrange();
    join(waiter);
    while (wait(NULL) > 0 || errno == EINTR)
        continue;
}

static void set_alarm(void)
{
    CHECK(alarm(1) == 0);
}

static void alarm_clock(void)
{
    wait_after(set_alarm);
}

static void set_interval_timer(void)
{
    struct itimerval value = {.it_value.tv_usec = QUIET_MS * 1000L};
    CHECK(setitimer(ITIMER_REAL, &value, NULL) == 0);
}

static void interval_timer(void)
{
    wait_after(set_interval_timer);
}

static void set_timer(struct sigevent *event)
{
    timer_t timer;
    CHECK(timer_create(CLOCK_MONOTONIC, event, &timer) == 0);
    CHECK(timer_settime(timer, 0, &later, NULL) == 0);
}

static void set_signal_timer(void)
{
    set_timer(NULL);
}

static void timer_signal(void)
{
    wait_after(set_signal_timer);
}

static void wake_on_expiry(union sigval value)
{
    CHECK(sem_post(value.sival_ptr) == 0);
}

static void set_thread_timer(void)
{
    set_timer(&(struct sigevent){.sigev_notify = SIGEV_THREAD,
                                 .sigev_notify_function = wake_on_expiry,
                                 .sigev_value.sival_ptr = woken});
}

static void timer_thread(void)
{
    wait_after(set_thread_timer);
}

static void read_timer(void)
{
    uint64_t expiries;
    int timer = timerfd_create(CLOCK_MONOTONIC, 0);
    CHECK(timerfd_settime(timer, 0, &later, NULL) == 0);
    CHECK(read(timer, &expiries, sizeof expiries) == sizeof expiries && sem_post(woken) == 0);
}

static void timer_descriptor(void)
{
    wait_after(read_timer);
}

static void post_later(void)
{
    nap(QUIET_MS);
    CHECK(sem_post(woken) == 0);
}

static void sleeping_thread(void)
{
    wait_after(post_later);
}

static void time_out_then_post(void)
{
    struct timespec limit = time_in(CLOCK_MONOTONIC, QUIET_MS);
    CHECK(sem_clockwait(woken, CLOCK_MONOTONIC, &limit) == -1 && errno == ETIMEDOUT);
    CHECK(sem_post(woken) == 0);
}

static void timed_wait(void)
{
    NEEDS(sem_clockwait);
    wait_after(time_out_then_post);
}

static void fork_poster(void)
{
    in_child(post_later);
}

static void child_posts(void)
{
    wait_after(fork_poster);
}

/* Runs after fork. */
static void signal_parent_later(void)
{
    nap(QUIET_MS);
    CHECK(kill(parent, SIGALRM) == 0);
}

static void fork_signaller(void)
{
    in_child(signal_parent_later);
}

static void child_signals(void)
{
    wait_after(fork_signaller);
}

static void fork_orphan(void)
{
    CHECK(end_of(in_child(fork_poster)) == 0);
}

static void orphan_posts(void)
{
    wait_after(fork_orphan);
}

/* Runs after fork. */
static void block_for_ever(void)
{
    sem_t never;
    CHECK(sem_init(&never, 0, 0) == 0);
    sem_wait(&never);
}

/* Runs after fork. */
static void block_until_own_alarm(void)
{
    set_interval_timer();
    block_for_ever();
}

static void child_dies_of_own_alarm(void)
{
    as_team(work);
    CHECK(end_of(in_child(block_until_own_alarm)) == -SIGALRM);
}

/* The child really is stuck, and its parent knows what to do about that. */
static void stuck_child_is_killed(void)
{
    as_team(work);
    pid_t child = in_child(block_for_ever);
    nap(QUIET_MS);
    CHECK(kill(child, SIGKILL) == 0 && end_of(child) == -SIGKILL);
}

static void set_raw_timer(void)
{
    struct itimerval value = {.it_value.tv_usec = QUIET_MS * 1000L};
    CHECK(syscall(SYS_setitimer, ITIMER_REAL, &value, NULL) == 0);
}

static void raw_timer(void)
{
    wait_after(set_raw_timer);
}

static void poll_timer(void)
{
    struct epoll_event event = {.events = EPOLLIN};
    int poller = epoll_create1(0), timer = timerfd_create(CLOCK_MONOTONIC, 0);
    CHECK(epoll_ctl(poller, EPOLL_CTL_ADD, eventfd(0, 0), &event) == 0);
    CHECK(epoll_ctl(poller, EPOLL_CTL_ADD, timer, &event) == 0);
    CHECK(timerfd_settime(timer, 0, &later, NULL) == 0);
    CHECK(epoll_wait(poller, &event, 1, -1) == 1 && sem_post(woken) == 0);
}

static void polled_timer(void)
{
    wait_after(poll_timer);
}

static void ring_timeout(void)
{
    struct io_uring_params layout = {0};
    int ring = (int)syscall(SYS_io_uring_setup, 1, &layout), done = eventfd(0, 0);
    as_team(work);
    if (ring < 0) /* containers often forbid it */
        return;
    char *queue = mmap(NULL, 4096, PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQ_RING);
    struct io_uring_sqe *entry = mmap(NULL, 4096, PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQES);
    *entry = (struct io_uring_sqe){
        .opcode = IORING_OP_TIMEOUT, .addr = (uintptr_t)&later.it_value, .len = 1};
    *(uint32_t *)(queue + layout.sq_off.tail) = 1;
    CHECK(syscall(SYS_io_uring_register, ring, IORING_REGISTER_EVENTFD, &done, 1) == 0);
    CHECK(syscall(SYS_io_uring_enter, ring, 1, 0, 0, NULL, 0) == 1);
    for (eventfd_t count; eventfd_read(done, &count) != 0;)
        CHECK(errno == EINTR);
}

MAIN(CASE(alarm_clock), CASE(interval_timer), CASE(timer_signal), CASE(timer_thread),
     CASE(timer_descriptor), CASE(sleeping_thread), CASE(timed_wait), CASE(child_posts),
     CASE(child_signals), CASE(orphan_posts), CASE(child_dies_of_own_alarm),
     CASE(stuck_child_is_killed), CASE(raw_timer), CASE(polled_timer), CASE(ring_timeout))
