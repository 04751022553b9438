/*
 * bug: separate programs, a file: each seeks to the end and then writes, so one line covers another
 * functions: append_history
 * object: history
 * lines: A B
 * flags: -O2
 */
#include "../processes.h"

#include <fcntl.h>
#include <string.h>

static void append_history(const char *command)
{
    char line[64];
    int length = snprintf(line, sizeof line, "%s\n", command);
#ifdef FIXED
    int file = open("history", O_WRONLY | O_APPEND);
    CHECK(file >= 0);
#else
    int file = open("history", O_WRONLY);
    CHECK(file >= 0);
    CHECK(lseek(file, 0, SEEK_END) >= 0); /* cause: A */
#endif
    CHECK(write(file, line, length) == length); /* cause: B */
    close(file);
}

static int run_shell(const char *command)
{
    other_work(strcmp(command, "make") == 0 ? 4000 : 100);
    append_history(command);
    return 0;
}

int main(int argc, char **argv)
{
    if (argc > 1)
        return run_shell(argv[1]);

    enter_scratch();
    int file = open("history", O_RDONLY | O_CREAT | O_CLOEXEC, 0600);
    CHECK(file >= 0);
    pid_t first = start_program("date"), second = start_program("make");
    int succeeded = program_succeeds(first) + program_succeeds(second);
    char text[64] = "";
    ssize_t length = read(file, text, sizeof text - 1);
    close(file);
    leave_scratch();
    CHECK(succeeded == 2 && length > 0);
    CHECK(strstr(text, "date\n") && strstr(text, "make\n"));
}
