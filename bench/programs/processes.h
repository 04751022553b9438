/* For tests made of separate programs. Each is this binary, run again with an argument. */
#pragma once

#include "testing.h"

#include <ftw.h>
#include <limits.h>
#include <spawn.h>
#include <stdbool.h>
#include <sys/wait.h>
#include <unistd.h>

static inline pid_t start_program(const char *argument)
{
    char self[PATH_MAX];
    CHECK(realpath("/proc/self/exe", self));
    char *arguments[] = {self, (char *)argument, NULL};
    pid_t program;
    CHECK(posix_spawn(&program, self, NULL, NULL, arguments, environ) == 0);
    return program;
}

static inline bool program_succeeds(pid_t program)
{
    int status;
    CHECK(waitpid(program, &status, 0) == program);
    return status == 0;
}

/* Makes an empty folder under TMPDIR the working directory, which programs inherit. */
static inline void enter_scratch(void)
{
    const char *parent = getenv("TMPDIR");
    char name[] = "bench-XXXXXX";
    CHECK(chdir(parent && *parent ? parent : P_tmpdir) == 0);
    CHECK(mkdtemp(name) && chdir(name) == 0);
}

static inline int remove_entry(const char *path, const struct stat *status, int type,
                               struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

/* Removes that folder. A test calls this before its checks, so that a failure leaves nothing. */
static inline void leave_scratch(void)
{
    char folder[PATH_MAX];
    CHECK(getcwd(folder, sizeof folder) && chdir("..") == 0);
    CHECK(nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS) == 0);
}
