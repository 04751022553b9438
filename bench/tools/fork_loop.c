/*
 * The ceiling for trials a second: fork, run the tiny test, wait, with no exec and no supervision.
 * Usage: fork_loop SECONDS. Prints the number of runs.
 */
#include "tiny_test.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile sig_atomic_t time_is_up;

static void stop(int number)
{
    time_is_up = number;
}

int main(int argc, char **argv)
{
    CHECK(argc == 2 && atoi(argv[1]) > 0);
    signal(SIGALRM, stop);
    alarm(atoi(argv[1]));
    long runs = 0;
    for (; !time_is_up; runs++) {
        pid_t child = fork();
        if (child == 0) {
            tiny_test();
            exit(0);
        }
        int status;
        CHECK(child > 0 && waitpid(child, &status, 0) == child && status == 0);
    }
    printf("%ld\n", runs);
}
