/*
 * bug: timer, one thread: a flush from SIGALRM lands inside an append, so lines are written twice
 * functions: log_line flush_log
 * object: buffered
 * lines: A B C
 * flags: -O2
 */
#include "../testing.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

enum { FLUSH_MICROSECONDS = 20000 };

static char buffer[256];
static atomic_size_t buffered;
static int output[2];

static void flush_log(int number)
{
    (void)number;
    int saved = errno;
    size_t length = buffered;
    if (write(output[1], buffer, length) == (ssize_t)length)
        buffered = 0; /* cause: C */
    errno = saved;
}

static void mask_timer(int how)
{
    sigset_t timer;
    sigemptyset(&timer);
    sigaddset(&timer, SIGALRM);
    sigprocmask(how, &timer, NULL);
}

/* The length is stored last, so a flush never sees half a line. */
static void log_line(const char *line)
{
    size_t length = strlen(line);
#ifdef FIXED
    mask_timer(SIG_BLOCK);
#endif
    size_t end = buffered; /* cause: A */
    CHECK(end + length < sizeof buffer);
    memcpy(buffer + end, line, length + 1);
    buffered = end + length; /* cause: B */
#ifdef FIXED
    mask_timer(SIG_UNBLOCK);
#endif
}

int main(void)
{
    CHECK(pipe(output) == 0);
    struct sigaction action = {.sa_handler = flush_log, .sa_flags = SA_RESTART};
    CHECK(sigaction(SIGALRM, &action, NULL) == 0);
    struct itimerval period = {{0, FLUSH_MICROSECONDS}, {0, FLUSH_MICROSECONDS}};
    CHECK(setitimer(ITIMER_REAL, &period, NULL) == 0);

    const char *steps[] = {"fetch\n", "unpack\n", "verify\n", "install\n"};
    for (size_t i = 0; i < sizeof steps / sizeof *steps; i++) {
        log_line(steps[i]);
        other_work(300);
    }
    mask_timer(SIG_BLOCK);
    flush_log(0);

    char text[256] = "";
    CHECK(read(output[0], text, sizeof text - 1) > 0);
    CHECK(strcmp(text, "fetch\nunpack\nverify\ninstall\n") == 0);
}
