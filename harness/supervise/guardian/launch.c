/* Starting the workload: its environment, its standard input and its scratch folder. */
#include "harness/supervise/guardian/guardian.h"

#include "harness/common/files.h"
#include "harness/common/memory.h"
#include "harness/runtime/preloading.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <spawn.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_VARIABLES = 1 << 16 };

static char **command;
static const char *input;
static int output, own_variables;
static char *scratch;
static DIR *scratch_listing;
static cpu_set_t allowed_cpus;
static bool pinned;

static void add_to_variable(const char *name, const char *value, bool in_front)
{
    const char *old = getenv(name);
    AUTO_FREE char *joined =
        !old || !*old ? string_copy(value)
                      : string_format("%s:%s", in_front ? value : old, in_front ? old : value);
    setenv(name, joined, 1);
}

static bool preload(const char *runtime, struct error *error)
{
    AUTO_FREE char *arena = string_format("/proc/%d/fd/%d", (int)getpid(), CHANNEL_ARENA);
    setenv(ARENA_VARIABLE, arena, 1);
    int file = open(runtime, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return fail(error, "cannot open jostle's runtime %s: %s", runtime, strerror(errno));
    /* LD_PRELOAD cannot quote its separators. */
    AUTO_FREE char *alias = string_format("/proc/%d/fd/%d", (int)getpid(), file);
    if (preloading_on_path(command[0], getenv("PATH")) != PRELOAD_REFUSED)
        add_to_variable(PRELOAD_VARIABLE, strpbrk(runtime, " :") ? alias : runtime, true);
    add_to_variable(ASAN_VARIABLE, ASAN_ANY_ORDER, false);
    /* Linked in statically, it cannot be told from a program that quotes it, except by its status.
     */
    add_to_variable("UBSAN_OPTIONS", "halt_on_error=1", true);
    return true;
}

bool launch_prepare(char **arguments, int output_pipe, struct error *error)
{
    output = output_pipe;
    input = *arguments[ARGUMENT_INPUT] ? arguments[ARGUMENT_INPUT] : "/dev/null";
    /* A core_pattern that is a pipe ignores a limit of 0, but not one of 1. */
    struct rlimit cores;
    getrlimit(RLIMIT_CORE, &cores);
    cores.rlim_cur = cores.rlim_max ? 1 : 0;
    setrlimit(RLIMIT_CORE, &cores);
    scratch = arguments[ARGUMENT_SCRATCH];
    scratch_listing = opendir(scratch);
    setenv("TMPDIR", scratch, 1);
    const char *directory = arguments[ARGUMENT_DIRECTORY];
    if (*directory && (chdir(directory) != 0 || setenv("PWD", directory, 1) != 0))
        return fail(error, "cannot enter %s: %s", directory, strerror(errno));
    for (command = arguments + ARGUMENT_REST; strcmp(*command, "--") != 0; command++)
        putenv(*command);
    command++;
    if (*arguments[ARGUMENT_RUNTIME] && !preload(arguments[ARGUMENT_RUNTIME], error))
        return false;
    while (environ[own_variables])
        own_variables++;
    return true;
}

int launch_variables(const struct request *request)
{
    int wanted = request->variables;
    if (!wanted || wanted > MOST_VARIABLES)
        return own_variables + request->padding;
    /* None can be taken away, but whether there is room for one more is what usually matters. */
    return wanted >= own_variables ? wanted : own_variables + (own_variables - wanted) % 2;
}

/* Passing a small trial from CPU to CPU costs a fifth of its time in interrupts and cold caches. */
void launch_stay_on(int cpu, pid_t server)
{
    if (cpu < 0 || (!pinned && sched_getaffinity(0, sizeof allowed_cpus, &allowed_cpus) != 0))
        return;
    cpu_set_t only = {0};
    CPU_SET(cpu, &only);
    sched_setaffinity(server, sizeof only, &only);
    pinned = sched_setaffinity(0, sizeof only, &only) == 0 || pinned;
}

pid_t launch_process(int variables, struct error *error)
{
    if (pinned)
        pinned = sched_setaffinity(0, sizeof allowed_cpus, &allowed_cpus) != 0;
    char **padding = NULL, **environment = NULL;
    for (int i = 0; i < own_variables; i++)
        arrput(environment, environ[i]);
    for (int i = 0; i < variables - own_variables; i++) {
        arrput(padding, string_format("JOSTLE_PAD%d=", i));
        arrput(environment, arrlast(padding));
    }
    arrput(environment, NULL);

    posix_spawnattr_t attributes;
    sigset_t signals;
    posix_spawnattr_init(&attributes);
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

    pid_t child = 0;
    int file = open(input, O_RDONLY | O_CLOEXEC);
    if (file < 0) {
        fail(error, "cannot read %s: %s", input, strerror(errno));
    } else {
        posix_spawn_file_actions_t files;
        posix_spawn_file_actions_init(&files);
        posix_spawn_file_actions_adddup2(&files, file, STDIN_FILENO);
        posix_spawn_file_actions_adddup2(&files, output, STDOUT_FILENO);
        posix_spawn_file_actions_adddup2(&files, output, STDERR_FILENO);
        int problem = posix_spawnp(&child, command[0], &files, &attributes, command, environment);
        if (problem) {
            child = 0;
            fail(error, "cannot run %s: %s", command[0], strerror(problem));
        }
        posix_spawn_file_actions_destroy(&files);
        close(file);
    }
    posix_spawnattr_destroy(&attributes);
    strings_free(padding);
    arrfree(environment);
    return child;
}

/* Looking is a few microseconds; making a new folder on a disk is a third of a small trial. */
static bool scratch_is_untouched(void)
{
    struct stat status;
    if (!scratch_listing || lstat(scratch, &status) != 0 || status.st_mode != (S_IFDIR | S_IRWXU))
        return false;
    rewinddir(scratch_listing);
    int entries = 0;
    while (entries <= 2 && readdir(scratch_listing))
        entries++;
    return entries == 2;
}

void launch_reset_scratch(void)
{
    if (scratch_is_untouched())
        return;
    if (scratch_listing)
        closedir(scratch_listing);
    folder_remove(scratch);
    mkdir(scratch, S_IRWXU);
    scratch_listing = opendir(scratch);
}

void launch_remove_scratch(void)
{
    folder_remove(scratch);
}
