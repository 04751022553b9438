/*
 * bug: descriptor reuse: a trace line goes to a number that has been closed and given to a new file
 * functions: trace_line trace_close
 * flags: -O2
 */
#include "../testing.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int trace_fd = -1;

static ssize_t trace_line(const char *line)
{
    pthread_mutex_lock(&lock);
    int fd = trace_fd;
#ifndef FIXED
    pthread_mutex_unlock(&lock);
#endif
    ssize_t written = fd < 0 ? 0 : write(fd, line, strlen(line));
#ifdef FIXED
    pthread_mutex_unlock(&lock);
#endif
    return written;
}

static void trace_close(void)
{
    pthread_mutex_lock(&lock);
    close(trace_fd);
    trace_fd = -1;
    pthread_mutex_unlock(&lock);
}

static void *check_for_updates(void *unused)
{
    trace_line("no updates\n");
    return unused;
}

int main(void)
{
    trace_fd = open("/dev/null", O_WRONLY);
    CHECK(trace_line("starting\n") > 0);
    pthread_t updater = start_thread(check_for_updates, NULL);
    other_work(500);
    trace_close();

    int snapshot = memfd_create("snapshot", 0);
    CHECK(write(snapshot, "state", 5) == 5);
    join_thread(updater);
    CHECK(lseek(snapshot, 0, SEEK_END) == 5);
}
