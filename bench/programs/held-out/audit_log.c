/*
 * bug: fork and exit: a child's exit flushes its copy of a line that another thread has buffered
 * functions: audit_write spawn_hook
 * flags: -O2
 */
#include "../testing.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static const char entry[] = "user logged in\n";
static FILE *audit;

static void audit_write(const char *line)
{
    CHECK(fputs(line, audit) >= 0);
    CHECK(fflush(audit) == 0);
}

static void spawn_hook(void)
{
    pid_t child = fork();
    CHECK(child >= 0);
    if (child == 0) {
#ifdef FIXED
        _exit(0);
#else
        exit(0);
#endif
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

static void *log_in(void *unused)
{
    audit_write(entry);
    return unused;
}

int main(void)
{
    int file = memfd_create("audit", 0);
    CHECK(file >= 0);
    audit = fdopen(file, "w");
    CHECK(audit != NULL);

    pthread_t session = start_thread(log_in, NULL);
    other_work(6000);
    spawn_hook();
    join_thread(session);

    CHECK(lseek(file, 0, SEEK_END) == (off_t)strlen(entry));
    CHECK(fclose(audit) == 0);
    return 0;
}
