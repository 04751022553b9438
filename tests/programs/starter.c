/* Usage: starter WAY PROGRAM. Clears its environment, and then runs the program in that way. */
#include <fcntl.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static char *const nothing[] = {NULL};

static int await(pid_t child)
{
    int status;
    return waitpid(child, &status, 0) == child ? status : -1;
}

static int by_vfork(char **command)
{
    pid_t child = vfork(); // NOLINT(clang-analyzer-security.insecureAPI.vfork)
    if (child == 0) {
        execve(*command, command, nothing);
        _exit(127);
    }
    return await(child);
}

static int by_spawn(char **command, bool searching)
{
    pid_t child;
    int error =
        (searching ? posix_spawnp : posix_spawn)(&child, *command, NULL, NULL, command, NULL);
    return error ? -1 : await(child);
}

static int by_popen(const char *command)
{
    FILE *output = popen(command, "r");
    for (int letter; output && (letter = fgetc(output)) != EOF;)
        putchar(letter);
    return output ? pclose(output) : -1;
}

static int run(const char *way, char **command)
{
    if (!strcmp(way, "vfork"))
        return by_vfork(command);
    if (!strcmp(way, "posix_spawn") || !strcmp(way, "posix_spawnp"))
        return by_spawn(command, !strcmp(way, "posix_spawnp"));
    if (!strcmp(way, "system"))
        return system(*command);
    if (!strcmp(way, "popen"))
        return by_popen(*command);
    if (!strcmp(way, "fexecve"))
        return fexecve(open(*command, O_PATH), command, nothing);
    if (!strcmp(way, "execveat"))
        return execveat(AT_FDCWD, *command, command, nothing, 0);
    return execlp(*command, *command, NULL);
}

int main(int argc, char **argv)
{
    return argc != 3 || clearenv() != 0 || run(argv[1], argv + 2) != 0 || environ;
}
