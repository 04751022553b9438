/*
 * Usage: facts COMMAND... Runs the command inside a trial, appends what the runtime has noticed to
 * the file "facts", and succeeds whatever the command did.
 */
#include "harness/runtime/protocol.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define PRINT_IF_NOTICED(fact) fputs(arena->state.facts &(fact) ? #fact " " : "", output)

int main(int argc, char **argv)
{
    const char *path = getenv(ARENA_VARIABLE);
    if (argc < 2 || !path)
        return 2;
    if (fork() == 0) {
        execvp(argv[1], argv + 1);
        _exit(127);
    }
    wait(NULL);
    const struct arena *arena =
        mmap(NULL, sizeof *arena, PROT_READ, MAP_SHARED, open(path, O_RDONLY), 0);
    FILE *output = fopen("facts", "a");
    if (arena == MAP_FAILED || !output)
        return 2;
    PRINT_IF_NOTICED(FACT_CRASHED);
    PRINT_IF_NOTICED(FACT_OWN_FAULT);
    PRINT_IF_NOTICED(FACT_RETIRED);
    PRINT_IF_NOTICED(FACT_PROBES_FULL);
    fputs("\n", output);
    return fclose(output);
}
